// Works out what a view shows of a profile. Each stage is done again only if what it needs has changed.

// A narrower window needs all its width for the graph, and a lower one its height.
const TABLE_FITS_PX = 1400;
const SIDE_FITS_PX = 800;
const HEAT_FITS_PX = 560;

// `make`, but it gives its last result for as long as its arguments are the same. It may be given
// more than it takes, for what it depends on in other ways.
function remembered(make) {
	let last, result;
	return (...now) => {
		if (!last || now.some((argument, i) => argument !== last[i]))
			[last, result] = [now, make(...now)];
		return result;
	};
}

class Stager {
	cut = remembered((profile, first, end, isCompared) =>
		first === undefined ? profile : profile.during(first, end, isCompared));
	weigh = remembered((data, tree, width) => new Amounts(data, tree.total(ROOT), width));
	colour = remembered((scheme, amounts) => new Palette(scheme, amounts));
	match = remembered((tree, amounts, text, found) => new Matches(tree, amounts, text, found));
	findHot = remembered((tree, amounts) => new HotFrames(tree, amounts));
	plant = remembered(makeRoot);

	constructor(searcher) {
		this.searcher = searcher;
	}

	stage(profile, view, isDark) {
		const part = view.from === null ? null : profile.moments?.partBetween(view.from, view.to) ?? null;
		const { data, tree } = this.cut(profile, part?.first, part?.end, view.against);
		const amounts = this.weigh(data, tree, view.width), graph = graphOf(view), names = view[graph];
		const root = this.plant(tree, graph, isMerged(graph) ? names[0] : null);
		const focus = root.descend(names, sums => amounts.weigh(sums));
		const marked = tree.names.indexOf(view.frame);

		return {
			profile, part, data, tree, amounts, graph, root, focus, marked,
			missing: names[focus.level],
			chosen: marked >= 0 ? view.frame : focus.parent ? focus.name : "",
			palette: this.colour(view.colour, amounts, isDark),
			matches: this.match(tree, amounts, view.search, this.searcher.find(tree.names, view.search)),
			hot: data.leaks ? null : this.findHot(tree, amounts),
		};
	}
}

// Which of the parts around the graph are shown. The view's choice outranks the default.
function panelsOf(view, { profile, part, data, tree, chosen }, finding) {
	const isWide = innerWidth > SIDE_FITS_PX;
	const calls = Boolean(chosen) && (view.calls ?? !finding);
	const waits = hasWaits(data.waits) && (view.waits ?? (isWide && !calls));
	const table = view.table ?? (!data.leaks && tree.leaf.length > 0 && innerWidth >= TABLE_FITS_PX);
	const hasRoom = innerHeight >= HEAT_FITS_PX && (isWide || !(calls || waits || table));
	// Only the heat map says that the graph is of a part.
	const heat = Boolean(profile.moments) && (Boolean(part) || (view.heat ?? hasRoom));

	return { table, calls, waits, heat, leaks: Boolean(data.leaks) && !table };
}

