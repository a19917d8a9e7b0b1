// Times in words, in the browser's zone.

const SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR;
const TICK_STEPS = [...[1, 2, 5, 10, 15, 30].flatMap(n => [n * SECOND, n * MINUTE]),
		    ...[1, 2, 3, 6, 12].map(n => n * HOUR), ...[1, 2, 7].map(n => n * DAY)]
	.sort((a, b) => a - b);

const dayOf = ms => new Date(ms).toLocaleDateString("en-US", { month: "short", day: "numeric" });
const clockOf = ms => new Date(ms).toLocaleTimeString("en-GB");
const zoneOf = ms => new Intl.DateTimeFormat("en-US", { timeZoneName: "short" })
	.formatToParts(ms).find(part => part.type === "timeZoneName").value;
const zoneOffset = ms => new Date(ms).getTimezoneOffset() * MINUTE;

function lengthInWords(ms) {
	const [unit, name] = [[DAY, "d"], [HOUR, "h"], [MINUTE, "min"]].find(([unit]) => ms >= 2 * unit) ??
			     [SECOND, "s"];
	return `${+(ms / unit).toFixed(1)} ${name}`;
}

function rangeInWords(from, to) {
	const lastDay = dayOf(to) === dayOf(from) ? "" : `${dayOf(to)}, `;
	return `${dayOf(from)}, ${clockOf(from)} – ${lastDay}${clockOf(to)} ${zoneOf(to)}`;
}

// Up to `count` round times in the range, each with its label.
function timeTicks(since, until, count) {
	const step = TICK_STEPS.find(step => step * count >= until - since) ??
		     Math.ceil((until - since) / count / DAY) * DAY;
	const ticks = [];

	for (let local = Math.ceil((since - zoneOffset(since)) / step) * step;; local += step) {
		const ms = local + zoneOffset(local + zoneOffset(local));
		if (!(ms <= until))
			return ticks;
		ticks.push([ms, local % DAY ? clockOf(ms).slice(0, step < MINUTE ? 8 : 5) : dayOf(ms)]);
	}
}

