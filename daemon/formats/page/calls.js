// The chosen frame, with its callers and callees. They are merged over all its boxes, and ranked by
// the total of the stacks that have that call. In a recursion they may add up to more than the frame.

const LISTED_CALLS = 100;

class CallsPanel {
	// Calls onPick(name) for a caller or callee that is clicked.
	constructor(onPick) {
		this.onPick = onPick;
	}

	show(tree, amounts, frame) {
		const { name, parent } = tree, index = tree.names.indexOf(frame), isFrame = tree.only(frame);
		const total = tree.totalOf(tree.outermost(isFrame)), self = tree.selfOf(tree.every(isFrame));
		const callerOf = box => parent[box] === ROOT ? -1 : name[parent[box]];

		Object.assign(this, { tree, amounts, total });
		byId("frame-name").textContent = frame;
		byId("frame-total").textContent = `Total: ${amounts.describe(total)}`;
		byId("frame-self").textContent = `Self: ${amounts.describe(self)}`;
		this.list(byId("callers"), tree.sumBoxesBy(box => name[box] === index ? callerOf(box) : -1));
		this.list(byId("callees"), tree.sumBoxesBy(box => callerOf(box) === index ? name[box] : -1));
	}

	list(body, sumsByName) {
		const { tree, amounts, total } = this, { column } = amounts;
		const calls = [...sumsByName].filter(([, sums]) => amounts.weigh(sums))
			.sort(([, a], [, b]) => amounts.weigh(b) - amounts.weigh(a));
		const rest = calls.length - LISTED_CALLS;
		const remark = text => element("tr", {}, element("td", { colSpan: 3, className: "rest" }, text));

		body.replaceChildren(...calls.slice(0, LISTED_CALLS).map(([name, sums]) => element(
			"tr", {}, weightCell(amounts, sums[column], total[column]),
			amounts.isDiff ? changeCell(amounts, sums) : "",
			nameCell(tree, name, amounts.novelty(sums), this.onPick))));
		if (rest > 0 || !calls.length)
			body.append(remark(calls.length ? `The graph has ${GROUPED.format(rest)} more.` : "None"));
		body.closest(".scrolls").scrollTop = 0;
	}
}

