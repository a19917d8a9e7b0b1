// Ties the parts together. Every change goes through the place, and show() follows that.

const DARK_SYSTEM = matchMedia("(prefers-color-scheme: dark)");

class HistoryPage {
	constructor() {
		const openReport = report => this.go({ from: iso(report.start_ms), to: iso(report.end_ms),
						       leaks: `${report.pid}`, panel: null, graph: null });

		this.sources = new Sources(() => this.show());
		this.controls = new Controls(this);
		this.plot = new Plot(openReport);
		this.lanes = new Lanes(openReport);
		this.services = new ServiceList(filter => this.filter(filter));
		this.frame = new FlameFrame((graph, theme, isStep) =>
			this.go({ graph, ...theme !== this.theme && { theme } }, isStep));
		this.brush = new Brush((range, isBaseline) => this.drag(range, isBaseline), (chart, ms) =>
			chart.dataset.lane ? this.lanes.describe(chart.dataset.lane, ms) : this.plot.describe(ms));
		this.axisOf = whenChanged(timeline => timeline && new TimeAxis(timeline));
		this.coloursOf = whenChanged(timeline => timeline ? coloursOf(timeline) : new Map());
		bindKeys(this);

		DARK_SYSTEM.addEventListener("change", () => this.show());
		addEventListener("popstate", () => this.show(Place.read()));
		this.show(Place.read());
	}

	get theme() {
		const { theme } = this.place.fields;
		return ["dark", "light"].includes(theme) ? theme : DARK_SYSTEM.matches ? "dark" : "light";
	}

	get points() {
		return this.sources.timeline.current?.points ?? [];
	}

	go(changes, isStep = true) {
		const place = this.place.with(changes);

		place.write(isStep);
		this.show(place);
	}

	// Each end is any time that the daemon reads. With no `until`, the range follows the present.
	view(since, until) {
		const live = until ? null : since || "1h";

		if (live && live === this.place.live)
			this.sources.timeline.load();
		else
			this.go({ since, until, live });
	}

	filter(changes) {
		this.go({ ...changes, ...this.place.isReport && { from: null, to: null, leaks: null, graph: null } });
	}

	switchEvent(event) {
		this.go({ event: event === "cpu" ? null : event, leaks: null, no_idle: null, graph: null });
	}

	select(range) {
		const graph = range && !this.place.isReport && withoutFields(this.place.fields.graph, GRAPH_TIME_FIELDS);

		this.go({ from: range && iso(range.from), to: range && iso(range.to), leaks: null, panel: null, graph,
			  ...!range && { compare: null, absolute: null, enlarged: null } });
	}

	compare(compare) {
		this.go({ compare, panel: null, graph: withoutFields(this.place.fields.graph, GRAPH_TIME_FIELDS) });
	}

	drag(dragged, isBaseline) {
		const range = spanOf(pointsIn(this.points, dragged)), { place } = this;

		if (!place.awaitsBaseline && !(isBaseline && place.selection && !place.isReport))
			this.select(range);
		else if (range)
			this.compare(`${iso(range.from)}/${iso(range.to)}`);
	}

	showPanel(panel) {
		if (this.place.selection)
			this.go({ panel: panel === "jvms" ? panel : null });
		else if (panel === "graph")
			this.select(spanOf(this.points));
	}

	zoomIn() {
		const { range } = this.sources.selection;

		if (range)
			this.view(iso(range.from), iso(range.to));
	}

	zoomOut() {
		const timeline = this.sources.timeline.current;

		if (!timeline)
			return;
		const { since_ms, until_ms, now_ms } = timeline, span = until_ms - since_ms;
		this.view(iso(Math.max(since_ms - span, DAY)), until_ms + span < now_ms ? iso(until_ms + span) : null);
	}

	toggleEnlarged() {
		if (this.place.panel === "graph")
			this.go({ enlarged: this.place.isEnlarged ? null : "1" });
	}

	toggleTheme() {
		this.go({ theme: this.theme === "dark" ? "light" : "dark" }, false);
	}

	update() {
		this.sources.update();
	}

	show(place = this.place) {
		const { sources } = this;

		sources.follow(this.place = place);
		this.pinRange();
		document.documentElement.classList.toggle("dark", this.theme === "dark");
		this.controls.show(this.place, sources.timeline.data, this.theme);
		this.controls.suggest((sources.selection.own.current ?? sources.timeline.data)?.names);
		replaceText(byId("faults"), ...listItems(sources.faults));
		this.showCharts();
		this.showSelection();
	}

	// The URL gets the times that the daemon read its ends as.
	pinRange() {
		const timeline = this.sources.timeline.current;

		if (!timeline)
			return;
		this.place = this.place.with({ since: iso(timeline.since_ms), until: iso(timeline.until_ms) });
		this.place.write(false);
		this.sources.follow(this.place);
	}

	showCharts() {
		const { place } = this, { timeline, jvms, selection } = this.sources;
		const axis = this.axisOf(timeline.data), colours = this.coloursOf(timeline.data), zone = axis?.zone ?? new Zone();
		const isBlank = timeline.current ? matchesNothing(place.filters, timeline.current) : this.plot.isBlank;
		const figures = !place.isReport && selection.own.current?.total && selection.own.current;

		this.plot.show(timeline.data, axis, colours, isBlank);
		this.plot.showPauses(jvms.data, axis);
		this.brush.show(axis, selection.range, selection.baseline);
		this.services.show(figures || timeline.data, figures && selection.before.current?.total && selection.before.current,
				   timeline.current, colours, figures ? "in the selection" : "in this range");
		if (place.panel === "jvms")
			this.lanes.show(jvms.data, timeline.data, axis, jvms.failure);

		const nothing = timeline.isBusy ? "" : !timeline.current ? capitalized(timeline.failure.message) :
				isBlank ? noMatchInWords(place.filters, timeline.current) :
				timeline.current.total ? "" : "Nothing was recorded in this range.";
		replaceText(byId("nothing"), nothing);
		byId("nothing").hidden = !nothing;
		byId("timeline").hidden = place.isEnlarged;
		byId("jvm-panel").hidden = place.panel !== "jvms";
		showFreshness(byId("timeline"), [timeline], zone);
		showFreshness(byId("jvm-panel"), [jvms], zone);
	}

	showSelection() {
		const { place } = this, { timeline, selection, graph } = this.sources;
		const message = selection.obstacle || (!graph.current && graph.failure ? capitalized(graph.failure.message) : "");
		const isShown = place.panel === "graph";

		selection.show();
		showFreshness(byId("chosen"), [selection.own, selection.before, graph], new Zone(timeline.data?.zones));
		byId("graph-panel").hidden = !isShown;
		byId("graph-panel").ariaBusy = selection.isBusy || graph.isBusy;
		replaceText(byId("message"), message);
		byId("message").hidden = !message;
		// The graph of the selection before stays, faded, until the next one has come.
		if (graph.current || message || !isShown)
			this.frame.show(message ? null : graph.current, withoutFields(place.fields.graph, []), this.theme);
	}
}

new HistoryPage();
