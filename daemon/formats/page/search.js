// What a search has found in one tree, and the order in which its matches are visited.

class Matches {
	// `found` is what a Searcher gives for `text`.
	constructor(tree, amounts, text, found) {
		Object.assign(this, { tree, amounts, problem: "", refusal: "", isPending: false }, found);
		this.isAsked = Boolean(text.trim());
		this.boxes = this.isMatch ? tree.outermost(this.isMatch) : [];
		this.sums = tree.totalOf(this.boxes);
	}

	// Every box that matches, also within another, the heaviest first.
	get rankedBoxes() {
		return this.madeBoxes ??= this.rank(this.isMatch ? this.tree.every(this.isMatch) : [],
						    box => this.tree.total(box));
	}

	get rankedNames() {
		const { tree, isMatch } = this;

		if (!this.madeNames) {
			const sums = tree.sumBoxesBy(box => isMatch?.[tree.name[box]] ? tree.name[box] : -1);
			this.madeNames = this.rank([...sums.keys()], name => sums.get(name));
		}
		return this.madeNames;
	}

	rank(items, sumsOf) {
		return items.map(item => ({ item, weight: this.amounts.weigh(sumsOf(item)) }))
			.filter(({ weight }) => weight).sort((a, b) => b.weight - a.weight).map(({ item }) => item);
	}

	// The plain graph visits boxes. The others visit names, each merged over all its boxes.
	rankedFor(graph) {
		return graph === "zoom" ? this.rankedBoxes : this.rankedNames;
	}

	// Where `focus` is among those, or -1.
	indexOf(graph, focus) {
		if (!this.isMatch?.[focus.nameIndex] || graph === "leaves")
			return -1;
		if (graph === "zoom")
			return this.rankedBoxes.indexOf(focus.box);
		return focus.level === 1 ? this.rankedNames.indexOf(focus.nameIndex) : -1;
	}

	// The changes of `view` that go to the next (1) or the previous (-1) match, or null.
	step(view, focus, step) {
		const graph = graphOf(view), ranked = this.rankedFor(graph), at = this.indexOf(graph, focus);
		const next = ranked.at((at < 0 ? Math.min(step, 0) : at + step) % ranked.length);

		if (next === undefined)
			return null;
		return graph === "zoom" ? zoomedTo(view, this.tree.pathTo(next)) :
			merged(this.tree.names[next], view.reversed);
	}

	describe(graph, focus) {
		if (!this.isAsked)
			return "";
		if (this.isPending)
			return "Searching…";
		if (!this.boxes.length)
			return this.refusal || `No frame matches${this.problem && ` (as a regex: ${this.problem})`}`;

		const at = this.indexOf(graph, focus);
		const place = at < 0 ? "" :
			`${GROUPED.format(at + 1)} of ${GROUPED.format(this.rankedFor(graph).length)}. `;
		return `${place}Matched ${this.amounts.describe(this.sums)}`;
	}
}

function showSearch(text, matches, graph, focus) {
	// Setting the same text again would move the caret.
	if (byId("search").value !== text)
		byId("search").value = text;
	byId("search").setAttribute("aria-invalid", matches.isAsked && !matches.isPending && !matches.boxes.length);
	byId("matched").ariaBusy = matches.isPending;
	byId("matched").textContent = byId("matched").title = matches.describe(graph, focus);
}

