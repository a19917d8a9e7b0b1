// Live memory against resident memory over time. Resident memory is drawn as its growth, since
// only that compares with what was allocated during the capture.

// Within the viewBox of #chart.
const PLOT = { left: 62, right: 428, top: 10, bottom: 130 };

// The least of 1, 2, 5, 10, 20... times `unit` that covers `span` in `count` steps.
function roundStep(span, count, unit = 1) {
	const power = 10 ** Math.floor(Math.log10(span / count / unit));
	return [1, 2, 5, 10].map(n => n * power * unit).find(step => step * count >= span * 0.999);
}

class MemoryChart {
	constructor() {
		this.svg = byId("chart");
		this.svg.addEventListener("mousemove", event => this.readOut(this.pointAt(event)));
		this.svg.addEventListener("mouseleave", () => this.readOut(this.seconds.length - 1));
	}

	add(tag, attributes, text = "") {
		const node = document.createElementNS(this.svg.namespaceURI, tag);
		for (const name in attributes)
			node.setAttribute(name, attributes[name]);
		node.textContent = text;
		return this.svg.appendChild(node);
	}

	// The sum of the `chosen` findings is drawn too, under `title`.
	show({ seconds, live, resident }, chosen, title) {
		// Resident memory is 0 where it could not be read.
		const first = resident.find(bytes => bytes);
		const growth = resident.map(bytes => bytes ? bytes - first : null);
		const sumAt = point => chosen.reduce((sum, finding) => sum + finding.live[point], 0);

		this.seconds = seconds;
		this.series = [
			{ name: "live", title: "Live, as traced", points: live },
			first && { name: "resident", title: "Resident", points: growth, base: first },
			chosen.length && { name: "chosen", title, points: live.map((all, point) => sumAt(point)) },
		].filter(Boolean);
		byId("memory").hidden = seconds.length < 2 || !seconds.at(-1);
		if (byId("memory").hidden)
			return;

		this.svg.replaceChildren();
		this.drawTimeAxis();
		this.drawSizeAxis();
		for (const { name, points } of this.series) {
			const places = points.flatMap((bytes, i) =>
				bytes === null ? [] : [`${this.x(seconds[i])},${this.y(bytes)}`]);
			this.add("polyline", { class: name, points: places.join(" ") });
		}
		this.pointer = this.add("line", { class: "pointer", y1: PLOT.top, y2: PLOT.bottom });
		this.readOut(seconds.length - 1);
	}

	drawTimeAxis() {
		const span = this.seconds.at(-1);
		const [unit, name] = span > 18000 ? [3600, "h"] : span > 300 ? [60, "min"] : [1, "s"];
		const step = roundStep(span, 6, unit);

		this.x = seconds => PLOT.left + (PLOT.right - PLOT.left) * seconds / span;
		for (let at = 0; at <= span; at += step) {
			this.add("text", { x: this.x(at), y: PLOT.bottom + 15, "text-anchor": "middle" },
				 `${+(at / unit).toPrecision(3)} ${name}`);
		}
	}

	drawSizeAxis() {
		const all = this.series.flatMap(({ points }) => points);
		const least = Math.min(0, ...all), most = Math.max(4, ...all);
		const unit = 1024 ** Math.floor(Math.log2(most - least) / 10);
		const step = roundStep(most - least, 4, unit);
		const low = Math.floor(least / step), high = Math.ceil(most / step);

		this.y = bytes => PLOT.bottom - (PLOT.bottom - PLOT.top) * (bytes / step - low) / (high - low);
		for (let line = low; line <= high; line++) {
			const y = this.y(line * step);
			this.add("line", { x1: PLOT.left, x2: PLOT.right, y1: y, y2: y });
			this.add("text", { x: PLOT.left - 6, y: y + 3, "text-anchor": "end" },
				 signed(line * step, briefBytes).replace(".0 ", " "));
		}
	}

	pointAt({ clientX, clientY }) {
		const { x } = new DOMPoint(clientX, clientY).matrixTransform(this.svg.getScreenCTM().inverse());
		const distances = this.seconds.map(seconds => Math.abs(this.x(seconds) - x));
		return distances.indexOf(Math.min(...distances));
	}

	readOut(point) {
		const describe = (bytes, base) => bytes === null ? "not read" :
			signed(bytes, briefBytes) + (base ? `, to ${briefBytes(base + bytes)}` : "");

		for (const end of ["x1", "x2"])
			this.pointer.setAttribute(end, this.x(this.seconds[point]));
		byId("chart-time").textContent = `at ${this.seconds[point].toFixed(1)} s`;
		byId("chart-legend").replaceChildren(...this.series.map(({ name, title, points, base }) =>
			element("li", { className: name }, title,
				element("span", {}, describe(points[point], base)))));
	}
}

