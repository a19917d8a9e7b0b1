// The heat map. Time runs down each column and then on to the next, so that a second's detail and
// the whole recording show at once. A part of it is chosen by dragging, or with the keys.

const HEAT_AXIS_PX = 16;
const HEAT_LABEL_PX = 90;
const MAX_HEAT_COLUMN_PX = 64;
// In microseconds. A mark has its full colour for the most that any cell has, but not under this.
const NOTABLE_PAUSE = 10000;

class HeatMap {
	// Calls onChoose(part, isStep) with the cells { first, end }, or with null for all.
	constructor(onChoose) {
		this.onChoose = onChoose;
		this.canvas = byId("heat-map");
		this.part = null;

		const { canvas } = this;
		new ResizeObserver(() => this.draw()).observe(canvas);
		canvas.addEventListener("pointerdown", event => {
			if (event.button)
				return;
			canvas.setPointerCapture(event.pointerId);
			this.isDragging = true;
			this.mark(this.cellAt(event));
		});
		canvas.addEventListener("pointermove", event => {
			if (this.isDragging)
				this.mark(this.anchor, this.cellAt(event));
			this.hover(event);
		});
		canvas.addEventListener("lostpointercapture", () => {
			this.isDragging = false;
			this.onChoose(this.part, true);
		});
		canvas.addEventListener("pointerleave", () => byId("tooltip").hidden = true);
		canvas.addEventListener("keydown", event => this.press(event));
		byId("heat-clear").onclick = () => onChoose(null, true);
	}

	show(moments, measures) {
		Object.assign(this, { moments, measures, part: null, cells: null });
	}

	choose(part) {
		if (this.isDragging || (part?.first === this.part?.first && part?.end === this.part?.end))
			return;
		if (part)
			return this.mark(part.first, part.end - 1);
		this.part = null;
		this.draw();
		this.readOut();
	}

	// Colours the cells by `column`, of the stacks that `isCounted` marks, or of all. `counts` says
	// which those are: "matches", "the zoom", "matches in the zoom", or "".
	weigh(column, isCounted, counts) {
		const { moments } = this;
		const entry = (colour, title) => element("li", {}, swatch(colour), title);
		this.measure = this.measures[column];
		this.counts = counts;
		this.cells = moments.byCell(column, isCounted);
		this.most = Math.max(...this.cells);
		byId("heat-legend").replaceChildren(
			entry(this.hotColour,
			      `${counts ? `${capitalized(counts)}, up` : "Up"} to ${this.amount(this.most)} ` +
			      `in ${briefDuration(1e3 * moments.cell)}`),
			...moments.pauses.list.length ? [entry("pause", "JVM paused")] : [],
			...moments.throttling.list.length ? [entry("throttle", "Throttled")] : []);
		this.draw();
		this.readOut();
	}

	get hotColour() {
		return this.counts.startsWith("matches") ? "heat-match" : "heat";
	}

	// A low window needs its height for the graph.
	get rowPx() {
		return innerHeight <= 750 ? 3 : 5;
	}

	amount(weight) {
		return inWords(this.measure, Math.round(weight));
	}

	// The part from one cell to another, in either order. The keys move the second.
	mark(anchor, cursor = anchor) {
		Object.assign(this, { anchor, cursor });
		this.part = { first: Math.min(anchor, cursor), end: Math.max(anchor, cursor) + 1 };
		this.draw();
		this.readOut();
	}

	press(event) {
		const { moments, part } = this, { rows } = moments;
		const step = { ArrowUp: -1, ArrowDown: 1, ArrowLeft: -rows, ArrowRight: rows,
			       Home: -Infinity, End: Infinity }[event.key];

		if (!step || event.ctrlKey || event.metaKey || event.altKey)
			return;
		event.preventDefault();
		event.stopPropagation();

		// With no part yet, an arrow goes to the first cell.
		const cursor = moments.clamp(part ? this.cursor + step : step === Infinity ? step : 0);
		const anchor = part ? this.anchor : moments.firstCell;
		this.mark(event.shiftKey ? anchor : cursor, cursor);
		this.onChoose(this.part, !part);
	}

	// Chooses the next (1) or the previous (-1) pause that is long enough to matter, if any is.
	stepToPause(step) {
		if (!this.moments)
			return;

		const { moments, part } = this, { list } = moments.pauses;
		const notable = list.filter(pause => pause.paused / pause.count >= NOTABLE_PAUSE);
		const parts = (notable.length ? notable : list).map(pause => moments.partOf(pause));
		const next = step > 0 ? parts.find(({ first }) => !part || first > part.first) ?? parts[0] :
			parts.findLast(({ first }) => !part || first < part.first) ?? parts.at(-1);

		if (next)
			this.onChoose(next, true);
	}

	describe(part) {
		const weight = this.cells.subarray(part.first, part.end).reduce((a, b) => a + b, 0);
		return [`${capitalized(this.amount(weight))}${this.counts && ` in ${this.counts}`}`,
			...this.moments.describeMarks(part)];
	}

	readOut() {
		const { part } = this, node = byId("heat-part");

		byId("heat-clear").hidden = byId("heat-modes").hidden = !part;
		if (part) {
			node.replaceChildren(element("strong", {}, this.moments.describeTime(part)),
					     `: ${this.describe(part).join(". ")}.`);
		} else {
			node.textContent = "Time runs down each column. Drag over a part, or press h.";
		}
		node.title = node.textContent;
	}

