// What is said beside the mouse.

function showTooltip(node, amounts, pointer) {
	const tooltip = byId("tooltip");
	tooltip.hidden = !node;
	if (!node)
		return;

	const line = (...children) => element("div", {}, ...children);
	const verdicts = amounts.describeVerdicts(node.sums);
	tooltip.replaceChildren(element("strong", {}, node.name),
				line(`${node.meaning}: ${amounts.describe(node.sums)}`));
	if (node.parent && node.self)
		tooltip.append(line(`Self: ${amounts.describe(node.self)}`));
	if (verdicts)
		tooltip.append(line(`Verdict: ${verdicts}`));
	if (node.parent)
		tooltip.append(line(swatch(node.kind), KIND_TITLES[node.kind]));
	placeTooltip(pointer);
}

function placeTooltip(pointer) {
	const tooltip = byId("tooltip");
	tooltip.hidden = false;

	const left = Math.min(pointer.clientX + 12, innerWidth - tooltip.offsetWidth - 8);
	const above = pointer.clientY - tooltip.offsetHeight - 12;
	tooltip.style.left = `${Math.max(left, 0)}px`;
	tooltip.style.top = `${above >= 0 ? above : pointer.clientY + 20}px`;
}

