// What the page shows. It lives in the URL's fragment, so that a link, a reload and Back all work.
//
//   since, until   the timeline's range, as /timeline takes it
//   from, to       the selection, in ISO 8601
//   leaks          if the selection is a leak report, its pid
//   process, unit, container

const FILTERS = ["process", "unit", "container"];
// A range takes each window that it touches, and a window's ends are rounded.
const EDGE_MS = 1;

const iso = ms => new Date(ms).toISOString();

// The address bar may hold a password, with which fetch() refuses a relative URL.
function routeUrl(route, parameters = {}) {
	const url = new URL(route, location.origin + location.pathname);
	url.search = new URLSearchParams(parameters);
	return url.href;
}

class Place {
	constructor(fields = Object.fromEntries(new URLSearchParams(location.hash.slice(1)))) {
		this.fields = Object.fromEntries(Object.entries(fields).filter(([, value]) => value));
		this.fields.since ??= "1h";
	}

	// A field that is set to null goes.
	with(changes) {
		return new Place({ ...this.fields, ...changes });
	}

	get fragment() {
		return `#${new URLSearchParams(this.fields)}`.replaceAll("%3A", ":");
	}

	// Its ends in ms, or null.
	get selection() {
		const from = Date.parse(this.fields.from), to = Date.parse(this.fields.to);
		return from < to ? { from, to } : null;
	}

	get filters() {
		const { process, unit, container } = this.fields;
		return {
			...process && { [/^\d+$/.test(process) ? "pid" : "name"]: process },
			...unit && { unit },
			...container && { container },
		};
	}

	get timelineUrl() {
		const { since, until } = this.fields;
		return routeUrl("timeline", { since, ...until && { until }, ...this.filters });
	}

	profileUrl(format) {
		const { from, to } = this.selection, { leaks } = this.fields;
		const edge = to - from > 2 * EDGE_MS ? EDGE_MS : 0;

		if (!leaks)
			return routeUrl("profile",
					{ since: iso(from + edge), until: iso(to - edge), ...this.filters, format });
		// The newest report in a range is the one that is given, so this asks for the end alone.
		return routeUrl("profile", { event: "leaks", since: iso(to - EDGE_MS), until: iso(to),
					     ...+leaks && { pid: leaks }, format });
	}
}

