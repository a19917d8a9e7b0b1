// The buttons and fields. Each shows a part of the place, and changes it.

const PRESETS = { "5m": "5 min", "15m": "15 min", "1h": "1 h", "6h": "6 h", "24h": "24 h", "168h": "7 d" };
const PANELS = { graph: "Flame graph", jvms: "Memory and pauses" };
const COMPARISONS = { "": "Compare with…", before: "With the time just before", yesterday: "With the same time yesterday",
		      week: "With the same time last week", other: "With another range" };

// A row of buttons of which one is down. With fewer than two there is nothing to choose.
function showChoice(node, titles, chosen, onChoose) {
	node.hidden = Object.keys(titles).length < 2;
	if ([...node.children].map(button => button.value).join() !== Object.keys(titles).join())
		replaceButtons(node, Object.entries(titles).map(([value, title]) =>
			element("button", { value, onclick: () => onChoose(value) }, title)));
	for (const button of node.children)
		setPressed(button, button.value === chosen);
}

// What the user is typing stays.
function showField(input, text) {
	if (input !== document.activeElement || !input.dataset.isEdited)
		input.value = text;
}

class Controls {
	constructor(page) {
		this.page = page;
		this.suggest = whenChanged(this.suggest.bind(this));
		this.bindField("process", text => page.filter(this.names?.services.includes(text) ?
			{ service: text, process: null } : { service: null, process: text }));
		for (const name of ["unit", "container"])
			this.bindField(name, text => page.filter({ [name]: text }));
		this.bindField("since", since => page.view(since, page.place.live ? null : page.place.fields.until));
		this.bindField("until", until => page.view(page.place.fields.since, until === "now" ? null : until));
		byId("compare").append(...Object.entries(COMPARISONS).map(([value, title]) => element("option", { value }, title)));
		byId("compare").onchange = ({ target }) => page.compare(target.value);
		byId("absolute").onclick = () => page.go({ absolute: page.sources.selection.isAbsolute ? "0" : "1" });
		byId("no_idle").onclick = () => page.go({ no_idle: page.place.fields.no_idle ? null : "1" });
		byId("enlarge").onclick = () => page.toggleEnlarged();
		byId("zoom-in").onclick = () => page.zoomIn();
		byId("zoom-out").onclick = () => page.zoomOut();
		byId("dark").onclick = () => page.toggleTheme();
		byId("help").onclick = () => byId("keys").showModal();
	}

	// A suggestion that is picked, and a field that is cleared, need no Enter.
	bindField(name, onCommit) {
		const input = byId(name);

		input.onchange = () => {
			if (!input.dataset.isEdited)
				return;
			delete input.dataset.isEdited;
			onCommit(input.value.trim());
		};
		input.oninput = ({ inputType }) => {
			input.dataset.isEdited = true;
			if (input.type === "search" && (!input.value || !inputType || inputType === "insertReplacementText"))
				input.onchange();
		};
	}

	// `timeline` may be null.
	show(place, timeline, theme) {
		const { page } = this, { fields, selection } = place;
		const events = new Set([...timeline?.events ?? [], place.event]);

		showChoice(byId("presets"), PRESETS, place.live, since => page.view(since, null));
		showChoice(byId("events"), Object.fromEntries(Object.entries(EVENTS).filter(([name]) => events.has(name))
			.map(([name, { button }]) => [name, button])), place.event, event => page.switchEvent(event));
		showChoice(byId("panels"), PANELS, place.panel, panel => page.showPanel(panel));
		this.showRange(place, timeline);
		showField(byId("process"), fields.process ?? fields.service ?? "");
		// The one field takes these too, so they show only for a link that has them.
		for (const name of ["unit", "container"]) {
			showField(byId(name), fields[name] ?? "");
			byId(name).hidden = !fields[name];
		}
		byId("compare").value = fields.compare?.includes("/") ? "other" : fields.compare ?? "";
		byId("compare").disabled = !selection || place.isReport;
		byId("absolute").hidden = !fields.compare || byId("compare").disabled;
		byId("no_idle").hidden = !["wall", "offcpu"].includes(place.event) || byId("compare").disabled;
		setPressed(byId("no_idle"), "no_idle" in fields);
		byId("enlarge").hidden = place.panel !== "graph";
		setPressed(byId("enlarge"), place.isEnlarged);
		byId("zoom-in").disabled = !selection;
		setPressed(byId("dark"), theme === "dark");
	}

	// An end that the daemon has not read yet, or can't, stays as it was typed.
	showRange({ fields, live }, timeline) {
		const zone = new Zone(timeline?.zones);
		const shown = (text = "") => /^\d{4}-.*Z$/.test(text) && Date.parse(text) ? zone.stamp(Date.parse(text)) : text;

		showField(byId("since"), shown(fields.since ?? live ?? ""));
		showField(byId("until"), live ? "now" : shown(fields.until));
		byId("zone").textContent = zone.at(timeline?.until_ms).name;
	}

	// `names` is that of /timeline. A name that is of several kinds is listed as the first.
	suggest(names) {
		const kinds = { services: "service", jvms: "JVM", processes: "process", units: "unit", containers: "container" };
		const options = new Map();

		this.names = names;
		for (const kind in names && kinds)
			for (const value of names[kind].filter(value => !options.has(value)))
				options.set(value, element("option", { value, label: `${value} – ${kinds[kind]}` }));
		replaceText(byId("suggestions"), ...options.values());
	}
}

