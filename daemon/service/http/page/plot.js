// Draws the timeline: the event by service, the time that was not recorded, pauses and leak reports.

const TICK_PX = 110;
const MARK_PX = 16;
const SERVICES_IN_TOOLTIP = 6;

// Round values up to `most` or just beyond.
function gridValues(most, isBytes) {
	const unit = isBytes ? 1024 ** Math.floor(Math.log(most) / Math.log(1024)) : 1;
	const power = unit * 10 ** Math.floor(Math.log10(most / unit / 4));
	const step = [1, 2, 5, 10].map(n => n * power).find(step => step * 4 >= most);
	return Array.from({ length: Math.ceil(most / step) + 1 }, (_, i) => +(i * step).toPrecision(12));
}

// Of all the JVMs in an answer of /jvms, one for each step.
function longestPauses({ jvms, step_ms }) {
	const longest = new Map();

	for (const pause of jvms.flatMap(jvm => jvm.pauses)) {
		const step = Math.floor(pause.time_ms / step_ms);
		if (!(longest.get(step)?.longest_us > pause.longest_us))
			longest.set(step, pause);
	}
	return [...longest.values()];
}

const gridLine = (share, label) =>
	element("div", { className: "grid", style: `bottom: ${100 * share}%` }, element("span", {}, label));

function reportButton(report, zone, style, onReport, ...children) {
	return element("button", {
		value: report.id,
		title: `Leak report of ${tracedInWords(report)} at ${zone.moment(report.end_ms)}: ${reportInWords(report)}`,
		style: `${style} --colour: var(--${colourOfReport(report)})`,
		onclick: () => onReport(report),
	}, ...children);
}

class Plot {
	constructor(onReport) {
		this.onReport = onReport;
		this.show = whenChanged(this.show.bind(this));
		this.showPauses = whenChanged(this.showPauses.bind(this));
		new ResizeObserver(() => this.drawLabels()).observe(byId("plot"));
	}

	// `timeline` and `axis` may be null. If it `isBlank`, the filters have matched nothing.
	show(timeline, axis, colours, isBlank) {
		Object.assign(this, { timeline, axis, colours, isBlank });
		byId("measure").textContent = timeline ? EVENTS[timeline.event].title : "";
		byId("bars").replaceChildren(...timeline && !isBlank ? [...this.gaps(), ...this.bars()] : []);
		byId("plot-legend").replaceChildren(...legendItems({
			...timeline?.points.some(point => point.peak > 1.05 * point[timeline.rate]) && { peak: "Busiest second" },
			...timeline?.services.length > colours.size && { [REST_COLOUR]: "Other services" },
			pause: "JVM pause", gap: "Not recorded",
			...Object.fromEntries(timeline?.leak_reports.map(colourOfReport)
				.map(colour => [colour, `Report: ${REPORT_COLOURS[colour].toLowerCase()}`]) ?? []) }));
		this.drawLabels();
	}

	// `jvms` is an answer of /jvms, or null.
	showPauses(jvms, axis) {
		this.jvms = jvms;
		byId("pause-strip").replaceChildren(...jvms && axis ? [axis.pauses(longestPauses(jvms))] : []);
	}

	gaps() {
		const { axis } = this, { points } = this.timeline;
		const gaps = points.filter(isPartial).map(extentOf);
		let covered = axis.from;

		for (const { start_ms, end_ms } of [...points, { start_ms: axis.to, end_ms: axis.to }]) {
			if (start_ms > covered + SEAM_MS)
				gaps.push({ from: covered, to: start_ms });
			covered = Math.max(covered, end_ms);
		}
		return gaps.map(gap => element("div", { className: "gap", style: axis.over(gap) }));
	}

	// Each layer is painted from its top down to the axis, over the ones that are stacked on it.
	bars() {
		const { timeline, axis, colours } = this, { points } = timeline;
		const values = gridValues(points.reduce((most, { peak }) => Math.max(most, peak), 0) || 1, isOfBytes(timeline));
		const runs = runsOf([...points.keys()], (a, b) => touches(points[a], points[b]));
		const layer = (colour, rates) => axis.area(colour, runs.map(run => run.flatMap(i =>
			[points[i].start_ms, points[i].end_ms].map(ms => [ms, rates[i] / values.at(-1)]))));
		const layers = [];
		let below = points.map(() => 0);

		for (const service of timeline.services.filter(service => colours.has(keyOf(timeline, service)))) {
			below = below.map((rate, i) => rate + service.rates[i]);
			layers.unshift(layer(colours.get(keyOf(timeline, service)), below));
		}
		return [...values.map(value => gridLine(value / values.at(-1), isOfBytes(timeline) ? briefBytes(value) : value)),
			drawing("areas", layer("peak", points.map(point => point.peak)),
				layer(REST_COLOUR, points.map(point => point[timeline.rate])), ...layers)];
	}

	drawLabels() {
		const { axis } = this, width = byId("plot").clientWidth, reports = this.timeline?.leak_reports ?? [];
		const left = ms => `left: ${100 * axis.share(ms)}%;`;
		// Traces that run side by side end at about the same time, and would hide each other.
		const rowOf = (report, index) => reports.slice(index + 1).filter(later => later.start_ms < report.end_ms &&
			width * (axis.share(later.end_ms) - axis.share(report.end_ms)) < MARK_PX).length;

		byId("ticks").replaceChildren(...axis?.zone.ticks(axis, Math.ceil(width / TICK_PX) || 1)
			.map(([ms, label]) => element("span", { style: left(ms) }, label)) ?? []);
		replaceButtons(byId("marks"), reports.map((report, index) => reportButton(report, axis.zone,
			`${left(report.end_ms)} top: ${rowOf(report, index) * MARK_PX}px;`, this.onReport)));
	}

	// The lines of the tooltip.
	describe(ms) {
		const { timeline, colours } = this, { zone } = this.axis;
		const [point] = pointsIn(timeline.points, { from: ms, to: ms }), index = timeline.points.indexOf(point);

		if (this.isBlank)
			return [];
		if (!point)
			return [`${zone.moment(ms)}: nothing was recorded`];

		const rate = point[timeline.rate], share = percent(point.sampled_ms, point.end_ms - point.start_ms);
		const busiest = timeline.services.filter(service => service.rates[index])
			.sort((a, b) => b.rates[index] - a.rates[index]).slice(0, SERVICES_IN_TOOLTIP);

		return [element("strong", {}, zone.range(extentOf(point))),
			rateInWords(timeline, rate) + (isPartial(point) ? `, in the ${share} of it that was recorded` : "") +
			(point.peak > 1.05 * rate ? `, and ${briefRate(timeline, point.peak)} in its busiest second` : ""),
			...busiest.map(service => [swatch(colours.get(keyOf(timeline, service)) ?? REST_COLOUR),
				`${briefRate(timeline, service.rates[index])} ${service.name} `, element("small", {}, detailsOf(service))]),
			...this.describePause(ms)];
	}

	describePause(ms) {
		const [longest] = (this.jvms?.jvms ?? []).flatMap(jvm => pausesNear(jvm, ms, this.jvms.step_ms)
			.map(pause => ({ ...pause, jvm }))).sort((a, b) => b.longest_us - a.longest_us);

		return longest ? [[swatch("pause"), `Pause of ${pauseLength(longest.longest_us)} in ` +
						    `${longest.jvm.service} (pid ${longest.jvm.pid})`]] : [];
	}
}

