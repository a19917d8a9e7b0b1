// When each stack had its weight, and when the processes were held up, from html_heat.c.
// Times are microseconds from the start of the first cell. A part is the cells { first, end }.

const PIECE_NUMBERS = 5;
const MARK_NUMBERS = 6;

// Pauses, or readings of throttled cgroups.
class Marks {
	constructor({ numbers, reasons }, moments) {
		this.moments = moments;
		this.list = [];
		// The time that was paused in each cell.
		this.cells = new Float64Array(moments.cellCount);

		for (let at = 0; at < numbers.length; at += MARK_NUMBERS) {
			const [start, span, paused, count, reason, goesOn] = numbers.slice(at, at + MARK_NUMBERS);
			const mark = { start, end: start + Math.max(span, 1), paused, count, goesOn,
				       reason: reasons[reason] };
			const { first, end } = moments.partOf(mark);

			this.list.push(mark);
			for (let cell = first; cell < end; cell++) {
				const within = Math.min(mark.end, (cell + 1) * moments.cell) -
					       Math.max(start, cell * moments.cell);
				this.cells[cell] += paused * Math.max(within, 0) / (mark.end - start);
			}
		}
		this.list.sort((a, b) => a.start - b.start);
	}

	// Those that touch `part`.
	within({ first, end }) {
		const { cell } = this.moments;
		return this.list.filter(mark => mark.start < end * cell && mark.end > first * cell);
	}
}

class Moments {
	constructor(data, pieces, stackCount) {
		Object.assign(this, data, { stackCount });
		this.firstCell = Math.floor(this.start / this.cell);
		this.whole = { first: this.firstCell, end: this.cellCount };
		this.pauses = new Marks(data.pauses, this);
		this.throttling = new Marks(data.throttling, this);

		const reader = new NumberReader(new TextEncoder().encode(pieces));
		const size = reader.bytes.reduce((count, byte) => count + (byte < 63 + 32), 0) / PIECE_NUMBERS;

		this.stack = new Uint32Array(size);
		this.first = new Uint16Array(size);
		this.length = new Uint16Array(size);
		this.weights = { value: new Float64Array(size), count: new Float64Array(size) };
		for (let i = 0, stack = 0, first = 0; i < size; i++) {
			const step = reader.next();
			this.stack[i] = stack += step;
			this.first[i] = first = (step ? 0 : first) + reader.next();
			this.length[i] = reader.next();
			this.weights.value[i] = reader.next();
			this.weights.count[i] = reader.next();
		}
	}

	// The nearest cell of the profile.
	clamp(cell) {
		return Math.min(Math.max(cell, this.firstCell), this.cellCount - 1);
	}

	partOf({ start, end }) {
		return { first: this.clamp(Math.floor(start / this.cell)),
			 end: this.clamp(Math.ceil(end / this.cell) - 1) + 1 };
	}

	// The cells between two Unix times, in seconds, or null if the profile has none of them.
	partBetween(from, to) {
		const [start, end] = [from, to].map(seconds => Math.round(seconds * 1e6) - this.originUnixUs);
		const isWithin = Math.max(start, this.firstCell * this.cell) <
				 Math.min(end, this.cellCount * this.cell);
		return isWithin ? this.partOf({ start, end }) : null;
	}

	timesOf({ first, end }) {
		const [from, to] = [first, end].map(cell => (this.originUnixUs + cell * this.cell) / 1e6);
		return { from, to };
	}

	// `column` for each cell, of the stacks that `isCounted` marks, or of all.
	byCell(column, isCounted) {
		const { stack, first, length } = this, weights = this.weights[column];
		const cells = new Float64Array(this.cellCount), changes = new Float64Array(this.cellCount + 1);

		for (let i = 0; i < stack.length; i++) {
			if (isCounted && !isCounted[stack[i]])
				continue;
			if (length[i] === 1) {
				cells[first[i]] += weights[i];
			} else {
				changes[first[i]] += weights[i] / length[i];
				changes[first[i] + length[i]] -= weights[i] / length[i];
			}
		}
		// Adding and taking away fractions leaves dust, which must not colour an empty cell.
		for (let cell = 0, spread = 0; cell < cells.length; cell++)
			cells[cell] += (spread += changes[cell]) > 1e-2 ? spread : 0;
		return cells;
	}

	// `column` for each stack, within `part`.
	byStack(column, part) {
		const { stack, first, length } = this, weights = this.weights[column];
		const stacks = new Float64Array(this.stackCount);

		for (let i = 0; i < stack.length; i++) {
			const cells = Math.min(first[i] + length[i], part.end) - Math.max(first[i], part.first);
			if (cells > 0)
				stacks[stack[i]] += Math.round(weights[i] * cells / length[i]);
		}
		return stacks;
	}

	// As in "14:05:09.250".
	clock(time) {
		return new Date(Math.floor(this.localOriginMs + time / 1e3)).toISOString().slice(11, 23);
	}

	spanOf({ first, end }) {
		return [Math.max(first * this.cell, this.start), Math.min(end * this.cell, this.end)];
	}

	// As --from and --to take them.
	describeOffsets(part) {
		return this.spanOf(part).map(time => `${+((time - this.start) / 1e6).toFixed(3)}s`).join(" to ");
	}

	describeTime(part) {
		const [from, to] = this.spanOf(part).map(time => this.clock(time));
		return `${from} to ${to} (${this.describeOffsets(part)})`;
	}

	// A sentence for the pauses that touch `part`, and one for the throttling, if there was any.
	describeMarks(part) {
		const total = (marks, key) => marks.reduce((sum, mark) => sum + mark[key], 0);
		const worst = marks => marks.reduce((a, b) => b.paused / b.count > a.paused / a.count ? b : a);
		const time = marks => briefDuration(1e3 * total(marks, "paused"));
		const pauses = this.pauses.within(part), throttling = this.throttling.within(part);
		const count = total(pauses, "count"), sentences = [];

		if (count === 1) {
			sentences.push(`A pause of ${time(pauses)} at ${this.clock(pauses[0].start)}, ` +
				       `for ${pauses[0].reason}${pauses[0].goesOn ? ", had not ended" : ""}`);
		} else if (count) {
			sentences.push(`${counted(count, "pause")}, ${time(pauses)} in all, ` +
				       `the longest for ${worst(pauses).reason}`);
		}
		if (throttling.length) {
			const isOne = throttling.every(mark => mark.reason === throttling[0].reason);
			sentences.push(`Throttled for ${time(throttling)}, ${isOne ? "" : "the most "}` +
				       `in ${worst(throttling).reason}`);
		}
		return sentences;
	}
}

