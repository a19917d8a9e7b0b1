// The keyboard, and the list of keys that ? shows.

function keysOf(page) {
	const { graph } = page;
	const up = () => graph.isIcicle ? -1 : 1;
	const find = () => {
		byId("search").focus();
		byId("search").select();
	};
	const copyName = () => {
		const { cursor, focus } = graph;
		const name = cursor?.parent && cursor !== focus ? cursor.name : page.scene.chosen;
		if (name)
			copyText("the name", name);
	};

	return [
		["/", "Search", { "/": find }],
		["n  N", "Zoom to the next or the previous match, the heaviest first",
		 { n: () => page.stepToMatch(1), N: () => page.stepToMatch(-1) }],
		["↑  ↓", "Go along the stack",
		 { ArrowUp: () => graph.climb(up()), ArrowDown: () => graph.climb(-up()) }],
		["←  →", "Go along the row",
		 { ArrowLeft: () => graph.sidestep(-1), ArrowRight: () => graph.sidestep(1) }],
		["Enter", "Zoom to the frame", { Enter: () => page.zoom(graph.cursor ?? graph.focus) }],
		["Backspace", "Zoom out by one frame", { Backspace: () => page.zoomOut() }],
		["Esc", "Reset the chosen frame, the zoom, the search, and then the time",
		 { Escape: () => page.reset() }],
		["r", "Reversed: all callers of the chosen frame, or else of the leaves",
		 { r: () => page.reverse() }],
		["m", "Merge all callees of the chosen frame", { m: () => page.merge(false) }],
		["f", "The chosen frame's callers and callees, as lists", { f: () => page.toggle("calls") }],
		["y", "Copy the frame's name", { y: copyName }],
		["Y", "Copy its stack, or the chosen finding",
		 { Y: () => page.finding ? page.report.copy(page.finding) : copyStack(page.cursorStack) }],
		["s", "Save the stacks as a folded file", { s: () => page.save() }],
		["h", "To the heat map and back. There the arrows choose a time, and Shift extends it.",
		 { h: () => page.toggleHeatFocus() }],
		["p  P", "Choose the next or the previous pause",
		 { p: () => page.heat.stepToPause(1), P: () => page.heat.stepToPause(-1) }],
		["x", "Show the chosen time alone, or against the rest", { x: () => page.modes.next() }],
		["i", "Icicle: from the top down", { i: () => page.toggle("icicle") }],
		["t", "The table of frames", { t: () => page.toggle("table") }],
		["w", "Width: bytes or blocks; before, both or after", { w: () => page.widths.next() }],
		["c", "Colour: by kind, verdict or change", { c: () => page.schemes.next() }],
		["d", "Light or dark", { d: () => page.theme.toggle() }],
		["?", "This list", { "?": () => byId("keys").showModal() }],
	];
}

function bindKeys(page) {
	const keys = keysOf(page), actions = Object.assign({}, ...keys.map(([, , bound]) => bound));
	const leaveField = () => page.graph.viewport.focus();
	const inField = {
		// With no match the text needs mending, and the next letters must not act as keys.
		Enter: () => page.stepToMatch(1, leaveField),
		Escape() {
			page.search("");
			leaveField();
		},
	};

	byId("key-list").append(...keys.flatMap(([title, meaning]) =>
		[element("dt", {}, title), element("dd", {}, meaning)]));
	addEventListener("keydown", event => {
		const { key, target } = event;
		const action = (target === byId("search") ? inField : actions)[key];
		const isArrow = key.startsWith("Arrow");
		// Enter presses a button, and the arrows scroll a panel.
		const isTheBrowsers = event.ctrlKey || event.metaKey || event.altKey || event.isComposing ||
				      byId("keys").open || (key === "Enter" && target.closest("button")) ||
				      (isArrow && target.closest("aside"));

		if (!action || isTheBrowsers)
			return;
		event.preventDefault();
		if (isArrow)
			leaveField();
		action();
	});
}

