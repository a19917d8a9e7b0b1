// Where each node goes.

// Past this many cells, boxes must earn a whole pixel, so that deep profiles stay quick.
const PLENTY_OF_CELLS = 50000;

// Rows of cells { node, left, right } in pixels, from the root on, with `focus` at the full width.
// Edges are rounded to pixels, and a box that covers none is skipped with all that is above it.
// A leak's stack ends in one more cell, which has the `verdict` of its node's own bytes.
function layOut(focus, amounts, width) {
	const rows = focus.path.map(node => [{ node, start: 0, left: 0, right: width }]);
	const scale = width / amounts.weigh(focus.sums);

	for (let cells = 0; ;) {
		const row = [], least = cells > PLENTY_OF_CELLS ? 1 : 0;
		const place = (node, sums, start, verdict) => {
			const size = amounts.weigh(sums) * scale;
			const left = Math.round(start), right = Math.round(start + size);
			if (right > left && size >= least)
				row.push({ node, start, left, right, verdict });
			return start + size;
		};

		for (let { node, start, verdict } of rows.at(-1)) {
			if (verdict)
				continue;
			for (const child of node.children)
				start = place(child, child.sums, start);

			const self = amounts.hasVerdicts && node.self;
			if (self && verdictOf(self))
				place(node, self, start, verdictOf(self));
		}
		if (!row.length)
			return rows;
		rows.push(row);
		cells += row.length;
	}
}

