// The first answer: the application's methods that cost the most, and the rows where they are drawn.

// As html_data.c numbers the owners of names.
const OWNER = { notJava: 0, jdk: 1, library: 2, application: 3 };
const HOT_NAMES = 8;
// With less than this share, the code of an owner is a stray, and the next owner's counts too.
const MIN_OWNED_SHARE = 0.001;
// The graph opens at frames that are at least as wide as the first of these shares that any is.
const OPENING_SHARES = [0.05, 0.01];
const ROWS_PAST_HOT = 3;

class HotFrames {
	// A stack counts for its innermost frame of the application. Where there is no application, as
	// in a bare server, libraries count, then the JDK, and then any frame.
	constructor(tree, amounts) {
		const size = sums => amounts.isDiff ? Math.abs(amounts.change(sums)) : amounts.weigh(sums);
		const least = MIN_OWNED_SHARE * amounts.weigh(amounts.whole);
		const isEnough = byName =>
			[...byName.values()].reduce((sum, sums) => sum + amounts.weigh(sums), 0) > least;
		let byName = new Map();

		Object.assign(this, { tree, amounts });
		for (this.owner of Object.values(OWNER).reverse()) {
			if (tree.owners.includes(this.owner) && isEnough(byName = this.sumByInnermost()))
				break;
		}
		this.ranked = [...byName].filter(([, sums]) => size(sums))
			.sort(([, a], [, b]) => size(b) - size(a)).slice(0, HOT_NAMES);
	}

	// The innermost box of `stack` whose owner is at least `owner`, or ROOT.
	innermost(stack, owner) {
		const { name, parent, owners, leaf } = this.tree;
		let box = leaf[stack];

		while (box !== ROOT && owners[name[box]] < owner)
			box = parent[box];
		return box;
	}

	sumByInnermost() {
		const { tree } = this, byName = new Map();

		for (let stack = 0; stack < tree.leaf.length; stack++) {
			const box = this.innermost(stack, this.owner), name = tree.name[box];
			if (box !== ROOT)
				byName.set(name, tree.addStacks(byName.get(name) ?? {}, stack, stack + 1));
		}
		return byName;
	}

	// The JIT compiler's and the collector's stacks are low, so the graph may open past their ends.
	sumWithoutJava() {
		const { tree } = this, sums = tree.totalOf([]);

		for (let stack = 0; stack < tree.leaf.length; stack++) {
			if (this.innermost(stack, OWNER.jdk) === ROOT)
				tree.addStacks(sums, stack, stack + 1);
		}
		return sums;
	}

	// Calls onPick(name) for a click on a frame, and onRest() for one on what has no Java frame.
	show({ onPick, onRest }) {
		const { tree, amounts } = this, isJava = this.owner !== OWNER.notJava;
		const meaning = isJava ? "With what it calls, up to the next such method" : "Self";
		const figure = sums =>
			amounts.isDiff ? amounts.briefChange(amounts.change(sums)) : amounts.share(sums);
		const buttonFor = (label, sums, title, action) => element(
			"button",
			{ title: `${title}: ${amounts.describe(sums)}`, onclick: onSingleClick(action) },
			element("span", {}, label), element("b", {}, figure(sums)));
		const rest = isJava && this.sumWithoutJava();

		byId("hot-title").textContent = amounts.isDiff ? "Most changed" : "Hottest";
		byId("hot-names").replaceChildren(...this.ranked.map(([index, sums]) => {
			const name = tree.names[index];
			return buttonFor(withoutPackage(name), sums, `${name}\n${meaning}`, () => onPick(name));
		}));
		byId("hot-rest").replaceChildren(rest && amounts.weigh(rest) ?
			buttonFor("Not Java", rest, "Stacks with no Java frame, such as the JIT's", onRest) : "");
	}

	// Where to scroll `rows` to, of which `fitting` can be seen, for most of the hot frames.
	openingRow(rows, fitting) {
		const widths = this.owner !== OWNER.notJava && rows.length &&
			OPENING_SHARES.map(share => this.topWidths(rows, share)).find(all => all.some(Boolean));

		if (!widths)
			return 0;

		const span = Math.max(fitting - ROWS_PAST_HOT, 1);
		let most = 0, first = 0, last = 0;

		for (let row = 1 - span, seen = 0; row < rows.length; row++) {
			seen += widths[row + span - 1] ?? 0;
			if (seen > most)
				[most, first] = [seen, row];
			if (seen === most && most)
				last = row;
			seen -= widths[row] ?? 0;
		}
		return Math.max(Math.round((first + last) / 2), 0);
	}

	// For each row, the pixels in which it has the innermost hot frame of at least that `share`.
	topWidths(rows, share) {
		const widths = rows.map(() => 0), hotLevels = new Map(), least = share * rows[0][0].right;
		const cells = rows.flatMap(row => row.filter(({ left, right }) => right - left >= least));

		for (const { node, left, right } of cells) {
			const isHot = this.tree.owners[node.nameIndex] >= this.owner;
			const below = hotLevels.get(node.parent);

			hotLevels.set(node, isHot ? node.level : below);
			if (!isHot)
				continue;
			widths[node.level] += right - left;
			if (below !== undefined)
				widths[below] -= right - left;
		}
		return widths;
	}
}

