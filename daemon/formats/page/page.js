// Names come from the profiled program. They reach the page as textContent or canvas text only.
"use strict";

const ROW_PX = 18;
const MIN_LABEL_PX = 28;
const ROOT = 0;
const NONE = -1;

// In the order of the legend. Each has a colour --kind-NAME in page.css.
const KIND_TITLES = {
	c2: "Java, C2",
	c1: "Java, C1",
	interpreted: "Java, interpreted",
	inlined: "Java, inlined",
	java: "Java",
	stub: "JVM stub",
	jit: "Other JIT",
	native: "Native",
	kernel: "Kernel",
	marker: "Broken or lost",
	label: "Process or thread",
};

const byId = id => document.getElementById(id);

function element(tag, text = "") {
	const node = document.createElement(tag);
	node.textContent = text;
	return node;
}

// Calls visit(shared, frames, added, value, count) for each stack. html.c describes the encoding.
function decodeStacks(text, visit) {
	const bytes = new TextEncoder().encode(text);
	const frames = [];
	let at = 0;

	// Multiplies, since shifts would stop at 32 bits.
	function number() {
		for (let sum = 0, scale = 1; ; scale *= 32) {
			const digit = bytes[at++] - 63;
			sum += (digit & 31) * scale;
			if (!(digit >= 32))
				return sum;
		}
	}

	while (at < bytes.length) {
		const shared = number(), added = number();
		for (let i = 0; i < added; i++)
			frames[i] = number();
		visit(shared, frames, added, number(), number());
	}
}

// The boxes, each before its callees, in flat arrays: there can be millions. The boxes above a
// box are those up to its `end`, so the next box beside it is `end` itself.
class Tree {
	constructor(data, stacks) {
		let size = 1;
		decodeStacks(stacks, (shared, frames, added) => size += added);

		this.data = data;
		this.frame = new Uint32Array(size);
		this.parent = new Uint32Array(size);
		this.end = new Uint32Array(size);
		this.value = new Float64Array(size);
		this.count = new Float64Array(size);
		this.weight = data.byCount ? this.count : this.value;
		this.hasKind = data.kinds.map(() => false);
		this.link(stacks);
		this.end[ROOT] = size;
		for (let box = size - 1; box > ROOT; box--) {
			const parent = this.parent[box];
			this.end[box] ||= box + 1;
			this.end[parent] ||= this.end[box];
			this.value[parent] += this.value[box];
			this.count[parent] += this.count[box];
			this.hasKind[this.frame[box] % data.kinds.length] = true;
		}
	}

	link(stacks) {
		const path = [ROOT];
		let box = ROOT;

		decodeStacks(stacks, (shared, frames, added, value, count) => {
			for (let i = 0; i < added; i++) {
				this.frame[++box] = frames[i];
				this.parent[box] = path[shared + i];
				path[shared + i + 1] = box;
			}
			this.value[path[shared + added]] += value;
			this.count[path[shared + added]] += count;
		});
	}

	name(box) {
		const { names, kinds } = this.data;
		return box === ROOT ? "all" : names[Math.floor(this.frame[box] / kinds.length)];
	}

	kind(box) {
		const { kinds } = this.data;
		return box === ROOT ? "label" : kinds[this.frame[box] % kinds.length];
	}

	// What is left of `column` (value, count or weight) without the box's callees.
	self(column, box) {
		let rest = column[box];
		for (let callee = box + 1; callee < this.end[box]; callee = this.end[callee])
			rest -= column[callee];
		return rest;
	}
}

// Rows of { box, left, right } in pixels, from the root up, with `focus` at the full width. Edges
// are rounded to pixels, and a box that covers none is skipped with all that is above it.
function layOut(tree, focus, width) {
	const rows = [];
	for (let box = focus; box !== ROOT; box = tree.parent[box])
		rows.push([{ box, left: 0, right: width }]);
	rows.push([{ box: ROOT, left: 0, right: width }]);
	rows.reverse();

	const scale = width / tree.weight[focus];
	for (let callers = [{ box: focus, start: 0 }]; ;) {
		const row = [];
		for (let { box: caller, start } of callers) {
			for (let box = caller + 1; box < tree.end[caller]; box = tree.end[box]) {
				const left = Math.round(start * scale);
				const right = Math.round((start + tree.weight[box]) * scale);
				if (right > left)
					row.push({ box, start, left, right });
				start += tree.weight[box];
			}
		}
		if (!row.length)
			return rows;
		rows.push(callers = row);
	}
}

