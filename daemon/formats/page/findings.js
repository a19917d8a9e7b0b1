// The leak report: the stacks in the order of interest, each with its verdict, site and cure.

function remarksOn(finding) {
	const { verdict, range, keptShare, stackCount, mapped, resident, unproven, native, through } = finding;
	const [low, high] = range.map(briefBytes);
	return [
		verdict === "growing" && `Between ${low}/s and ${high}/s.`,
		verdict !== "growing" && range[1] >= 1 && `It could be growing by up to ${high}/s.`,
		finding.peak && `${capitalized(finding.peak.text)}.`,
		native && `It is ${native}.`,
		...through.map(place => `Through ${place}.`),
		stackCount > 1 && `${counted(stackCount, "stack")}; a click shows the heaviest.`,
		keptShare !== null && `${Math.round(100 * keptShare)}% of its bytes were still live when tracing paused.`,
		mapped && `${briefBytes(mapped)} reserved, ${briefBytes(resident)} resident.`,
		unproven && `${briefBytes(unproven)} may have been freed during a pause.`,
		...finding.remarks,
		finding.advice,
	].filter(Boolean);
}

// scrollIntoView() would also scroll a page that has this one in a frame.
function revealIn(pane, node) {
	const outer = pane.getBoundingClientRect(), inner = node.getBoundingClientRect();
	if (inner.bottom < outer.top || inner.top > outer.bottom)
		pane.scrollTop += inner.top - outer.top - inner.height;
}

class LeakReport {
	// Calls onPick(number, names) for a click. Findings count from 1; `names` lead to its box.
	constructor(onPick) {
		this.onPick = onPick;
		this.chart = new MemoryChart();
	}

	show(leaks, tree, amounts) {
		const { findings, unlisted } = leaks;

		Object.assign(this, { leaks, tree, amounts });
		byId("conclusion").textContent = leaks.conclusion;
		byId("findings").replaceChildren(...findings.map((finding, i) => this.itemFor(finding, i + 1)));
		byId("findings-rest").textContent =
			unlisted ? `The graph has ${counted(unlisted, "more stack")}, with their verdicts.` : "";
	}

	// The graph has no box for a stack that holds nothing now.
	pathOf({ stack }) {
		return stack === null ? [] : this.tree.pathTo(this.tree.leaf[stack]);
	}

	// The innermost frame first.
	stackOf(finding) {
		return finding.peak?.names.map(name => this.tree.names[name]) ?? this.pathOf(finding).reverse();
	}

	// With no site, the allocator's caller says the most.
	siteOf(finding) {
		return finding.site || this.stackOf(finding).slice(0, 2).at(-1);
	}

	itemFor(finding, number) {
		const { verdict, rate, stack } = finding, style = `background: var(--${verdict})`;
		const frames = stack === null ? [this.stackOf(finding).join("\n")] : [];
		const onclick = onSingleClick(() => this.onPick(number, this.pathOf(finding)));

		return element("li", {}, element(
			"button", { className: "finding", onclick },
			element("span", {},
				element("span", { className: `verdict ${verdict}`, style },
					describeVerdict(verdict, rate)),
				this.amounts.describe(finding)),
			element("strong", {}, this.siteOf(finding)),
			...remarksOn(finding).map(remark => element("small", {}, remark)),
			...frames.map(text => element("small", { className: "frames" }, text))),
		element("button", { className: "copy", onclick: () => this.copy(finding) }, "Copy"));
	}

	copy(finding) {
		copyText("the finding", [
			byId("title").textContent,
			`${describeVerdict(finding.verdict, finding.rate)}: ${this.amounts.describe(finding)}`,
			this.siteOf(finding), ...remarksOn(finding), "", ...this.stackOf(finding),
		].join("\n"));
	}

	// The number may be from an earlier state of the report, so it counts only if the zoom agrees.
	chosenIn(view) {
		const finding = this.leaks.findings[view.finding - 1];
		return finding && this.pathOf(finding).join(";") === view.zoom.join(";") ? finding : null;
	}

	// The chart has the `chosen` finding, or else all that have a stack through `focus`.
	follow(chosen, focus) {
		const { findings } = this.leaks, isZoomed = !chosen && focus.parent && focus.markStacks();
		const drawn = findings.filter(finding =>
			isZoomed ? finding.stacks.some(stack => isZoomed[stack]) : finding === chosen);
		const buttons = byId("findings").querySelectorAll(".finding");

		buttons.forEach((button, i) => setPressed(button, findings[i] === chosen));
		this.chart.show(this.leaks, drawn, chosen ? "The chosen finding" :
				`${counted(drawn.length, "finding")} in the zoom`);
		if (chosen)
			revealIn(byId("findings").parentNode, buttons[findings.indexOf(chosen)].firstChild);
	}

	// Shows the end of the first finding's stack, and its verdict.
	openingRow(fitting) {
		const [first] = this.leaks.findings;
		return first ? Math.max(this.pathOf(first).length + 3 - fitting, 0) : 0;
	}
}

