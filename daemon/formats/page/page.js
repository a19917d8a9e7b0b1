// Ties the parts together. Whatever the reader does changes the view, and draw() shows the view.

class Page {
	address = new Address(VIEW_FIELDS, () => this.draw());
	theme = new Theme(this.address);
	searcher = new Searcher(() => this.draw());
	stager = new Stager(this.searcher);
	events = findEvents();

	graph = new FlameGraph({
		onZoom: node => this.zoom(node),
		onScroll: row => this.change({ [rowFieldOf(this.view)]: row }, false),
		onMove: () => showStatus(this.view, this.graph, this.scene.missing),
	});
	table = new FrameTable({ onPick: name => this.pick(name), onSort: order => this.change(order) });
	calls = new CallsPanel(name => name !== this.scene.chosen && this.pick(name));
	report = new LeakReport((number, names) => this.pickFinding(number, names));
	heat = new HeatMap((part, isStep) => this.chooseTime(part, isStep));

	tabs = new Choice(byId("events"), () => this.change({ event: this.tabs.value, finding: null }));
	widths = new Choice(byId("weights"), () => this.change({ width: this.widths.value }));
	schemes = new Choice(byId("schemes"), () => this.change({ colour: this.schemes.value }));
	modes = new Choice(byId("heat-modes"), () => this.change({ against: this.modes.value === "against" }));

	constructor() {
		this.tabs.offer(Object.fromEntries([...this.events].map(([name, { title }]) => [name, title])));
		this.modes.offer({ alone: "Alone", against: "Against the rest" });
		bindButtons(this);
		bindKeys(this);
		addEventListener("resize", () => this.draw());
		this.draw();
	}

	// Draws other data in the same view. The arguments are as for a Profile.
	show(data, stacks, pieces) {
		const profile = new Profile(data, stacks, pieces);

		this.events.get(this.tabs.value).load = () => profile;
		this.draw();
	}

	get view() {
		return this.address.view;
	}

	change(changes, isStep) {
		this.address.change(changes, isStep);
	}

	draw() {
		const { view, events } = this;

		this.theme.show();
		this.tabs.mark(events.has(view.event) ? view.event : this.tabs.values[0]);

		const profile = events.get(this.tabs.value).load();
		const scene = this.scene = this.stager.stage(profile, view, this.theme.isDark);
		const { data, tree, amounts, palette, matches, focus, marked, hot } = scene;

		this.showProfile(profile);
		this.showAmounts(data, tree, amounts, hot);
		this.showPalette(palette, tree);
		this.finding = data.leaks ? this.report.chosenIn(view) : null;
		this.panels = panelsOf(view, scene, this.finding);
		showButtons(view, scene, this.panels);
		showSearch(view.search, matches, scene.graph, focus);
		this.showPanels();
		this.graph.show({
			focus, amounts, palette,
			marked: scene.graph === "zoom" ? marked : -1,
			isMatch: matches.isMatch,
			isIcicle: view.icicle,
			row: view[rowFieldOf(view)],
			openingRow: (rows, fitting) => scene.graph !== "zoom" ? 0 :
				hot ? hot.openingRow(rows, fitting) : this.report.openingRow(fitting),
		});
		showStatus(view, this.graph, scene.missing);
	}

	showProfile = remembered(({ data, moments }) => {
		showHeading(data);
		showWaits(data.waits);
		this.heat.show(moments, data.measures);
	});

	showAmounts = remembered((data, tree, amounts, hot) => {
		this.widths.offer(amounts.widths);
		this.widths.mark(amounts.width);
		byId("empty").hidden = amounts.weigh(amounts.whole) > 0;
		byId("empty").textContent = !tree.leaf.length ? data.ifEmpty :
			data.isOfPart ? "Nothing was recorded in this part." : "Nothing has any weight here.";
		byId("hot").hidden = !hot?.ranked.length;
		hot?.show({ onPick: name => this.pick(name), onRest: () => this.goToRoot() });
		if (data.leaks)
			this.report.show(data.leaks, tree, amounts);
	});

	showPalette = remembered((palette, tree) => {
		this.schemes.offer(palette.schemes);
		this.schemes.mark(palette.scheme);
		byId("legend").replaceChildren(...palette.legend(tree));
	});

