// Puts cells on a canvas.

const ROW_PX = 18;
const MIN_LABEL_PX = 28;

// `look` is { palette, isMatch, focus, cursor, hovered }.
function paintCell(context, look, { node, left, right, verdict }, top) {
	const { palette, isMatch } = look, { colours } = palette;
	const width = right - left - (right - left > 2 ? 1 : 0);
	const matches = !verdict && isMatch?.[node.nameIndex];
	const isDimmed = isMatch && !matches;

	// Callers of the focus are wider than drawn, so they are faded.
	context.globalAlpha = isDimmed ? 0.35 : node.level < look.focus.level ? 0.55 : 1;
	context.fillStyle = verdict ? colours[verdict] : matches ? colours.match : palette.fill(node);
	context.beginPath();
	context.roundRect(left, top, width, ROW_PX - 1, verdict ? ROW_PX / 2 : width > 6 ? 2 : 0);
	context.fill();

	context.globalAlpha = 1;
	if (!verdict && (node === look.cursor || node === look.hovered)) {
		const line = context.lineWidth = node === look.cursor ? 2 : 1;
		context.strokeStyle = colours.ink;
		context.strokeRect(left + line / 2, top + line / 2, width - line, ROW_PX - 1 - line);
	}
	if (width < MIN_LABEL_PX)
		return;

	const label = verdict ? describeVerdict(verdict, node.self.rate) : node.name;
	context.globalAlpha = isDimmed ? 0.65 : 1;
	context.fillStyle = colours["box-ink"];
	context.textAlign = verdict ? "center" : "left";
	context.fillText(fitLabel(context, label, width - 8), verdict ? left + width / 2 : left + 4,
			 top + ROW_PX / 2);
}

// Drops a Java package first, since the class and method say more, and then the end.
function fitLabel(context, name, room) {
	const widthOf = text => context.measureText(text).width;
	if (widthOf(name) <= room)
		return name;

	const short = withoutPackage(name);
	if (widthOf(short) <= room)
		return short;

	const characters = [...short];
	let length = Math.floor(characters.length * room / widthOf(short));
	const cut = () => `${characters.slice(0, length).join("")}…`;
	while (length > 0 && widthOf(cut()) > room)
		length--;
	return cut();
}

function withoutPackage(name) {
	return name.replace(/^(?:\w+\/)+(?=[\w$]+\.)/, "");
}

