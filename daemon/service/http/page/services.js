// The services of a timeline: their colours, and the list beside it, which is also its legend.

const SERVICE_COLOURS = 10;
const REST_COLOUR = "service-rest";

// Tells a service, or one process of it, from the others in any answer.
const keyOf = (timeline, { name, processes }) => timeline.by === "process" ? `${name} ${processes[0]?.pid}` : name;
const detailsOf = service => processesInWords(service.name, service.processes, service.has_more_processes);

// By key. Squares favour a spike, which matters more than its share of a long range. A colour goes
// by the name where it can, so it seldom changes with the range.
function coloursOf(timeline) {
	const weight = service => service.rates.reduce((sum, rate) => sum + rate * rate, 0);
	const ranked = timeline.services.map(service => [weight(service), keyOf(timeline, service)])
		.sort(([a], [b]) => b - a);
	const keys = [];

	for (const [, key] of ranked.slice(0, SERVICE_COLOURS)) {
		let slot = [...key].reduce((hash, letter) => (hash * 31 + letter.codePointAt(0)) % 65521, 0);

		while (keys[slot % SERVICE_COLOURS])
			slot++;
		keys[slot % SERVICE_COLOURS] = key;
	}
	return new Map(keys.flatMap((key, slot) => [[key, `service-${slot}`]]));
}

const meanRate = (timeline, amount) => amount / (timeline.total.sampled_ms / SECOND);
const namesake = (other, timeline, service) => other.services.find(own => keyOf(other, own) === keyOf(timeline, service));

// Of the services that are not listed. Less than this share is rounding.
function unlistedAmount({ services, total }) {
	const rest = services.reduce((rest, service) => rest - service.amount, total.amount);
	return rest > 0.001 * total.amount ? rest : 0;
}

// Those of `others` that `timeline` does not list. Their amount in it is 0, or null if they may be
// among its unlisted ones.
function absentFrom(timeline, others) {
	const byKey = new Map(others.map(service => [keyOf(timeline, service), service]));

	timeline.services.forEach(service => byKey.delete(keyOf(timeline, service)));
	return [...byKey.values()].map(service => ({ ...service, amount: unlistedAmount(timeline) ? null : 0 }));
}

class ServiceList {
	// `onPick` gets the filter for the row that was clicked.
	constructor(onPick) {
		this.onPick = onPick;
		this.show = whenChanged(this.show.bind(this));
	}

	// The figures are those of `timeline`, which may be null, and their changes are from `before`.
	// `plotted` is the timeline that is drawn, and each of its `colours` gets a row.
	show(timeline, before, plotted, colours, scope) {
		const services = timeline?.total ? [...timeline.services, ...absentFrom(timeline, [
			...before && !unlistedAmount(timeline) ? before.services : [],
			...plotted?.services.filter(service => colours.has(keyOf(plotted, service))) ?? []])] : [];

		byId("services-title").textContent = services.length ? `Mean ${scope}${before ? ", and change" : ""}` : "";
		replaceButtons(byId("services"), services.map(service => element("li", {},
			this.row(timeline, service, colours, before && this.change(timeline, service, before)))));
		if (services.length && unlistedAmount(timeline))
			byId("services").append(element("li", { className: "row" }, swatch(REST_COLOUR),
				element("span", { className: "name" }, "All others"),
				briefRate(timeline, meanRate(timeline, unlistedAmount(timeline)))));
	}

	// One that `before` does not list may be among its others, and then has no known change.
	change(timeline, service, before) {
		const earlier = namesake(before, timeline, service);

		if (service.amount === null || (!earlier && unlistedAmount(before)))
			return "?";
		const change = meanRate(timeline, service.amount) - meanRate(before, earlier?.amount ?? 0);
		return signed(+change.toFixed(2), size => briefRate(timeline, size));
	}

	row(timeline, service, colours, change) {
		const [first] = service.processes, key = keyOf(timeline, service), details = detailsOf(service);
		const filter = timeline.by === "process" ? { service: null, process: `${service.name} (pid ${first?.pid})` } :
							   { service: service.name, process: null };

		return element("button", { className: "row", value: key, title: `${service.name} ${details}`,
					   disabled: !first, onclick: () => this.onPick(filter) },
			swatch(colours.get(key) ?? REST_COLOUR),
			element("span", { className: "name" }, service.name, " ", element("small", {}, details)),
			element("span", { className: "rate" },
				service.amount === null ? "?" : briefRate(timeline, meanRate(timeline, service.amount))),
			...change ? [element("span", { className: "change" }, change)] : []);
	}
}