	showPanels() {
		const { view, panels } = this;
		const { profile, part, tree, amounts, palette, matches, focus, chosen } = this.scene;

		if (panels.table) {
			this.showTable(tree, amounts);
			this.listTable(matches, view.sort, view.ascending);
			this.table.mark(chosen);
		}
		if (panels.calls)
			this.showCalls(tree, amounts, chosen);
		if (panels.leaks)
			this.followZoom(this.finding, focus, amounts);
		if (profile.moments) {
			this.weighHeat(matches, focus, palette);
			this.heat.choose(part);
			this.modes.mark(view.against ? "against" : "alone");
		}
	}

	showTable = remembered((tree, amounts) => this.table.show(tree, amounts));
	listTable = remembered(({ isMatch }, sort, isAscending) => this.table.list(isMatch, sort, isAscending));
	showCalls = remembered((tree, amounts, name) => this.calls.show(tree, amounts, name));
	followZoom = remembered((finding, focus) => this.report.follow(finding, focus));

	// The heat map shows when the zoom and the matches had their weight.
	weighHeat = remembered(({ tree, amounts, isMatch, boxes }, focus) => {
		const matching = isMatch && tree.stacksThrough(boxes);
		const zoomed = focus.parent && focus.markStacks();
		const isCounted = matching && zoomed ?
			matching.map((flag, i) => flag & zoomed[i]) : matching ?? zoomed;

		this.heat.weigh(amounts.column, isCounted,
				[matching && "matches", zoomed && "the zoom"].filter(Boolean).join(" in "));
	});

	// The rest is what the reader can do.

	zoom(node) {
		const { offset } = this.graph, { graph } = this.scene;

		this.change(zoomedTo(this.view, node.names));
		if (this.scene.graph === graph)
			this.graph.stayNear(offset);
	}

	zoomOut() {
		this.zoom(this.scene.focus.parent ?? this.scene.root);
	}

	resetZoom() {
		this.change(zoomedTo(this.view, []));
	}

	goToRoot() {
		this.change({ ...zoomedPlainly([]), row: 0 });
	}

	// Undoes one thing at a time.
	reset() {
		const { view } = this;

		if (view.frame)
			this.change({ frame: "" });
		else if (view[graphOf(view)].length || this.finding)
			this.resetZoom();
		else if (view.search)
			this.change({ search: "" });
		else
			this.chooseTime(null, true);
	}

	// All the typing of one search is one step.
	search(text) {
		this.change({ search: text }, !text || !this.view.search);
	}

	// Calls onStep() if there is a match.
	stepToMatch(step, onStep) {
		this.searcher.whenSettled(() => {
			const changes = this.scene.matches.step(this.view, this.scene.focus, step);

			if (!changes)
				return;
			this.change(changes);
			onStep?.();
		});
	}

	// A panel that opens changes the graph's size, and with it the row that it would open at.
	get keptRow() {
		return { [rowFieldOf(this.view)]: this.graph.rowsScrolled };
	}

	pick(name) {
		this.change({ ...this.keptRow, ...picked(this.view, name), finding: null });
	}

	pickFinding(number, names) {
		const isChosen = this.finding && number === this.view.finding;
		this.change(isChosen ? zoomedPlainly([]) : { ...zoomedPlainly(names), finding: number });
	}

	merge(isReversed) {
		if (this.scene.chosen)
			this.change(merged(this.scene.chosen, isReversed));
	}

	reverse() {
		this.change({ ...this.view.reversed && this.keptRow, ...turned(this.view, this.scene.chosen) });
	}

	toggle(field) {
		this.change({ ...this.keptRow, [field]: !(this.panels[field] ?? this.view[field]) });
	}

	chooseTime(part, isStep) {
		this.change(part ? this.scene.profile.moments.timesOf(part) : { from: null, to: null }, isStep);
	}

	toggleHeatFocus() {
		const { canvas, moments } = this.heat;

		if (moments && !this.panels.heat)
			this.toggle("heat");
		(moments && document.activeElement !== canvas ? canvas : this.graph.viewport).focus();
	}

	// The chosen frame's, the innermost first. One that was chosen by name gives its heaviest.
	get chosenStack() {
		const { tree, focus, marked, chosen } = this.scene;
		const boxes = marked < 0 ? [] : tree.every(tree.only(chosen));

		return boxes.length ? tree.pathTo(tree.heaviestOf(boxes)).reverse() : focus.stack;
	}

	// The keys copy the frame that the arrows have gone to.
	get cursorStack() {
		const { cursor, focus } = this.graph;
		return cursor && cursor !== focus ? cursor.stack : this.chosenStack;
	}

	save() {
		const { profile, part, data, tree, amounts } = this.scene;
		saveFolded(data, tree, amounts, part ? profile.moments.describeOffsets(part) : "");
	}
}

