// The selection's own figures, and those of the range that it is compared with. They are asked for
// apart from the timeline, so its zoom can't change them. The graph is of the ranges that they cover.

// Two ranges are equally long if their recorded times differ by less than this share.
const SAME_LENGTH = 0.05;

const FORMATS = { html: "HTML", jfr: "JFR", pprof: "pprof", folded: "folded", svg: "SVG", speedscope: "speedscope" };
const REPORT_FORMATS = { html: "HTML", text: "text", json: "JSON", pprof: "pprof" };
const DIFF_FORMATS = { html: "HTML", text: "text", folded: "folded", svg: "SVG" };

function figuresInWords(timeline, asked) {
	const { total } = timeline, zone = new Zone(timeline.zones), used = extentOf(total), rate = total[timeline.rate];
	const isWider = used.from < Math.floor(asked.from / SECOND) * SECOND || used.to > Math.ceil(asked.to / SECOND) * SECOND;
	const recorded = isPartial(total) ? `, of which ${lengthInWords(total.sampled_ms)} were recorded` : "";

	return [element("strong", {}, zone.range(used)), ` (${lengthInWords(used.to - used.from)}${recorded}): `,
		`${rateInWords(timeline, rate)} on average, ${totalInWords(timeline)}`,
		total.peak > 1.05 * rate ? `, and ${briefRate(timeline, total.peak)} at the peak, at ${zone.clock(total.peak_ms)}. ` : ". ",
		isWider ? element("span", { className: "warning" },
				  "The stored data is coarser than the selection, so this wider range was used.") : ""];
}

class SelectionFigures {
	constructor(onChange) {
		this.own = new Feed("json", onChange);
		this.before = new Feed("json", onChange);
	}

	follow(place) {
		const { selection } = this.place = place;

		this.own.want(selection && (place.isReport ? routeUrl("timeline", endsOf(selection)) :
							     timelineUrl(place, endsOf(selection))));
		this.baseline = this.own.current && place.baseline(new Zone(this.own.current.zones));
		this.before.want(this.baseline && timelineUrl(place, endsOf(this.baseline)));
	}

	get isBusy() {
		return this.own.isBusy || this.before.isBusy;
	}

	// A trace keeps its start, while each of its reports replaces the one before.
	get report() {
		const { place } = this, distance = report => Math.abs(report.start_ms - place.selection.from);

		return place.isReport && this.own.current?.leak_reports.filter(report => distance(report) < SECOND)
			.sort((a, b) => distance(a) - distance(b) || (b.pid === +place.fields.leaks) - (a.pid === +place.fields.leaks))[0];
	}

	// What the figures and the graph are of.
	get range() {
		const used = this.place.isReport ? this.report : this.own.current?.total;
		return used ? extentOf(used) : this.place.selection;
	}

	// Shares would blow the few samples of a calm time up to the size of a spike. But amounts can be
	// compared only between equal times.
	get isAbsolute() {
		const { absolute } = this.place.fields;
		const [own, before] = [this.own, this.before].map(feed => feed.current?.total?.sampled_ms);

		return absolute ? !["0", "false"].includes(absolute) : Math.abs(own - before) < SAME_LENGTH * own;
	}

	// Why there is no graph, or "".
	get obstacle() {
		const { place, own, before } = this, failure = [own, before].find(feed => !feed.current && feed.failure)?.failure;

		if (failure)
			return capitalized(failure.message);
		if (!own.current)
			return "";
		if (place.isReport)
			return this.report ? "" : "That leak report is no longer stored.";
		if (!own.current.total)
			return `Nothing was recorded in ${new Zone(own.current.zones).range(place.selection)}.`;
		if (before.current && !before.current.total)
			return `Nothing was recorded in the range to compare with, ${new Zone(before.current.zones).range(this.baseline)}.`;
		return matchesNothing(place.filters, own.current) && !before.current?.services.length ?
		       noMatchInWords(place.filters, own.current) : "";
	}

	// Null while there is no graph.
	profileUrl(format) {
		if (!this.own.current || this.isBusy || this.obstacle)
			return null;
		return routeUrl("profile", { ...this.report ? reportParameters(this.report) :
			rangeParameters(this.place, this.range, this.baseline && extentOf(this.before.current.total),
					this.isAbsolute), format });
	}

	show() {
		const formats = this.report ? REPORT_FORMATS : this.baseline ? DIFF_FORMATS : FORMATS;

		setPressed(byId("absolute"), this.isAbsolute);
		replaceText(byId("selection"), ...this.describe());
		replaceText(byId("baseline"), ...this.describeBaseline());
		replaceText(byId("downloads"), ...this.profileUrl("html") ? ["Download", ...Object.entries(formats).map(
			([format, title]) => element("a", { href: this.profileUrl(format), download: "" }, title))] : []);
	}

	describe() {
		const { place, report } = this, timeline = this.own.current;

		if (!place.selection)
			return ["Drag across any chart to see the flame graph of that time, or press ? for the keys."];
		if (!timeline || (this.obstacle && !this.baseline))
			return [this.isBusy ? "…" : place.panel === "graph" ? "" : this.obstacle];
		if (!report)
			return timeline.total ? figuresInWords(timeline, place.selection) : [];
		return [element("strong", {}, new Zone(timeline.zones).range(this.range)),
			` (${lengthInWords(report.end_ms - report.start_ms)}): ${report.is_interim ? "interim" : "final"} `,
			`leak report of ${tracedInWords(report)}.`, report.is_interim ? " Later ones replace it here by themselves." : ""];
	}

	describeBaseline() {
		if (this.place.awaitsBaseline)
			return [element("span", { className: "warning" }, "Now drag across the range to compare with.")];
		return this.before.current?.total ? ["Compared with ", ...figuresInWords(this.before.current, this.baseline)] : [];
	}
}

