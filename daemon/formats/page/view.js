// The view: all that a reader can choose, and so all that is in the URL. Frames go by their names,
// so that a view also holds for another time range or event.

const VIEW_FIELDS = {
	event: FIELD.text,
	// Unix seconds, and whether that time is compared with the rest.
	from: FIELD.number,
	to: FIELD.number,
	against: FIELD.flag,
	search: FIELD.text,

	// Each of the four graphs keeps its own zoom, so that a look at another loses nothing.
	// `callees` and `callers` begin with the frame that they are of.
	zoom: FIELD.names,
	callees: FIELD.names,
	leaves: FIELD.names,
	callers: FIELD.names,
	reversed: FIELD.flag,
	// How many rows the graph is scrolled away from its root.
	row: FIELD.number,
	reversedRow: FIELD.number,

	// The chosen frame, if it is not the one that is zoomed to; the chosen finding, from 1.
	frame: FIELD.text,
	finding: FIELD.number,

	table: FIELD.option,
	sort: FIELD.text,
	ascending: FIELD.flag,
	calls: FIELD.option,
	waits: FIELD.option,
	heat: FIELD.option,
	details: FIELD.flag,

	icicle: FIELD.flag,
	width: FIELD.text,
	colour: FIELD.text,
	theme: FIELD.text,
};

// The graph that is shown, by the name of the field that has its zoom.
function graphOf(view) {
	if (view.reversed)
		return view.callers.length ? "callers" : "leaves";
	return view.callees.length ? "callees" : "zoom";
}

const isMerged = graph => graph === "callers" || graph === "callees";
const rowFieldOf = view => view.reversed ? "reversedRow" : "row";

// The rest give the changes for a step. A new choice of frame ends the place in the reversed graph.
const NO_REVERSED_PLACE = { callers: [], leaves: [], reversedRow: null };

// A merged graph that is zoomed out to its root is left.
function zoomedTo(view, names) {
	return { ...!view.reversed && NO_REVERSED_PLACE, [graphOf(view)]: names, [rowFieldOf(view)]: null,
		 frame: "", finding: null };
}

// The same in the plain graph, whichever is shown.
function zoomedPlainly(names) {
	return { ...zoomedTo({ callees: [] }, names), callees: [], reversed: false };
}

function merged(name, reversed) {
	const place = reversed ? { callers: [name] } : { callees: [name], row: null };
	return { ...NO_REVERSED_PLACE, ...place, reversed, frame: "" };
}

// The plain graph keeps its zoom, and marks the frame. Any other becomes that of the frame.
function picked(view, name) {
	if (graphOf(view) !== "zoom")
		return { ...merged(name, view.reversed), calls: null };
	return { ...NO_REVERSED_PLACE, frame: name === view.frame ? "" : name, calls: null };
}

// To the callers of the `chosen` frame, unless the reversed graph has a place to go back to.
function turned(view, chosen) {
	if (view.reversed || view.reversedRow !== null || !chosen)
		return { reversed: !view.reversed };
	return { reversed: true, callers: [chosen] };
}

