// Saves a tree as folded stacks, which `mixstack convert` and other tools read.

// As in folded.c, a line must not read as a comment, nor end in a number too many.
function foldedStack(names) {
	return names.map(name => name.replace(/ (\d[\d.]* *)$/, "_$1")).join(";")
		.replace(/^[ \ufeff]*#[^;]*$/, "$&;");
}

function foldedLines(tree, amounts) {
	const lines = [];
	let before = 0;

	tree.leaf.forEach((leaf, stack) => {
		const sums = tree.addStacks({}, stack, stack + 1), weights = [sums[amounts.column]];

		if (amounts.isDiff) {
			// The running sum is what is rounded, so that both columns have the same total.
			const start = Math.round(amounts.scaled(before));
			weights.unshift(Math.round(amounts.scaled(before += sums.before)) - start);
		}
		if (weights.some(Boolean))
			lines.push(`${foldedStack(tree.pathTo(leaf))} ${weights.join(" ")}\n`);
	});
	return lines;
}

// Named for the title and the time, as in "CPU-profile-of-java-pid-42-2026-03-01-14-05-09-CET.folded".
function saveFolded({ title, facts }, tree, amounts, time = "") {
	const started = facts.find(({ label }) => label === "Started")?.text ?? "";
	const name = `${title} ${started} ${time}`.match(/[\p{L}\p{N}]+/gu).join("-").slice(0, 200);
	const file = new Blob(foldedLines(tree, amounts), { type: "application/octet-stream" });
	const href = URL.createObjectURL(file);

	element("a", { href, download: `${name}.folded` }).click();
	setTimeout(() => URL.revokeObjectURL(href), 60000);
}

