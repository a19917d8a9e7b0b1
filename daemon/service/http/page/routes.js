// What to ask the daemon for.

// The address bar may hold a password, with which fetch() refuses a relative URL.
function routeUrl(route, parameters = {}) {
	const url = new URL(route, location.origin + location.pathname);
	url.search = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));
	return url.href;
}

const endsOf = ({ from, to }) => ({ since: iso(from), until: iso(to) });
const endsInView = ({ live, fields }) => live ? { since: live } : { since: fields.since, until: fields.until };

// One service is split further, into its processes.
function timelineUrl(place, ends) {
	const { event, service } = place.fields;
	return routeUrl("timeline", { ...ends, event, ...place.filters, by: service && "process" });
}

const jvmsUrl = place => routeUrl("jvms", { ...endsInView(place), ...place.filters });

// `baseline` may be null.
function rangeParameters(place, range, baseline, isAbsolute) {
	const { event, no_idle } = place.fields;
	return { ...endsOf(range), event, ...place.filters, no_idle,
		 ...baseline && { compare_since: iso(baseline.from), compare_until: iso(baseline.to), absolute: isAbsolute } };
}

// With its end in it, the URL changes as the trace goes on.
const reportParameters = report => ({ event: "leaks", report: report.id, until: iso(report.end_ms) });

