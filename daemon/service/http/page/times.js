// Times in words. They are in the daemon's zone, as those in its graphs and messages are.

const SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR;
const TICK_STEPS = [...[1, 2, 5, 10, 15, 30].flatMap(n => [n * SECOND, n * MINUTE]),
		    ...[1, 2, 3, 6, 12].map(n => n * HOUR), ...[1, 2, 7].map(n => n * DAY)]
	.sort((a, b) => a - b);
const DAY_FORMAT = new Intl.DateTimeFormat("en-US", { month: "short", day: "numeric", timeZone: "UTC" });

function lengthInWords(ms) {
	const [unit, name] = [[DAY, "d"], [HOUR, "h"], [MINUTE, "min"]].find(([unit]) => ms >= 2 * unit) ??
			     [SECOND, "s"];
	return `${+(ms / unit).toFixed(1)} ${name}`;
}

class Zone {
	// `spans` are the `zones` of /timeline.
	constructor(spans = [{ offset_ms: 0, name: "UTC" }]) {
		this.spans = spans;
	}

	at(ms) {
		return this.spans.findLast(span => span.since_ms <= ms) ?? this.spans[0];
	}

	// What the clocks show, as if that were UTC.
	local(ms) {
		return ms + this.at(ms).offset_ms;
	}

	fromLocal(local) {
		return local - this.at(local - this.at(local).offset_ms).offset_ms;
	}

	daysBefore(ms, days) {
		return this.fromLocal(this.local(ms) - days * DAY);
	}

	day(ms) {
		return DAY_FORMAT.format(this.local(ms));
	}

	clock(ms) {
		return iso(this.local(ms)).slice(11, 19);
	}

	// As the daemon reads it back.
	stamp(ms) {
		return iso(this.local(ms)).slice(0, 19).replace("T", " ");
	}

	moment(ms) {
		return `${this.day(ms)}, ${this.clock(ms)} ${this.at(ms).name}`;
	}

	// It takes in each second that it touches.
	range({ from, to }) {
		const end = Math.ceil(to / SECOND) * SECOND, { name } = this.at(end);
		const start = this.at(from).name === name ? `${this.day(from)}, ${this.clock(from)}` : this.moment(from);
		return `${start} – ${this.day(end) === this.day(from) ? `${this.clock(end)} ${name}` : this.moment(end)}`;
	}

	// Up to `count` round times in the range, each with its label.
	ticks({ from, to }, count) {
		const step = TICK_STEPS.find(step => step * count >= to - from) ??
			     Math.ceil((to - from) / count / DAY) * DAY;
		const ticks = new Map();

		// An hour that the clocks repeat has a tick in each offset.
		for (const offset of new Set(this.spans.map(span => span.offset_ms)))
			for (let local = Math.ceil((from + offset) / step) * step; local - offset <= to; local += step) {
				const ms = local - offset;
				if (this.local(ms) === local)
					ticks.set(ms, local % DAY ? this.clock(ms).slice(0, step < MINUTE ? 8 : 5) : this.day(ms));
			}
		return [...ticks];
	}
}

