// What the page shows. It lives in the URL's fragment, so that a link, a reload and Back all work.
// docs/http.md lists the fields.

const FILTERS = ["service", "process", "unit", "container"];

const iso = ms => new Date(ms).toISOString();

function rangeOf(from, to) {
	const range = { from: Date.parse(from), to: Date.parse(to) };
	return range.from < range.to ? range : null;
}

class Place {
	// `live` is the start of a range that follows the present, such as "1h". It stays in this
	// tab's history, and the URL gets the times that it stands for, so a link never moves on.
	constructor({ live, ...fields }) {
		this.live = live ?? null;
		this.fields = Object.fromEntries(Object.entries(fields).filter(([, value]) => value));
	}

	static read() {
		const fields = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
		return new Place({ ...fields, live: fields.until ? history.state?.live : fields.since || "1h" });
	}

	// Back undoes a step.
	write(isStep) {
		const fragment = `#${new URLSearchParams(this.fields)}`.replaceAll("%3A", ":");

		if (fragment !== location.hash || this.live !== history.state?.live)
			history[isStep ? "pushState" : "replaceState"]({ live: this.live }, "", fragment);
	}

	// A field that is set to null goes.
	with(changes) {
		return new Place({ ...this.fields, live: this.live, ...changes });
	}

	// Its ends in ms, or null.
	get selection() {
		return rangeOf(this.fields.from, this.fields.to);
	}

	get isReport() {
		return "leaks" in this.fields;
	}

	get event() {
		return this.fields.event ?? "cpu";
	}

	get filters() {
		return Object.fromEntries(Object.entries(this.fields).filter(([name]) => FILTERS.includes(name)));
	}

	get panel() {
		return this.selection && this.fields.panel !== "jvms" ? "graph" : "jvms";
	}

	// The graph has the timeline's room too, unless the timeline is needed for a drag.
	get isEnlarged() {
		return "enlarged" in this.fields && this.panel === "graph" && !this.awaitsBaseline;
	}

	// The next drag gives the range to compare with.
	get awaitsBaseline() {
		return this.fields.compare === "other" && !this.isReport && Boolean(this.selection);
	}

	// The range that the selection is compared with, or null.
	baseline(zone) {
		const { selection } = this, { compare = "" } = this.fields;
		const days = new Map([["yesterday", 1], ["week", 7]]).get(compare);

		if (!selection || this.isReport)
			return null;
		if (!days && compare !== "before")
			return rangeOf(...compare.split("/"));

		const length = selection.to - selection.from;
		const from = days ? zone.daysBefore(selection.from, days) : selection.from - length;
		return { from, to: from + length };
	}
}

