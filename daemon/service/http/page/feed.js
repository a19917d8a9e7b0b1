// The answer to one URL: it is fetched, kept fresh, and fetched again after a failure.

const QUERY_TIMEOUT_MS = 2 * MINUTE;
const BUSY_RETRY_MS = 500;
// So an open page keeps the daemon at work for only a small part of the time.
const REST_FACTOR = 25;
const NO_ANSWER = "the daemon does not answer";

// The daemon's own words. Asking again would not help.
class Refusal extends Error {}

async function fetchAnswer(url, signal) {
	const response = await fetch(url, { signal });

	if (response.status === 503) {
		await new Promise(resume => setTimeout(resume, BUSY_RETRY_MS));
		return fetchAnswer(url, signal);
	}
	if (response.ok)
		return response;

	const words = (await response.text()).trim();
	throw [400, 404, 414].includes(response.status) ? new Refusal(words) : new Error(words);
}

// fetch() gives a TypeError for any fault of the network.
const causeOf = error => error instanceof TypeError || error instanceof DOMException ? new Error(NO_ANSWER) : error;

class Feed {
	// `kind` is the method of a Response that reads it.
	constructor(kind, onChange) {
		this.kind = kind;
		this.onChange = onChange;
		this.url = this.data = this.failure = null;
	}

	// The data of the URL before stays until there is new data, or a failure.
	want(url) {
		if (url === this.url)
			return;
		this.url = url;
		this.failure = null;
		this.cancel();
		if (url && !this.current)
			this.load();
	}

	// The data, if it is of the URL that is wanted.
	get current() {
		return this.url === this.dataUrl ? this.data : null;
	}

	get isBusy() {
		return Boolean(this.url && !this.current && !this.failure);
	}

	// The daemon drops a query whose connection is closed.
	cancel() {
		this.request?.abort();
		this.request = null;
	}

	fail(failure) {
		this.cancel();
		this.failure = failure;
		this.data = this.current;
	}

	async load() {
		this.cancel();
		if (!this.url)
			return;

		const request = this.request = new AbortController(), began = performance.now();
		const timer = setTimeout(() => request.abort(), QUERY_TIMEOUT_MS);
		const outcome = await fetchAnswer(this.url, request.signal).then(async response => ({
			data: await response[this.kind](),
			answeredAt: Date.parse(response.headers.get("Date")),
		})).catch(causeOf);

		clearTimeout(timer);
		if (request !== this.request)
			return;
		this.request = null;
		this.endedAt = performance.now();
		this.restMs = REST_FACTOR * (this.endedAt - began);
		if (outcome instanceof Error)
			this.fail(outcome);
		else
			Object.assign(this, outcome, { dataUrl: this.url, failure: null });
		this.onChange();
	}

	// For each time that the daemon is seen to answer. Data that can't change has no `periodMs`.
	tend(periodMs = Infinity) {
		const isDue = performance.now() - this.endedAt >= Math.max(periodMs, this.restMs);

		if (this.request || this.failure instanceof Refusal || !(this.failure || isDue))
			return;
		// Data that is shown stays stale until it is replaced.
		if (!this.current)
			this.failure = null;
		this.load();
	}
}

