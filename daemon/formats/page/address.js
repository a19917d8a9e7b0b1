// Keeps a page's view in the fragment of its URL, as URLSearchParams.
//
// In a frame, the history belongs to the page around it. So a framed page only replaces its own
// URL, and posts each change to its parent as { mixstackView: fragment, isStep }.

// Browsers refuse changes of the URL that come as fast as a held key repeats.
const ADDRESS_PAUSE_MS = 100;

// How each type of field is read from a parameter and written to one. null is no parameter.
const FIELD = {
	text: { read: text => text ?? "", write: text => text || null },
	number: { read: text => text && isFinite(text) ? Number(text) : null, write: number => number },
	flag: { read: text => text === "1", write: isOn => isOn ? "1" : null },
	// A flag whose default depends on the data or the window, and so is null.
	option: { read: text => text ? text === "1" : null, write: isOn => isOn === null ? null : Number(isOn) },
	// No frame's name has a semicolon.
	names: { read: text => text ? text.split(";") : [], write: names => names.join(";") || null },
};

class Address {
	// `fields` gives each key's type. Calls onChange() when `view` has changed.
	constructor(fields, onChange) {
		this.fields = Object.entries(fields);
		this.onChange = onChange;
		this.writtenMs = -Infinity;
		this.read();
		addEventListener("hashchange", () => {
			this.read();
			onChange();
		});
	}

	read() {
		const parameters = new URLSearchParams(location.hash.slice(1));

		this.cancelWrite();
		this.view = Object.fromEntries(this.fields.map(([key, type]) =>
			[key, type.read(parameters.get(key))]));
	}

	get fragment() {
		const entries = this.fields.map(([key, type]) => [key, type.write(this.view[key])]);
		// These need no escape in a fragment, and paths are full of them.
		return `${new URLSearchParams(entries.filter(([, text]) => text !== null))}`
			.replace(/%(2F|3B|3A|24)/g, decodeURIComponent);
	}

	// Back undoes a step. Any other change amends the last step.
	change(changes, isStep = true) {
		const before = this.fragment;

		if (isStep && this.timer)
			this.write(false);
		this.view = { ...this.view, ...changes };
		this.onChange();
		if (this.fragment === before)
			return;
		if (isStep || performance.now() - this.writtenMs > ADDRESS_PAUSE_MS)
			this.write(isStep);
		else
			this.timer ??= setTimeout(() => this.write(false), ADDRESS_PAUSE_MS);
	}

	cancelWrite() {
		clearTimeout(this.timer);
		this.timer = null;
	}

	write(isStep) {
		const { fragment } = this, isFramed = window !== parent;

		this.cancelWrite();
		this.writtenMs = performance.now();
		history[isStep && !isFramed ? "pushState" : "replaceState"](null, "", `#${fragment}`);
		if (isFramed)
			parent.postMessage({ mixstackView: fragment, isStep }, "/");
	}
}

