// Ties the parts together.

// Commands and flags are between backticks.
function sentence(text) {
	return text.split(/`([^`]*)`/).map((part, i) => i % 2 ? element("code", {}, part) : part);
}

// A fact whose text is empty is left out.
function factsOf(report) {
	const { cgroup, direct_buffers: buffers } = report;
	const ifAny = bytes => bytes && briefBytes(bytes);

	return [
		["Resident", briefBytes(report.resident_bytes)],
		["JVM", report.jvm_version && `HotSpot ${report.jvm_version}`],
		["Threads", GROUPED.format(report.threads)],
		["Direct buffers", buffers?.count && `${briefBytes(buffers.bytes)} in ${GROUPED.format(buffers.count)}`],
		["Transparent huge pages", ifAny(report.huge_page_bytes)],
		["Swap", ifAny(report.swapped_bytes)],
		["Cgroup", cgroup && `${briefBytes(cgroup.used_bytes)} with page cache`],
		["Limit", cgroup?.limit_bytes && `${briefBytes(cgroup.limit_bytes)}, ` +
			  `${(100 * cgroup.limit_used_bytes / cgroup.limit_bytes).toFixed()}% used`],
		["Partial", report.partial && "The census was cut short, so the figures lack what it had not read."],
	].filter(([, text]) => text);
}

function showWords(report, findings) {
	const title = `Memory of ${report.name}, pid ${report.pid}`;

	document.title = `${title} – mixstack`;
	byId("title").textContent = title;
	byId("facts").append(...factsOf(report).map(([label, text]) =>
		element("div", { className: label === "Partial" ? "warning" : "" },
			element("dt", {}, label), element("dd", {}, text))));
	byId("causes").append(...findings.map(({ evidence, nextStep }) => element(
		"li", {}, element("p", {}, ...sentence(evidence)),
		element("p", {}, element("b", {}, "Next: "), ...sentence(nextStep), " ", element(
			"button", { onclick: () => copyText("the finding", `${title}\n${evidence}\nNext: ${nextStep}`) },
			"Copy")))));
	byId("notes").append(...report.notes.map(note => element("li", {}, ...sentence(note))));
}

function bindKeys(graph, theme) {
	const anywhere = {
		Backspace: () => graph.zoom(graph.zoomed.parent ?? graph.root),
		Escape: () => graph.zoom(graph.root),
		d: () => theme.toggle(),
	};
	// Outside the graph, these scroll the page.
	const inGraph = {
		...anywhere,
		ArrowUp: () => graph.moveTo(graph.cursor.parent),
		ArrowDown: () => graph.descend(),
		ArrowLeft: () => graph.sidestep(-1),
		ArrowRight: () => graph.sidestep(1),
	};

	addEventListener("keydown", event => {
		const action = (graph.node.contains(event.target) ? inGraph : anywhere)[event.key];
		if (!action || event.ctrlKey || event.metaKey || event.altKey)
			return;
		event.preventDefault();
		action();
	});
}

// The argument is as memory_page.c writes it.
function showCensus({ report, partLabels, findings }) {
	const theme = new Theme(new Address({ theme: FIELD.text }, () => theme.show()));
	const graph = new Icicle(treeOf(report, partLabels));

	showWords(report, findings);
	showTables(report, partLabels);
	bindKeys(graph, theme);
	byId("reset").onclick = () => graph.zoom(graph.root);
	theme.show();
}
