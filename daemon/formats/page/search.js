// The search field: which names match, and what share of the profile has one of them.

class Search {
	// Calls onChange() when `isMatch` has changed: a flag for each name, or null.
	constructor(onChange) {
		this.onChange = onChange;
		this.field = byId("search");
		this.field.addEventListener("input", () => this.set(this.field.value));
	}

	show(tree, amounts) {
		Object.assign(this, { tree, amounts });
		this.match();
	}

	set(pattern, hidesOthers = true) {
		this.field.value = pattern;
		this.hidesOthers = hidesOthers;
		this.match();
		this.onChange();
	}

	// Picks out one name, or lets go of it. The table keeps its rows, since it was picked there.
	toggleName(name) {
		const pattern = `^${name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$`;
		if (pattern === this.field.value)
			this.set("");
		else
			this.set(pattern, false);
	}

	match() {
		const { tree, amounts, field } = this, pattern = field.value;
		let message = "";

		this.isMatch = this.ranked = null;
		this.boxes = [];
		try {
			// Capitals make it mind the case, but \S and its like are no capitals.
			const regex = new RegExp(pattern, /[A-Z]/.test(pattern.replace(/\\./g, "")) ? "" : "i");
			// A pasted name such as Cache$Entry means itself, and [lost] is no set of letters.
			const isName = /^\[[^[\]^|\\]*\]$|^[^^|\\]*_\[.\]$/.test(pattern);
			if (pattern)
				this.isMatch = tree.names.map(name => name.includes(pattern) || !isName && regex.test(name));
		} catch (error) {
			message = `Not a valid regex: ${error.message.split(": ").at(-1)}`;
		}
		field.setAttribute("aria-invalid", Boolean(message));
		if (this.isMatch) {
			this.boxes = tree.outermost(this.isMatch);
			const sums = this.boxes.reduce((sums, box) => tree.total(box, sums), {});
			message = this.boxes.length ? `Matched ${amounts.describe(sums)}` : "No frame matches";
		}
		byId("matched").textContent = byId("matched").title = message;
	}

	// The box of the next (1) or previous (-1) match, the heaviest first; undefined if it has none.
	step(step) {
		if (!this.ranked) {
			this.ranked = this.boxes
				.map(box => ({ box, weight: this.amounts.weigh(this.tree.total(box)) }))
				.filter(({ weight }) => weight)
				.sort((a, b) => b.weight - a.weight);
			this.at = step > 0 ? -1 : 0;
		}
		this.at = (this.at + step + this.ranked.length) % this.ranked.length;
		return this.ranked[this.at]?.box;
	}
}

