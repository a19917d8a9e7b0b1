// The search field and the buttons, and the panels that they show.

const PANELS = { table: "frames", calls: "frame", waits: "long-waits", heat: "time" };

function bindButtons(page) {
	const actions = {
		reset: () => page.resetZoom(),
		reversed: () => page.reverse(),
		save: () => page.save(),
		help: () => byId("keys").showModal(),
		"copy-name": () => copyText("the name", page.scene.chosen),
		"copy-stack": () => copyStack(page.chosenStack),
		"merge-callers": () => page.merge(true),
		"merge-callees": () => page.merge(false),
	};

	for (const id in actions)
		byId(id).onclick = actions[id];
	for (const field of [...Object.keys(PANELS), "icicle", "details"])
		byId(field).onclick = () => page.toggle(field);
	byId("search").oninput = event => page.search(event.target.value);
}

function copyStack(names) {
	if (names.length)
		copyText(`a stack of ${counted(names.length, "frame")}`, names.join("\n"));
}

function showButtons(view, { profile, part, data, graph, chosen }, panels) {
	for (const [field, id] of Object.entries(PANELS)) {
		setPressed(byId(field), panels[field]);
		byId(id).hidden = !panels[field];
	}
	for (const field of ["reversed", "icicle", "details"])
		setPressed(byId(field), view[field]);
	setPressed(byId("merge-callers"), graph === "callers" && view.callers[0] === chosen);
	setPressed(byId("merge-callees"), graph === "callees" && view.callees[0] === chosen);
	byId("reset").disabled = !view[graph].length;
	byId("calls").disabled = !chosen;
	byId("waits").hidden = !hasWaits(data.waits);
	byId("heat").hidden = !profile.moments;
	byId("heat").disabled = Boolean(part);
	byId("leaks").hidden = !panels.leaks;
	byId("side").hidden = !(panels.table || panels.calls || panels.waits || panels.leaks);
}

