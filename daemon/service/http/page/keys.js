// The keyboard, and the list of keys that ? shows. The flame graph has its own, once it has the focus.

function clickNext(choice) {
	(choice.querySelector("[aria-pressed=true] + button") ?? choice.firstElementChild)?.click();
}

function keysOf(page) {
	const step = direction => ({ shiftKey }) =>
		page.select(stepped(page.points, page.place.selection, direction, shiftKey));

	return [
		["←  →", "Select the last bar, and then move the selection", { ArrowLeft: step(-1), ArrowRight: step(1) }],
		["Shift ←  →", "Widen the selection", {}],
		["Shift drag", "Compare the selection with that range", {}],
		["a", "Select all", { a: () => page.select(spanOf(page.points)) }],
		["Esc", "Select nothing", { Escape: () => page.brush.isDragging ? page.brush.cancel() : page.select(null) }],
		["+  −", "Zoom to the selection, or out",
		 { "+": () => page.zoomIn(), "=": () => page.zoomIn(), "-": () => page.zoomOut() }],
		["/", "Filter by service, main class or pid", { "/": () => (byId("process").focus(), byId("process").select()) }],
		["e", "Next event", { e: () => clickNext(byId("events")) }],
		["m", "Flame graph, or memory and pauses", { m: () => clickNext(byId("panels")) }],
		["g", "Enlarge the flame graph, or show the timeline again", { g: () => page.toggleEnlarged() }],
		["c", "Compare with yesterday, or stop comparing",
		 { c: () => page.compare(page.place.fields.compare ? null : "yesterday") }],
		["Tab", "Go on to the leak reports, the services and the flame graph", {}],
		["u", "Update now", { u: () => page.update() }],
		["d", "Light or dark", { d: () => page.toggleTheme() }],
		["?", "This list", { "?": () => byId("keys").showModal() }],
	];
}

function bindKeys(page) {
	const keys = keysOf(page), actions = Object.assign({}, ...keys.map(([, , bound]) => bound));

	byId("key-list").append(...keys.flatMap(([title, meaning]) =>
		[element("dt", {}, title), element("dd", {}, meaning)]));
	addEventListener("keydown", event => {
		const isTheBrowsers = event.ctrlKey || event.metaKey || event.altKey || byId("keys").open ||
				      event.target.closest("input, select");

		if (!actions[event.key] || isTheBrowsers)
			return;
		event.preventDefault();
		actions[event.key](event);
	});
}

