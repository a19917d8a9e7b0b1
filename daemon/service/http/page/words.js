// The daemon's figures and names, in words.

const EVENTS = {
	cpu: { button: "CPU", title: "CPU use in cores", total: "of CPU time" },
	offcpu: { button: "Off-CPU", title: "Threads off the CPU", total: "off the CPU" },
	wall: { button: "Wall", title: "Threads, running or waiting", total: "of thread time" },
	lock: { button: "Locks", title: "Threads that wait for a lock", total: "of waiting" },
	ttsp: { button: "Safepoints", title: "Threads that hold up a safepoint", total: "of delay" },
	alloc: { button: "Allocations", title: "Java allocations per second", total: "allocated" },
};
const PIDS_NAMED = 3;

const isOfBytes = timeline => timeline.rate === "bytes_per_second";
const pauseLength = us => briefDuration(us * 1000);
const extentOf = ({ start_ms, end_ms }) => ({ from: start_ms, to: end_ms });

// `timeline` is an answer of /timeline, which says what is measured.
function briefRate(timeline, rate) {
	if (isOfBytes(timeline))
		return `${briefBytes(rate)}/s`;
	return rate > 0 && rate < 0.005 ? "<0.01" : rate.toFixed(2);
}

const rateInWords = (timeline, rate) => briefRate(timeline, rate) + (isOfBytes(timeline) ? "" : ` ${timeline.rate}`);

function totalInWords(timeline) {
	const { amount } = timeline.total;
	const size = isOfBytes(timeline) ? briefBytes(amount) :
		     amount < 120 ? briefDuration(amount * 1e9) : lengthInWords(amount * SECOND);
	return `${size} ${EVENTS[timeline.event].total}`;
}

// What a service's name leaves unsaid: "com.shop.Main, pid 7".
function processesInWords(name, processes, hasMore) {
	const classes = new Set(processes.map(process => process.main_class).filter(main => main && main !== name));
	const pids = processes.slice(0, PIDS_NAMED).map(process => process.pid).join(", ");
	const more = hasMore || processes.length > PIDS_NAMED ? " and more" : "";
	return [...classes, ...pids ? [`pid ${pids}${more}`] : []].join(", ");
}

function noMatchInWords(filters, timeline) {
	const asked = Object.values(filters).map(text => `“${text}”`).join(" and "), { services } = timeline.names;
	const others = services.length ? ` The range has ${services.slice(0, 6).join(", ")}${services.length > 6 ? " and more" : ""}.` : "";
	return `No process that matches ${asked} has a sample in this range.${others}`;
}

const matchesNothing = (filters, timeline) =>
	Object.keys(filters).length > 0 && Boolean(timeline.total) && !timeline.services.length;

function pausesInWords(groups) {
	const sum = key => groups.reduce((sum, group) => sum + group[key], 0);
	const longest = groups.reduce((most, group) => Math.max(most, group.longest_us), 0);

	if (sum("count") === 1)
		return `1 pause of ${pauseLength(longest)}`;
	return `${counted(sum("count"), "pause")}, the longest ${pauseLength(longest)}, ${pauseLength(sum("paused_us"))} in all`;
}

// A report's own `target` is "java" for any JVM.
const tracedInWords = ({ service, pid, target }) => service ? `${service} (pid ${pid})` : target;

function reportInWords({ conclusion, findings: [first], bytes, is_interim }) {
	return [conclusion ?? `${briefBytes(bytes)} live.`, first?.site && `First: ${first.site}.`,
		is_interim && "The trace had not ended."].filter(Boolean).join(" ");
}

// What a report's colour, which is one of colours.css, stands for.
const REPORT_COLOURS = { growing: "Leak", suspect: "Suspect", undecided: "Undecided", level: "No leak" };
const colourOfReport = report => report.findings[0]?.verdict ?? (report.is_all_clear ? "level" : "undecided");

