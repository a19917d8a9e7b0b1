// The title, the facts about the recording, and the line at the bottom.

// A small window shows these and the warnings, and the rest on request.
const MAIN_FACTS = ["Started", "Duration", "Total", "Still live", "Resident", "Throttled",
		    "Left out", "Filtered out", "Whole stacks", "Lost"];

function showHeading({ title, facts }) {
	const classOf = ({ label, isWarning }) => isWarning ? "warning" :
		label === "Before" || label === "After" ? "side" : MAIN_FACTS.includes(label) ? "" : "detail";

	document.title = `${title} – mixstack`;
	byId("title").textContent = byId("title").title = title;
	byId("facts").replaceChildren(...facts.map(fact =>
		element("div", { className: classOf(fact), title: fact.text },
			element("dt", {}, fact.label), element("dd", {}, fact.text))));
}

// `missing` is the first frame of the view's zoom that this profile lacks, if any.
function showStatus(view, { cursor, amounts }, missing) {
	const graph = graphOf(view), status = byId("status"), [of] = view[graph];
	const side = view.reversed === view.icicle ? "below" : "above";
	const verdicts = cursor && amounts.describeVerdicts(cursor.sums);

	status.replaceChildren(missing === undefined ? "" :
		element("span", { className: "warning" }, `The zoom stops short: ${missing} is not here. `));
	if (cursor) {
		status.append(isMerged(graph) ? `All ${graph} of ${withoutPackage(of)}. ` : "",
			      element("strong", {}, cursor.name), `: ${amounts.describe(cursor.sums)}`,
			      verdicts && `; ${verdicts}`);
	} else {
		status.append(graph === "leaves" ? "The first row has each frame's self value. " : "",
			      `A frame's caller is ${side} it. `,
			      "Click a frame to zoom in, or press ? for the keys.");
	}
}

