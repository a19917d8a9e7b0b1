// Puts cells on a canvas.

const ROW_PX = 18;
const MIN_OUTLINED_PX = 4;
const MIN_ROUNDED_PX = 12;
const MIN_LABEL_PX = 28;

// `look` is { palette, isMatch, marked, focus, cursor, hovered }; `marked` is a name's index, or -1.
function paintCell(context, look, { node, left, right, verdict }, top) {
	const { palette, isMatch } = look, { colours } = palette;
	const width = right - left - (right - left > 2 ? 1 : 0);
	const matches = !verdict && isMatch?.[node.nameIndex];
	const isMarked = !verdict && node.parent && node.nameIndex === look.marked;
	const isDimmed = (isMatch || look.marked >= 0) && !matches && !isMarked;
	// Callers of the focus are wider than drawn.
	const isFaded = isDimmed || node.level < look.focus.level;
	const fill = verdict ? colours[verdict] : palette.fill(node, matches);

	context.globalAlpha = isDimmed ? 0.35 : isFaded ? 0.55 : 1;
	context.fillStyle = fill;
	// Most boxes are slivers, and a path costs several times what a rectangle does.
	if (width < MIN_ROUNDED_PX) {
		context.fillRect(left, top, width, ROW_PX - 1);
	} else {
		context.beginPath();
		context.roundRect(left, top, width, ROW_PX - 1, verdict ? ROW_PX / 2 : 2);
		context.fill();
	}
	if (!verdict && (node === look.cursor || node === look.hovered || isMarked ||
			 (matches && fill !== colours.match && width >= MIN_OUTLINED_PX))) {
		const line = context.lineWidth = node === look.cursor || isMarked ? 2 : 1;
		context.globalAlpha = 1;
		context.strokeStyle = isMarked ? colours.accent : colours.ink;
		context.strokeRect(left + line / 2, top + line / 2, width - line, ROW_PX - 1 - line);
	}
	if (width < MIN_LABEL_PX)
		return;

	const labels = verdict ? [describeVerdict(verdict, node.self.rate), verdict] : labelsOf(node.name);
	const isOnRed = fill === colours.growing && !isFaded;
	context.globalAlpha = isDimmed ? 0.65 : 1;
	context.fillStyle = colours[isOnRed ? "growing-ink" : "box-ink"];
	context.textAlign = verdict ? "center" : "left";
	context.fillText(fitLabel(context, labels, width - 8), verdict ? left + width / 2 : left + 4,
			 top + ROW_PX / 2);
}

// Ever shorter: a Java method loses its package first, and then its class.
function labelsOf(name) {
	const short = withoutPackage(name);
	return short === name ? [name] : [name, short, short.slice(short.indexOf(".") + 1)];
}

// The first of `labels` that fits, or else the start of the last.
function fitLabel(context, labels, room) {
	const widthOf = text => context.measureText(text).width;
	const fitting = labels.find(label => widthOf(label) <= room), short = labels.at(-1);
	if (fitting !== undefined)
		return fitting;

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

