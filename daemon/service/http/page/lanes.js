// A lane for each JVM, under the timeline: its memory by part, its pauses and its leak findings.

// From the bottom up. What seldom changes comes first, so that growth is easy to see.
const MEMORY_PARTS = { files: "Files", code_cache: "Code cache", metaspace: "Metaspace",
		       thread_stacks: "Thread stacks", other: "Other", java_heap: "Java heap", malloc: "malloc" };
// Readings that are so many times further apart than usual have a gap between them.
const READING_GAP = 3;

const pausesNear = (jvm, ms, stepMs) => jvm.pauses.filter(pause =>
	ms >= pause.time_ms - stepMs && ms <= pause.time_ms + pause.longest_us / 1000 + stepMs);

function usualInterval(times) {
	const intervals = times.slice(1).map((ms, i) => ms - times[i]).sort((a, b) => a - b);
	return intervals[intervals.length >> 1] ?? 0;
}

// A process that is no JVM gets a lane too, if it was traced.
function withReports(jvms, reports) {
	const lanes = jvms.map(jvm => ({ ...jvm, reports: [] }));

	for (const report of reports) {
		const [owner] = lanes.filter(lane => lane.pid && lane.pid === report.pid && lane.start_ms <= report.end_ms)
			.sort((a, b) => b.start_ms - a.start_ms);

		if (owner)
			owner.reports.push(report);
		else
			lanes.push({ service: report.service ?? report.target, pid: report.pid, start_ms: 0,
				     pauses: [], reports: [report] });
	}
	return lanes.sort((a, b) => b.reports.some(report => report.findings.length) -
				    a.reports.some(report => report.findings.length));
}

class Lanes {
	constructor(onReport) {
		this.onReport = onReport;
		this.show = whenChanged(this.show.bind(this));
		byId("jvm-legend").append(...legendItems({ ...MEMORY_PARTS, pause: "Pause, 1 ms to 1 s", ...REPORT_COLOURS }));
	}

	// `answer` is that of /jvms. Each of these may be null.
	show(answer, timeline, axis, failure) {
		Object.assign(this, { answer, axis });
		this.lanes = answer && axis ? withReports(answer.jvms, timeline.leak_reports) : [];
		replaceButtons(byId("lanes"), this.lanes.map((lane, index) => this.draw(lane, index)));
		replaceText(byId("jvm-notes"), ...listItems([
			!answer && failure?.message,
			answer && axis && !this.lanes.length && "No memory reading, pause or leak report is of this range and filter.",
			answer?.lacks_pauses && "Some pauses in this range may not have been recorded.",
			answer?.unlisted_jvms && `${counted(answer.unlisted_jvms, "more JVM")} would show with a filter.`,
			...answer?.notes ?? []].filter(Boolean).map(capitalized)));
	}

	draw(lane, index) {
		const { axis } = this;
		const chart = element("div", { className: "chart" }, ...lane.memory ? this.memory(lane.memory.series) : [],
			axis.pauses(lane.pauses),
			...lane.reports.map(report => reportButton(report, axis.zone, axis.over(extentOf(report)),
								   this.onReport, reportInWords(report))));

		chart.dataset.lane = index;
		return element("div", { className: "lane" }, chart, this.caption(lane));
	}

	memory(series) {
		const times = series.time_ms, most = Math.max(...series.resident) || 1;
		const longest = READING_GAP * Math.max(usualInterval(times), this.answer.step_ms);
		const runs = runsOf([...times.keys()], (a, b) => Math.abs(times[b] - times[a]) <= longest);
		const layers = [];
		let below = times.map(() => 0);

		for (const part in MEMORY_PARTS) {
			below = below.map((bytes, i) => bytes + series[part][i]);
			layers.unshift(this.axis.area(part, runs.map(run => run.map(i => [times[i], below[i] / most]))));
		}
		return [element("div", { className: "memory" }, gridLine(1, briefBytes(most)), drawing("areas", ...layers))];
	}

	caption({ service, pid, main_class, memory, pauses, reports }) {
		const details = processesInWords(service, pid ? [{ pid, main_class }] : []);
		const growth = !memory ? "No memory readings" :
			       `${briefBytes(memory.series.resident.at(-1))} at the end` +
			       (memory.grew_most ? `; ${MEMORY_PARTS[memory.grew_most]} grew by ${briefBytes(memory.growth_bytes)}` : "");
		const report = reports.findLast(report => report.findings.length) ?? reports.at(-1);
		const line = (text, title = "") => element("p", { title }, text);

		return element("div", { className: "side" },
			element("h3", { title: `${service} ${details}` }, service, " ", element("small", {}, details)),
			line(growth, memory && [...memory.findings, ...memory.notes].join("\n") || ""),
			...pauses.length ? [line(pausesInWords(pauses))] : [], ...report ? [line(reportInWords(report))] : []);
	}

	// The lines of the tooltip.
	describe(index, ms) {
		const lane = this.lanes[index], pauses = pausesNear(lane, ms, this.answer.step_ms);

		return [...lane.memory ? this.describeReading(lane.memory.series, ms) : [],
			...pauses.length ? [[swatch("pause"), pausesInWords(pauses)]] : []];
	}

	describeReading(series, ms) {
		const distances = series.time_ms.map(time => Math.abs(time - ms));
		const i = distances.indexOf(Math.min(...distances)), limit = series.cgroup_limit[i];

		if (distances[i] > READING_GAP * Math.max(usualInterval(series.time_ms), this.answer.step_ms))
			return [];
		return [element("strong", {}, this.axis.zone.moment(series.time_ms[i])),
			`${briefBytes(series.resident[i])} resident, ${counted(series.threads[i], "thread")}`,
			...Object.entries(MEMORY_PARTS).reverse().map(([part, title]) =>
				[swatch(part), `${title} ${briefBytes(series[part][i])}`]),
			...limit ? [`Cgroup: ${briefBytes(series.cgroup_unreclaimable[i])} of ${briefBytes(limit)}`] : []];
	}
}

