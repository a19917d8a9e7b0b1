// The flame graph: its scrolling, and the frames under the mouse and the keyboard.

// What was zoomed to is of interest for what it calls.
const ROWS_BEFORE_FOCUS = 2;
const ROWS_PAST_FOCUS = 8;

const widestOf = cells => cells.sort((a, b) => b.right - b.left - (a.right - a.left))[0]?.node;

class FlameGraph {
	// Calls onZoom(node) for a click, onScroll(row) when the reader has scrolled, and onMove() when
	// the cursor has moved.
	constructor({ onZoom, onScroll, onMove }) {
		Object.assign(this, { onScroll, onMove });
		this.canvas = byId("graph");
		this.viewport = byId("viewport");
		this.hovered = this.cursor = null;

		const { viewport } = this;
		// In a frame, the keys belong to the page around it.
		if (window === top) viewport.focus();
		new ResizeObserver(() => this.focus && this.isResized && this.refresh()).observe(viewport);
		viewport.addEventListener("scroll", () => this.takeScroll());
		viewport.addEventListener("mousemove", event => this.hover(event));
		viewport.addEventListener("mouseleave", () => this.hover(null));
		viewport.addEventListener("click", event => {
			const node = this.nodeAt(event);
			// After the first click of two, another frame is under the mouse.
			if (node && event.detail < 2)
				onZoom(node);
		});
	}

	// `look` is { focus, amounts, palette, isMatch, marked, isIcicle, row, openingRow }. If `row`
	// is null and nothing is zoomed to, openingRow(rows, fitting) says where to scroll to.
	show(look) {
		if (look.focus !== this.focus) {
			this.cursor = look.focus.parent && look.focus;
			this.hovered = this.rows = null;
			showTooltip(null);
		}
		if (look.amounts !== this.amounts)
			this.rows = null;
		Object.assign(this, look);
		this.viewport.classList.toggle("icicle", this.isIcicle);
		this.refresh();
	}

	get isResized() {
		return this.viewport.clientWidth !== this.width || this.viewport.clientHeight !== this.height;
	}

	refresh() {
		if (!this.rows || this.isResized)
			this.arrange();
		this.offset = this.wantedOffset();
		this.draw();
	}

	wantedOffset() {
		if (this.row !== null)
			return Math.round(this.row * ROW_PX);
		if (this.focus.parent)
			return this.offsetForFocus(Math.max(this.focus.level - ROWS_BEFORE_FOCUS, 0) * ROW_PX);
		return this.openingRow(this.rows, Math.floor(this.height / ROW_PX)) * ROW_PX;
	}

	// The nearest to `offset` that shows `level`.
	offsetFor(level, offset) {
		return Math.min(Math.max(offset, (level + 1) * ROW_PX - this.height), level * ROW_PX);
	}

	offsetForFocus(offset) {
		const { level } = this.focus, last = Math.min(level + ROWS_PAST_FOCUS, this.rows.length - 1);
		return this.offsetFor(level, this.offsetFor(last, offset));
	}

	// After a zoom from `offset`, so that rows move no more than they must.
	stayNear(offset) {
		this.scrollTo(this.offsetForFocus(offset));
	}

	scrollTo(offset) {
		this.viewport.scrollTop = this.isIcicle ? offset : -offset;
		this.takeScroll();
	}

	// A change of size scrolls too, and refresh() sees to that.
	takeScroll() {
		if (this.offset === this.scrolled || this.isResized)
			return;
		this.scrolled = this.offset;
		this.hover(null);
		this.onScroll(this.rowsScrolled);
	}

	// If the cursor is out of sight, puts it on a frame in sight, so that the view stays.
	fetchCursor() {
		const first = Math.ceil(this.offset / ROW_PX);
		const last = Math.floor((this.offset + this.height) / ROW_PX) - 1;
		const from = this.cursor ?? this.focus, level = Math.max(Math.min(from.level, last), first);

		if (this.cursor && level === from.level)
			return false;

		const cells = this.framesIn(level);
		const above = cells.filter(({ node }) => node.path.includes(from));
		this.moveTo(from.path[level] ?? widestOf(above) ?? widestOf(cells));
		return true;
	}

