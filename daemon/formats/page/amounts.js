// What sums mean: how wide they are drawn, and how they are put in words.

const VERDICTS = ["growing", "suspect", "undecided", "level", "transient"];
const GROUPED = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

const capitalized = text => text.charAt(0).toUpperCase() + text.slice(1);
const signed = (amount, format) => (amount < 0 ? "−" : amount ? "+" : "") + format(Math.abs(amount));
const percent = (part, whole) => `${(whole ? 100 * part / whole : 0).toFixed(2)}%`;
const counted = (count, one, many = `${one}s`) =>
	`${GROUPED.format(count)} ${count === 1 ? one : many}`;

function briefBytes(bytes) {
	const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
	const unit = Math.max(units.findLastIndex((name, i) => bytes >= 1024 ** i), 0);
	return `${(bytes / 1024 ** unit).toFixed(unit ? 1 : 0)} ${units[unit]}`;
}

function briefDuration(ns) {
	if (ns >= 1e9)
		return `${(ns / 1e9).toFixed(1)} s`;
	return ns >= 1e6 ? `${+(ns / 1e6).toPrecision(3)} ms` : `${+(ns / 1e3).toPrecision(3)} µs`;
}

// For a table.
function brief({ unit }, amount) {
	if (unit === "bytes")
		return briefBytes(amount);
	return unit === "nanoseconds" ? briefDuration(amount) : GROUPED.format(amount);
}

// For a sentence.
function inWords(measure, amount) {
	if (measure.unit === "bytes" || measure.unit === "nanoseconds" || !measure.unit)
		return brief(measure, amount);
	return counted(amount, measure.one, measure.many);
}

// The one with the most bytes, or undefined if none was judged.
function verdictOf(sums) {
	const most = Math.max(...VERDICTS.map(verdict => sums[verdict] ?? 0));
	return most ? VERDICTS.find(verdict => sums[verdict] === most) : undefined;
}

function describeVerdict(verdict, rate) {
	return verdict === "growing" ? `growing by ${briefBytes(rate)}/s` : verdict;
}

class Amounts {
	// `width` is one of `widths`, or else the usual one is taken.
	constructor(data, whole, width) {
		this.measures = data.measures;
		this.isEstimate = data.isEstimate;
		this.isNormalized = data.isNormalized;
		this.beforeScale = data.beforeScale;
		this.isOfPart = data.isOfPart;
		this.isDiff = "before" in whole;
		this.hasVerdicts = "rate" in whole;
		this.whole = whole;
		this.width = Object.hasOwn(this.widths, width) ? width :
			this.isDiff ? "both" : data.byCount ? "count" : "value";
	}

	// What a box's width can stand for.
	get widths() {
		if (this.isDiff && this.isOfPart)
			return { before: "The rest", both: "Both", value: "This part" };
		if (this.isDiff)
			return { before: "Before", both: "Both", value: "After" };

		const { value, count } = this.measures;
		const titles = { value: value.unit === "nanoseconds" ? "Time" : capitalized(value.many) };
		return this.whole.count ? { ...titles, count: capitalized(count.many) } : titles;
	}

	// The column that shares are of.
	get column() {
		return this.width === "count" ? "count" : "value";
	}

	// With both sides in the width, what is gone shows as well as what is new.
	weigh(sums) {
		return this.width === "both" ? sums.value + this.scaled(sums.before) : sums[this.width];
	}

	scaled(before) {
		const [numerator, denominator] = this.beforeScale;
		return before * numerator / denominator;
	}

	change({ value, before }) {
		return value - this.scaled(before);
	}

	// In percentage points, or in the measure if the sides are compared as they are.
	briefChange(change) {
		if (this.isNormalized)
			return `${signed(+(100 * change / this.whole.value).toFixed(2), n => n.toFixed(2))} pt`;
		return signed(change, size => brief(this.measures.value, size));
	}

	// In a diff, says if one side alone has it.
	novelty({ value, before }) {
		const [added, gone] = this.isOfPart ? ["only here", "not here"] : ["new", "gone"];
		return !this.isDiff || !value === !before ? "" : value ? added : gone;
	}

	share(sums, column = this.column) {
		return percent(sums[column], this.whole[column]);
	}

	describe(sums) {
		const { value, count } = this.measures;
		if (this.isDiff) {
			// Amounts that are compared as they are must be in one unit.
			const shown = { ...sums, ...!this.isNormalized && { before: this.scaled(sums.before) } };
			const side = column => `${this.share(sums, column)} (${inWords(value, shown[column])})`;
			if (this.isOfPart)
				return `${side("value")} here, ${side("before")} in the rest, ` +
				       this.briefChange(this.change(sums));
			return `${side("before")} → ${side("value")}, ${this.briefChange(this.change(sums))}`;
		}
		const about = (sums.isEstimate ?? this.isEstimate) && sums.value ? "about " : "";
		return `${this.share(sums)}, ${about}${inWords(value, sums.value)}` +
		       (this.whole.count ? ` in ${inWords(count, sums.count)}` : "");
	}

	// "growing by 1.0 MiB/s", or each verdict's share of the bytes where stacks differ.
	describeVerdicts(sums) {
		const found = VERDICTS.filter(verdict => sums[verdict]);
		const judged = found.reduce((sum, verdict) => sum + sums[verdict], 0);
		const share = verdict => found.length > 1 ? `${percent(sums[verdict], judged)} ` : "";
		return found.map(verdict => share(verdict) + describeVerdict(verdict, sums.rate)).join(", ");
	}
}

