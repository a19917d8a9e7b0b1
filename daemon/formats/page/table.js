// The table of frames: self and total for each name, or in a diff their changes.

const TABLE_PAGE_ROWS = 100;

class FrameTable {
	// Calls onPick(name) for a row that is clicked, and onSort({ sort, ascending }) for a heading.
	constructor({ onPick, onSort }) {
		Object.assign(this, { onPick, onSort });
		byId("table-more").onclick = () => this.addRows();
	}

	show(tree, amounts) {
		Object.assign(this, { tree, amounts });
		this.columns = [...amounts.isDiff ? this.changeColumns() : this.weightColumns(),
				this.nameColumn()];
		byId("table-head").replaceChildren(...this.columns.map(({ title, hint }, index) => element(
			"th", { scope: "col", title: hint },
			element("button", { onclick: () => this.sortBy(index) }, title))));
	}

	// A column is { title, hint, key, cell }; the last two take the index of a name.
	weightColumns() {
		const { amounts } = this, { column } = amounts;
		const { self, total } = this.tree.sumByName(column);

		this.sumsOf = name => ({ value: total[name] });

		const columnOf = (title, hint, weights) => ({
			title,
			hint,
			key: name => weights[name],
			cell: name => weightCell(amounts, weights[name], amounts.whole[column]),
		});
		return [columnOf("Self", "In the frame itself", self),
			columnOf("Total", "With all that it calls", total)];
	}

	changeColumns() {
		const { amounts } = this;
		const before = this.tree.sumByName("before"), after = this.tree.sumByName("value");
		const unit = amounts.isNormalized ? ", in percentage points" : "";

		this.sumsOf = name => ({ before: before.total[name], value: after.total[name] });

		const columnOf = (title, hint, part) => {
			const sumsOf = name => ({ before: before[part][name], value: after[part][name] });
			return {
				title,
				hint: hint + unit,
				key: name => Math.abs(amounts.change(sumsOf(name))),
				cell: name => changeCell(amounts, sumsOf(name)),
			};
		};
		return [columnOf("Self", "The change in the frame itself", "self"),
			columnOf("Total", "The change with all that it calls", "total")];
	}

	// Names are in order already.
	nameColumn() {
		const cell = name =>
			nameCell(this.tree, name, this.amounts.novelty(this.sumsOf(name)), this.onPick);
		return { title: "Frame", hint: "By full name", key: name => name, cell };
	}

	sortBy(index) {
		const sort = this.columns[index].title.toLowerCase();
		this.onSort({ sort, ascending: index === this.sorted ? !this.isAscending : sort === "frame" });
	}

	// `isListed` has a flag for each name, or is null for all.
	list(isListed, sort, isAscending) {
		const sorted = Math.max(this.columns.findIndex(({ title }) => title.toLowerCase() === sort), 0);
		const { names } = this.tree, sign = isAscending ? 1 : -1;
		const keysOf = ({ key }) => Float64Array.from(names.keys(), key);
		const keys = keysOf(this.columns[sorted]), totals = keysOf(this.columns[1]);
		// Another time, or the stack of a peak that has passed, has names that have no weight here.
		const hasWeight = ({ value, before }) => value || before;

		Object.assign(this, { sorted, isAscending });
		this.order = [...names.keys()].filter(i => (!isListed || isListed[i]) && hasWeight(this.sumsOf(i)))
			.sort((a, b) => sign * (keys[a] - keys[b]) || totals[b] - totals[a]);
		[...byId("table-head").children].forEach((head, i) => head.setAttribute(
			"aria-sort", i !== sorted ? "none" : this.isAscending ? "ascending" : "descending"));
		byId("table-rows").replaceChildren();
		this.addRows();
	}

	mark(chosen) {
		this.chosen = chosen;
		for (const button of byId("table-rows").querySelectorAll("button"))
			setPressed(button, button.value === chosen);
	}

	addRows() {
		const rows = byId("table-rows"), shown = rows.children.length;
		for (const name of this.order.slice(shown, shown + TABLE_PAGE_ROWS))
			rows.append(element("tr", {}, ...this.columns.map(({ cell }) => cell(name))));

		const left = this.order.length - rows.children.length;
		byId("table-more").hidden = !left;
		byId("table-more").textContent = `Show more (${counted(left, "frame")} left)`;
		this.mark(this.chosen);
	}
}