function counted(count, noun) {
	return `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
}

function describeBytes(bytes) {
	const units = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
	const unit = units.findLastIndex((name, i) => bytes >= 1024 ** (i + 1));
	if (unit < 0)
		return counted(bytes, "byte");
	const amount = (bytes / 1024 ** (unit + 1)).toFixed(1);
	return `${amount} ${units[unit]} (${counted(bytes, "byte")})`;
}

function describeAmount(tree, value, count) {
	const { event, byCount, isEstimate } = tree.data;
	const share = `${(100 * (byCount ? count : value) / tree.weight[ROOT]).toFixed(2)}%`;
	if (event === "cpu")
		return `${share}, ${counted(value, "sample")}`;
	const about = isEstimate && value ? "about " : "";
	return `${share}, ${about}${describeBytes(value)} in ${counted(count, "block")}`;
}

function describeTotal(tree, box) {
	return describeAmount(tree, tree.value[box], tree.count[box]);
}

function showTooltip(tree, box, pointer) {
	const tooltip = byId("tooltip");
	tooltip.hidden = box === NONE;
	if (box === NONE)
		return;

	const self = describeAmount(tree, tree.self(tree.value, box), tree.self(tree.count, box));
	const lines = [`Total: ${describeTotal(tree, box)}`];
	if (box !== ROOT)
		lines.push(`Self: ${self}`, KIND_TITLES[tree.kind(box)]);
	tooltip.replaceChildren(element("strong", tree.name(box)),
				...lines.map(line => element("div", line)));

	const left = Math.min(pointer.clientX + 12, innerWidth - tooltip.offsetWidth - 8);
	const above = pointer.clientY - tooltip.offsetHeight - 12;
	tooltip.style.left = `${Math.max(left, 0)}px`;
	tooltip.style.top = `${above >= 0 ? above : pointer.clientY + 20}px`;
}

class FlameGraph {
	constructor(tree) {
		this.tree = tree;
		this.viewport = byId("viewport");
		this.canvas = byId("graph");
		this.hovered = NONE;
		this.zoom(ROOT);

		new ResizeObserver(() => this.arrange()).observe(this.viewport);
		this.viewport.addEventListener("scroll", () => {
			this.hover(null);
			this.draw();
		});
		this.canvas.addEventListener("mousemove", event => this.hover(event));
		this.canvas.addEventListener("mouseleave", () => this.hover(null));
		this.canvas.addEventListener("click", event => {
			const box = this.boxAt(event);
			if (box !== NONE)
				this.zoom(box);
			this.hover(event);
		});
		byId("reset").addEventListener("click", () => this.zoom(ROOT));
		addEventListener("keydown", event => event.key === "Escape" && this.zoom(ROOT));
	}

	zoom(box) {
		const isReset = box === ROOT;
		this.focus = box;
		byId("reset").disabled = isReset;
		byId("status").textContent = isReset ?
			"Each frame was called by the one below it. Click a frame to zoom in." :
			`Zoomed to ${this.tree.name(box)}: ${describeTotal(this.tree, box)}`;
		this.arrange(isReset);
		this.hover(null);
	}

	// How far the bottom of the canvas is above the bottom of the graph.
	get lift() {
		return this.extent - this.height - this.viewport.scrollTop;
	}

	// The graph grows upwards, so rows stay in place only if the scrolling is kept from below.
	arrange(toBottom = false) {
		const lift = toBottom ? 0 : this.lift;
		const { canvas, viewport } = this;

		this.width = viewport.clientWidth;
		this.height = viewport.clientHeight;
		this.rows = layOut(this.tree, this.focus, this.width);
		this.extent = Math.max(this.rows.length * ROW_PX, this.height);
		byId("extent").style.height = `${this.extent}px`;
		canvas.style.width = `${this.width}px`;
		canvas.style.height = `${this.height}px`;
		canvas.width = Math.round(this.width * devicePixelRatio);
		canvas.height = Math.round(this.height * devicePixelRatio);
		viewport.scrollTop = this.extent - this.height - lift;
		this.draw();
	}

	levelAt(y) {
		return Math.floor((this.height + this.lift - y - 1) / ROW_PX);
	}

	boxAt({ offsetX, offsetY }) {
		const row = this.rows[this.levelAt(offsetY)] ?? [];
		return row.find(({ left, right }) => left <= offsetX && offsetX < right)?.box ?? NONE;
	}

	hover(pointer) {
		const box = pointer ? this.boxAt(pointer) : NONE;
		showTooltip(this.tree, box, pointer);
		if (box === this.hovered)
			return;
		this.hovered = box;
		this.canvas.style.cursor = box === NONE ? "" : "pointer";
		this.draw();
	}

	draw() {
		const context = this.canvas.getContext("2d");
		const style = getComputedStyle(document.body);
		const colours = { ink: style.getPropertyValue("--box-ink") };
		for (const kind in KIND_TITLES)
			colours[kind] = style.getPropertyValue(`--kind-${kind}`);

		context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
		context.clearRect(0, 0, this.width, this.height);
		context.font = `12px ${style.fontFamily}`;
		context.textBaseline = "middle";
		context.strokeStyle = colours.ink;

		const bottom = Math.round(this.height + this.lift);
		const last = Math.min(this.levelAt(0), this.rows.length - 1);
		for (let level = Math.max(this.levelAt(this.height), 0); level <= last; level++) {
			for (const cell of this.rows[level])
				this.drawBox(context, colours, cell, bottom - (level + 1) * ROW_PX);
		}
	}

	drawBox(context, colours, { box, left, right }, top) {
		const width = right - left - (right - left > 2 ? 1 : 0);

		// Callers of the focus are wider than drawn, so they are faded.
		context.globalAlpha = box < this.focus ? 0.5 : 1;
		context.fillStyle = colours[this.tree.kind(box)];
		context.fillRect(left, top, width, ROW_PX - 1);
		if (box === this.hovered)
			context.strokeRect(left + 0.5, top + 0.5, width - 1, ROW_PX - 2);
		if (width < MIN_LABEL_PX)
			return;
		context.fillStyle = colours.ink;
		context.fillText(fitLabel(context, this.tree.name(box), width - 8), left + 4,
				 top + ROW_PX / 2);
	}
}

// Drops a Java package first, since the class and method say more, and then the end.
function fitLabel(context, name, room) {
	const widthOf = text => context.measureText(text).width;
	if (widthOf(name) <= room)
		return name;

	const short = name.replace(/^(?:\w+\/)+(?=[\w$]+\.)/, "");
	if (widthOf(short) <= room)
		return short;

	const characters = [...short];
	let length = Math.floor(characters.length * room / widthOf(short));
	const cut = () => `${characters.slice(0, length).join("")}…`;
	while (length > 0 && widthOf(cut()) > room)
		length--;
	return cut();
}

function showHeading(data) {
	document.title = `${data.title} – mixstack`;
	byId("title").textContent = data.title;
	for (const { label, text, isWarning } of data.facts) {
		const fact = element("div");
		fact.classList.toggle("warning", isWarning);
		fact.append(element("dt", label), element("dd", text));
		byId("facts").append(fact);
	}
}

function showLegend(tree) {
	for (const [kind, title] of Object.entries(KIND_TITLES)) {
		if (!tree.hasKind[tree.data.kinds.indexOf(kind)])
			continue;
		const item = element("li"), swatch = element("span");
		swatch.style.background = `var(--kind-${kind})`;
		item.append(swatch, title);
		byId("legend").append(item);
	}
}

function main() {
	const data = JSON.parse(byId("data").textContent);
	const tree = new Tree(data, byId("stacks").textContent);

	showHeading(data);
	showLegend(tree);
	if (tree.weight[ROOT]) {
		new FlameGraph(tree);
	} else {
		byId("empty").textContent = data.ifEmpty;
		byId("empty").hidden = false;
		byId("reset").hidden = true;
	}
}

main();
