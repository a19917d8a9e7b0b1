// All that the page has from the daemon, for one place. It keeps that fresh, and knows when it is not.

// A range is fetched again about this often in its length, within these bounds.
const REFRESHES_ACROSS = 360;
const REFRESH_MS = [2 * SECOND, MINUTE];
// The longest window, which is stored when it ends.
const SETTLING_MS = 10 * MINUTE;

// Undefined once `timeline`, which may be null, can't change any more.
function refreshPeriod(timeline) {
	if (timeline && (timeline.until_ms > timeline.now_ms - SETTLING_MS ||
			 timeline.leak_reports.some(report => report.is_interim)))
		return Math.min(Math.max((timeline.until_ms - timeline.since_ms) / REFRESHES_ACROSS, REFRESH_MS[0]), REFRESH_MS[1]);
}

class Sources {
	constructor(onChange) {
		this.timeline = new Feed("json", onChange);
		this.jvms = new Feed("json", onChange);
		this.selection = new SelectionFigures(onChange);
		this.graph = new Feed("blob", onChange);
		this.feeds = [this.timeline, this.jvms, this.selection.own, this.selection.before, this.graph];
		this.watch = new Watch(() => {
			this.tend();
			onChange();
		});
	}

	follow(place) {
		this.timeline.want(timelineUrl(place, endsInView(place)));
		this.jvms.want(jvmsUrl(place));
		this.selection.follow(place);
		this.graph.want(place.panel === "graph" ? this.selection.profileUrl("html") : null);
	}

	tend() {
		const { timeline, jvms, selection: { own, before }, graph, watch } = this;

		if (watch.failure)
			return this.feeds.filter(feed => feed.url).forEach(feed => feed.fail(watch.failure));
		jvms.tend(refreshPeriod(timeline.current));
		for (const feed of [timeline, own, before])
			feed.tend(refreshPeriod(feed.current));
		graph.tend();
	}

	update() {
		this.feeds.forEach(feed => feed.load());
	}

	get faults() {
		const unreadable = this.timeline.current?.unreadable_files;
		return [...this.watch.sentences,
			...unreadable ? [`${counted(unreadable, "stored file")} in this range can't be read.`] : []];
	}
}

// Marks `section` while one of `feeds` is on its way, and says if one could not be kept fresh.
function showFreshness(section, feeds, zone) {
	const stale = feeds.find(feed => feed.current && feed.failure);

	section.ariaBusy = feeds.some(feed => feed.isBusy);
	replaceText(section.querySelector(".stale"),
		    ...stale ? [`Stale: this is from ${zone.moment(stale.answeredAt)}, and ${stale.failure.message}.`] : []);
}

