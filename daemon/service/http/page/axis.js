// The time axis that all charts share, and the shapes that are drawn along it. A drawing is
// stretched to its chart, so only the labels of the axis depend on the window's width.

const UNITS = 1000; // across and down
// A window opens a moment after the last one closed.
const SEAM_MS = 50;
// A pause is as tall as the logarithm of its length, between these.
const PAUSE_SCALE_US = [1e3, 1e6];

const clamped = share => Math.min(Math.max(share, 0), 1);

function svgElement(tag, attributes, ...children) {
	const node = document.createElementNS("http://www.w3.org/2000/svg", tag);

	for (const name in attributes)
		node.setAttribute(name, attributes[name]);
	node.append(...children);
	return node;
}

const drawing = (kind, ...shapes) =>
	svgElement("svg", { class: kind, viewBox: `0 0 ${UNITS} ${UNITS}`, preserveAspectRatio: "none" }, ...shapes);

// Splits `items` wherever `isJoined` is false of two neighbours.
function runsOf(items, isJoined) {
	const runs = [];

	items.forEach((item, i) => i && isJoined(items[i - 1], item) ? runs.at(-1).push(item) : runs.push([item]));
	return runs;
}

class TimeAxis {
	// Takes an answer of /timeline.
	constructor({ since_ms, until_ms, zones }) {
		this.from = since_ms;
		this.to = until_ms;
		this.zone = new Zone(zones);
	}

	share(ms) {
		return clamped((ms - this.from) / (this.to - this.from));
	}

	timeAt(share) {
		return this.from + (this.to - this.from) * clamped(share);
	}

	x(ms) {
		return +(UNITS * this.share(ms)).toFixed(2);
	}

	// The style of an element that lies over `range`.
	over({ from, to }) {
		return `left: ${100 * this.share(from)}%; width: ${100 * (this.share(to) - this.share(from))}%;`;
	}

	// Each outline is a list of [ms, share of the height].
	area(colour, outlines) {
		const corner = ([ms, height]) => `${this.x(ms)},${Math.round(UNITS * (1 - height))}`;
		const closed = outline => `M${[[outline[0][0], 0], ...outline, [outline.at(-1)[0], 0]].map(corner).join(" ")}Z`;

		return svgElement("path", { d: outlines.map(closed).join(""), style: `color: var(--${colour})` });
	}

	// `groups` are the `pauses` of /jvms. One that is wide enough is drawn at its length.
	pauses(groups) {
		const [least, most] = PAUSE_SCALE_US.map(Math.log);
		const bar = ({ time_ms, longest_us }) => {
			const height = 0.1 + 0.9 * clamped((Math.log(longest_us) - least) / (most - least));
			return `M${this.x(time_ms)},${UNITS}v-${Math.round(UNITS * height)}` +
			       `H${this.x(time_ms + longest_us / 1000)}V${UNITS}Z`;
		};

		return drawing("pauses", svgElement("path", { d: groups.map(bar).join("") }));
	}
}

