// One event's data, as html_data.c, html_stacks.c and html_heat.c write it.

class Profile {
	constructor(data, stacks, pieces) {
		this.data = data;
		this.tree = new Tree(data, stacks);
		// null if it has no times.
		this.moments = data.heat && new Moments(data.heat, pieces, this.tree.leaf.length);
	}

	// The { data, tree } of the cells from `first` up to `end`, alone or against the rest.
	during(first, end, isCompared) {
		const { moments, tree } = this, part = { first, end }, data = { ...this.data, isOfPart: true };
		const total = stacks => stacks.reduce((a, b) => a + b, 0);
		const weights = Object.fromEntries(tree.columns.map(name => [name, moments.byStack(name, part)]));
		const { value } = weights;

		if (isCompared) {
			const before = moments.byStack("value", moments.whole).map((all, i) => all - value[i]);
			const beforeScale = [total(value), total(before)];

			// A side with nothing has no shares.
			if (beforeScale.every(Boolean)) {
				return { data: { ...data, isNormalized: true, beforeScale },
					 tree: tree.reweighed({ value, before }) };
			}
		}
		return { data, tree: tree.reweighed(weights) };
	}
}

// The page's events by name, each { title, load }. A profile is read when it is first shown.
function findEvents() {
	return new Map([...document.querySelectorAll("script[data-event]")].map(data => {
		const stacks = data.nextElementSibling, pieces = stacks.nextElementSibling;
		const load = remembered(() =>
			new Profile(JSON.parse(data.textContent), stacks.textContent, pieces.textContent));
		return [data.dataset.event, { title: data.dataset.title, load }];
	}));
}

