// The cells of the tables that list frames.

// Its bar is its share of `whole`.
function weightCell(amounts, weight, whole) {
	const share = percent(weight, whole);
	return element("td", { className: "bar", style: `--share: ${share}` },
		       `${brief(amounts.measures[amounts.column], weight)} `, element("small", {}, share));
}

function changeCell(amounts, sums) {
	const change = amounts.change(sums), className = change > 0 ? "more" : change < 0 ? "less" : "";
	return element("td", { className, title: amounts.describe(sums) }, amounts.briefChange(change));
}

// `index` is that of a name, which onPick() is given.
function nameCell(tree, index, badge, onPick) {
	const name = tree.names[index];
	return element("td", {}, element(
		"button", { value: name, title: name, onclick: onSingleClick(() => onPick(name)) },
		swatch(tree.kinds[tree.kindOfName[index]]), ...badge ? [element("mark", {}, badge), " "] : [],
		withoutPackage(name)));
}

// The second click of two would undo the first, or hit what the first has put there.
const onSingleClick = action => event => event.detail < 2 && action();

