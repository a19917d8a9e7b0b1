// Runs a search over a profile's names. A glob or a regular expression can take for ever, and a link
// may bring any. Only a worker can be stopped, so those run in one.

const MAX_SEARCH_LENGTH = 4096;
const SEARCH_LIMIT_MS = 3000;

// Its first message is null, and says that it has begun.
const SEARCH_WORKER = URL.createObjectURL(new Blob([`${firstMatch}
	onmessage = ({ data }) => {
		postMessage(null);
		postMessage(firstMatch(...data));
	};`], { type: "text/javascript" }));

class Searcher {
	// Calls onFound() when a result has come late.
	constructor(onFound) {
		this.onFound = onFound;
	}

	// What firstMatch() gives, or { isMatch: null, refusal }. While it `isPending`, the matches are
	// those of the search before, so that the page does not flicker as one types.
	find(names, text) {
		if (names !== this.names || text !== this.text) {
			const earlier = names === this.names ? this.found.isMatch : null;

			this.stop();
			Object.assign(this, { names, text, onSettled: null });
			this.found = this.begin(names, text) ?? { isMatch: earlier, isPending: true };
		}
		return this.found;
	}

	// Calls `action` once the search is done, unless another has replaced it.
	whenSettled(action) {
		if (this.found.isPending)
			this.onSettled = action;
		else
			action();
	}

	// Null if a worker goes on with it.
	begin(names, text) {
		if (!text.trim())
			return { isMatch: null };
		if (text.length > MAX_SEARCH_LENGTH)
			return { isMatch: null, refusal: `A search may have ${GROUPED.format(MAX_SEARCH_LENGTH)} characters` };

		const { quick, slow, flags } = readingsOf(text), found = firstMatch(names, quick, flags);

		if (found.isMatch || !slow.length)
			return found;

		const refuse = refusal => this.settle({ isMatch: null, refusal });

		this.worker = new Worker(SEARCH_WORKER);
		this.worker.onerror = () => refuse("The browser could not run this pattern");
		this.worker.onmessage = ({ data }) => {
			if (data)
				this.settle(data);
			else
				this.timer = setTimeout(refuse, SEARCH_LIMIT_MS,
							`Stopped: this pattern takes over ${SEARCH_LIMIT_MS / 1000} s`);
		};
		this.worker.postMessage([names, slow, flags]);
		return null;
	}

	settle(found) {
		this.stop();
		this.found = found;
		this.onFound();
		this.onSettled?.();
	}

	stop() {
		clearTimeout(this.timer);
		if (this.worker) {
			this.worker.onmessage = this.worker.onerror = null;
			this.worker.terminate();
		}
		this.worker = null;
	}
}