	hover(pointer) {
		const cell = this.cellAt(pointer);
		const part = this.isDragging ? this.part : { first: cell, end: cell + 1 };

		byId("tooltip").replaceChildren(element("strong", {}, this.moments.describeTime(part)),
						...this.describe(part).map(line => element("div", {}, line)));
		placeTooltip(pointer);
		// It must not hide the cells that a drag is headed for.
		byId("tooltip").style.top = `${this.canvas.getBoundingClientRect().bottom}px`;
	}

	get columnCount() {
		return Math.ceil(this.moments.cellCount / this.moments.rows);
	}

	get columnPx() {
		return Math.min(this.canvas.clientWidth / this.columnCount, MAX_HEAT_COLUMN_PX);
	}

	cellAt({ clientX, clientY }) {
		const { left, top } = this.canvas.getBoundingClientRect(), { rows } = this.moments;
		const row = Math.min(Math.max(Math.floor((clientY - top) / this.rowPx), 0), rows - 1);
		return this.moments.clamp(Math.floor((clientX - left) / this.columnPx) * rows + row);
	}

	draw() {
		if (!this.cells || !this.canvas.clientWidth)
			return;

		const { canvas } = this, context = canvas.getContext("2d");
		const height = this.moments.rows * this.rowPx + HEAT_AXIS_PX;
		const style = getComputedStyle(document.body);
		const colour = name => style.getPropertyValue(`--${name}`).trim();

		canvas.style.height = `${height}px`;
		canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
		canvas.height = Math.round(height * devicePixelRatio);
		context.scale(devicePixelRatio, devicePixelRatio);
		context.font = `11px ${style.fontFamily}`;
		this.drawCells(context, colour);
		this.drawPart(context, colour);
		this.drawAxis(context, colour);
	}

	// Of `column`, in whole pixels, with a gap to the next where there is room.
	edges(column, columnPx) {
		const left = Math.round(column * columnPx);
		return [left, Math.round((column + 1) * columnPx) - left - (columnPx >= 8 ? 1 : 0)];
	}

	// A cell's weight fills it. A pause lies over its left edge, and throttling over its right.
	drawCells(context, colour) {
		const { moments, cells, most, columnPx } = this, { rows } = moments;
		const cold = colour("heat-cold"), hot = colour(this.hotColour);
		const empty = colour("shade");
		const stripes = [[moments.pauses, "pause", 0], [moments.throttling, "throttle", 1]].map(
			([marks, name, side]) => ({ side, cells: marks.cells, fill: colour(name),
						    most: Math.max(NOTABLE_PAUSE, ...marks.cells) }));

		for (let cell = moments.firstCell; cell < moments.cellCount; cell++) {
			const [left, width] = this.edges(Math.floor(cell / rows), columnPx);
			const top = cell % rows * this.rowPx, stripePx = Math.ceil(width / 3);

			context.globalAlpha = 1;
			context.fillStyle = cells[cell] ? mixColours(cold, hot, cells[cell] / most) : empty;
			context.fillRect(left, top, width, this.rowPx);
			for (const stripe of stripes) {
				if (!stripe.cells[cell])
					continue;
				context.globalAlpha = Math.max(Math.sqrt(stripe.cells[cell] / stripe.most), 0.15);
				context.fillStyle = stripe.fill;
				context.fillRect(left + stripe.side * (width - stripePx), top, stripePx, this.rowPx);
			}
		}
		context.globalAlpha = 1;
	}

	// Veils the rest, and draws a line round the part's cells in each column.
	drawPart(context, colour) {
		const { part, columnPx } = this, { rows } = this.moments;
		const rowOf = (cell, column) => Math.min(Math.max(cell - column * rows, 0), rows) * this.rowPx;

		context.fillStyle = `${colour("paper")}80`;
		context.strokeStyle = colour("ink");
		for (let column = 0; part && column < this.columnCount; column++) {
			const [left, width] = this.edges(column, columnPx);
			const top = rowOf(part.first, column), bottom = rowOf(part.end, column);
			const isInner = column * rows >= part.first + rows && (column + 2) * rows <= part.end;

			context.fillRect(left, 0, width, top);
			context.fillRect(left, bottom, width, rows * this.rowPx - bottom);
			if (bottom > top && !isInner)
				context.strokeRect(left + 0.5, top + 0.5, width - 1, bottom - top - 1);
		}
	}

	drawAxis(context, colour) {
		const { moments, columnPx } = this, span = moments.rows * moments.cell;
		const step = [1, 2, 5, 10, 15, 30, 60].find(count => count * columnPx >= HEAT_LABEL_PX) ?? 120;
		const firstColumn = Math.round(moments.localOriginMs * 1e3 / span);
		const top = moments.rows * this.rowPx;

		context.fillStyle = colour("faint-ink");
		context.textBaseline = "top";
		for (let column = 0; column < this.columnCount; column++) {
			const label = moments.clock(column * span).slice(0, span * step % 1e6 ? 10 : 8);
			const left = Math.round(column * columnPx);

			if ((firstColumn + column) % step ||
			    left + 3 + context.measureText(label).width > this.canvas.clientWidth)
				continue;
			context.fillRect(left, top, 1, 8);
			context.fillText(label, left + 3, top + 3);
		}
	}
}