	// The cursor goes to a caller (-1), or to the widest callee (1).
	climb(step) {
		const { cursor } = this;
		if (this.fetchCursor())
			return;
		if (step < 0)
			return this.moveTo(cursor.parent);

		const callees = this.framesIn(cursor.level + 1).filter(({ node }) => node.parent === cursor);
		this.moveTo(widestOf(callees));
	}

	// The cursor goes left (-1) or right (1).
	sidestep(step) {
		if (this.fetchCursor())
			return;

		const cells = this.framesIn(this.cursor.level);
		this.moveTo(cells[cells.findIndex(cell => cell.node === this.cursor) + step]?.node);
	}

	framesIn(level) {
		return (this.rows[level] ?? []).filter(cell => !cell.verdict);
	}

	moveTo(node) {
		if (!node)
			return;
		this.cursor = node;
		this.scrollTo(this.offsetFor(node.level, this.offset));
		this.draw();
		this.onMove();
	}

	// How far the view is scrolled away from the root.
	get offset() {
		return Math.round(Math.abs(this.viewport.scrollTop));
	}

	// Exact enough to give the same pixel again.
	get rowsScrolled() {
		return +(this.offset / ROW_PX).toFixed(2);
	}

	// Unlike scrollTo(), this is not the reader's doing.
	set offset(pixels) {
		this.viewport.scrollTop = this.isIcicle ? pixels : -pixels;
		this.scrolled = this.offset;
	}

	arrange() {
		const { canvas, viewport } = this;

		this.width = viewport.clientWidth;
		this.height = viewport.clientHeight;
		this.rows = this.amounts.weigh(this.focus.sums) ?
			layOut(this.focus, this.amounts, this.width) : [];
		byId("extent").style.height = `${this.rows.length * ROW_PX}px`;
		canvas.style.width = `${this.width}px`;
		canvas.style.height = `${this.height}px`;
		canvas.width = Math.round(this.width * devicePixelRatio);
		canvas.height = Math.round(this.height * devicePixelRatio);
	}

	nodeAt({ clientX, clientY }) {
		const { left, top } = this.canvas.getBoundingClientRect();
		const x = clientX - left, y = clientY - top;
		const level = Math.floor((this.offset + (this.isIcicle ? y : this.height - y)) / ROW_PX);
		return this.rows[level]?.find(cell => cell.left <= x && x < cell.right)?.node ?? null;
	}

	hover(pointer) {
		const node = pointer && this.nodeAt(pointer);
		showTooltip(node, this.amounts, pointer);
		if (node === this.hovered)
			return;
		this.hovered = node;
		this.viewport.style.cursor = node ? "pointer" : "";
		this.draw();
	}

	countUnseen(label, rows, arrow) {
		label.hidden = !rows;
		label.textContent = `${arrow} ${counted(rows, "more row")}`;
	}

	draw() {
		const context = this.canvas.getContext("2d"), { offset, height } = this;
		const end = Math.min(Math.ceil((offset + height) / ROW_PX), this.rows.length);

		this.countUnseen(byId("beyond"), this.rows.length - end, this.isIcicle ? "↓" : "↑");
		this.countUnseen(byId("behind"), Math.floor(offset / ROW_PX), this.isIcicle ? "↑" : "↓");
		context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
		context.clearRect(0, 0, this.width, height);
		context.font = this.palette.font;
		context.textBaseline = "middle";
		for (let level = Math.floor(offset / ROW_PX); level < end; level++) {
			const near = level * ROW_PX - offset;
			for (const cell of this.rows[level])
				paintCell(context, this, cell, this.isIcicle ? near : height - near - ROW_PX);
		}
	}
}

