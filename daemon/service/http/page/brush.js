// Turns the pointer, over any chart, into a time or a range, and shows ranges on all of them.

class Brush {
	// `onDrag` gets the range, and whether Shift was down. `describe` gets a chart and a time, and
	// gives the lines of a tooltip.
	constructor(onDrag, describe) {
		this.onDrag = onDrag;
		this.describe = describe;
		addEventListener("pointerdown", event => this.press(event));
		addEventListener("pointermove", event => this.move(event));
		addEventListener("pointerup", event => this.release(event));
		addEventListener("pointercancel", () => this.cancel());
		addEventListener("pointerout", () => byId("tooltip").hidden = true);
	}

	// Any of these may be null.
	show(axis, selection, baseline) {
		Object.assign(this, { axis, selection, baseline });
		if (!this.isDragging)
			this.mark("selection", selection);
		this.mark("baseline", baseline);
	}

	// The style sheet draws it.
	mark(name, range) {
		const { style } = document.body, { axis } = this;
		const isInView = range && axis && range.to >= axis.from && range.from <= axis.to;

		style.setProperty(`--${name}-display`, isInView ? "block" : "none");
		for (const end of isInView ? ["from", "to"] : [])
			style.setProperty(`--${name}-${end}`, `${100 * axis.share(range[end])}%`);
	}

	get isDragging() {
		return this.start !== undefined;
	}

	chartUnder({ target }) {
		return this.axis && !target.closest?.("button") && target.closest?.(".chart");
	}

	// All charts have the same ends.
	timeAt({ clientX }) {
		const { left, width } = byId("plot").getBoundingClientRect();
		return this.axis.timeAt((clientX - left) / width);
	}

	dragged(event) {
		const ms = this.timeAt(event);
		return { from: Math.min(this.start, ms), to: Math.max(this.start, ms) };
	}

	press(event) {
		if (event.button || !this.chartUnder(event))
			return;
		this.start = this.timeAt(event);
		byId("plot").setPointerCapture(event.pointerId);
	}

	move(event) {
		const chart = this.chartUnder(event);

		if (this.isDragging && this.axis)
			this.mark("selection", this.dragged(event));
		this.showTooltip(chart ? this.describe(chart, this.timeAt(event)) : [], event);
	}

	release(event) {
		const range = this.isDragging && this.axis && this.dragged(event);

		this.cancel();
		if (range)
			this.onDrag(range, event.shiftKey);
	}

	cancel() {
		this.start = undefined;
		this.mark("selection", this.selection);
	}

	showTooltip(lines, { clientX, clientY }) {
		const tooltip = byId("tooltip"), gap = 14;

		tooltip.hidden = !lines.length;
		tooltip.replaceChildren(...lines.map(line => element("div", {}, ...[line].flat())));
		tooltip.style.left = `${Math.max(Math.min(clientX + gap, innerWidth - tooltip.offsetWidth - gap), 0)}px`;
		tooltip.style.top = `${Math.max(Math.min(clientY + gap, innerHeight - tooltip.offsetHeight - gap), 0)}px`;
	}
}

