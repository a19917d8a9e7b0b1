// The colours of boxes, and their legend. colours.css has one for each key of these tables.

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
const CHANGE_TITLES = { more: "More than before", same: "The same", less: "Less than before" };
const PART_TITLES = {
	more: "A larger share than in the rest",
	same: "The same",
	less: "A smaller share than in the rest",
};
const VERDICT_TITLES = {
	growing: "Growing: a likely leak",
	suspect: "Suspect: not proven",
	undecided: "Undecided: too little evidence",
	level: "Level",
	transient: "Transient",
};

function mixColours(from, to, share) {
	const part = (colour, at) => parseInt(colour.slice(at, at + 2), 16);
	const mixed = [1, 3, 5].map(at => part(from, at) + (part(to, at) - part(from, at)) * share);
	return `rgb(${mixed.map(Math.round)})`;
}

class Palette {
	// Holds the colours of the theme that is in force now. `scheme` is one of `schemes`, or else
	// the first of those is taken.
	constructor(scheme, amounts) {
		const style = getComputedStyle(document.body);
		const names = Object.keys({ ...KIND_TITLES, ...CHANGE_TITLES, ...VERDICT_TITLES });
		const inks = ["ink", "box-ink", "growing-ink", "accent"];

		this.schemes = amounts.isDiff ? { change: "Change", kind: "Kind" } :
			{ kind: "Kind", ...amounts.hasVerdicts && { verdict: "Verdict" } };
		this.scheme = Object.hasOwn(this.schemes, scheme) ? scheme : Object.keys(this.schemes)[0];
		this.amounts = amounts;
		this.font = `12px ${style.fontFamily}`;
		this.colours = Object.fromEntries([...names, "match", ...inks].map(name =>
			[name, style.getPropertyValue(`--${name}`).trim()]));
	}

	// A change or a verdict says more than that a box matches.
	fill(node, matches) {
		const { colours, amounts } = this, { sums } = node;
		if (this.scheme === "kind")
			return colours[matches ? "match" : node.kind];
		if (this.scheme === "verdict")
			return colours[verdictOf(sums) ?? "marker"];

		// Full colour is for what is new or gone. The square root makes small changes visible.
		const change = amounts.change(sums);
		const share = Math.sqrt(Math.abs(change) / (sums.value + amounts.scaled(sums.before)));
		return mixColours(colours.same, change > 0 ? colours.more : colours.less, share || 0);
	}

	legend(tree) {
		const verdicts = Object.entries(VERDICT_TITLES).filter(([key]) => this.amounts.whole[key]);
		const kinds = Object.entries(KIND_TITLES).filter(([key]) =>
			tree.hasKind[tree.kinds.indexOf(key)]);
		const changes = Object.entries(this.amounts.isOfPart ? PART_TITLES : CHANGE_TITLES);
		const entries = { kind: kinds, verdict: verdicts, change: changes };
		return entries[this.scheme].map(([key, title]) => element("li", {}, swatch(key), title));
	}
}

