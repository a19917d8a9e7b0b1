// Selections of whole points of the timeline.

// A window's ends are rounded.
const EDGE_MS = 1;

function pointsIn(points, { from, to }) {
	const edge = to - from > 2 * EDGE_MS ? EDGE_MS : 0;
	return points.filter(point => point.end_ms > from + edge && point.start_ms < to - edge);
}

// Null if there are none.
const spanOf = points => points.length ? { from: points[0].start_ms, to: points.at(-1).end_ms } : null;

// `selection` moved by one point, or with `widens` only its end on that side. Without one, the last.
function stepped(points, selection, direction, widens) {
	const chosen = selection ? pointsIn(points, selection) : [];

	if (!chosen.length)
		return spanOf(points.slice(-1));

	const first = points.indexOf(chosen[0]) + (widens && direction > 0 ? 0 : direction);
	const last = points.indexOf(chosen.at(-1)) + (widens && direction < 0 ? 0 : direction);
	return first >= 0 && last < points.length ? spanOf(points.slice(first, last + 1)) : selection;
}

// Old windows are merged, with any gaps between them.
const isPartial = point => point.sampled_ms < 0.95 * (point.end_ms - point.start_ms);
const touches = (point, next) => next.start_ms <= point.end_ms + SEAM_MS;

