// The profile as boxes, each before its callees, in flat arrays: there can be millions.
// The boxes above a box are those up to its `end`, so the next box beside it is `end` itself.
// "Sums" are an object with a number for each of the data's columns, such as { value, count }.

const ROOT = 0;

// Reads the numbers that html_stacks.c writes.
class NumberReader {
	constructor(bytes) {
		this.bytes = bytes;
		this.at = 0;
	}

	get isDone() {
		return this.at >= this.bytes.length;
	}

	// Multiplies, since shifts would stop at 32 bits.
	next() {
		for (let sum = 0, scale = 1; ; scale *= 32) {
			const digit = this.bytes[this.at++] - 63;
			sum += (digit & 31) * scale;
			if (!(digit >= 32))
				return sum;
		}
	}

	skip(count) {
		const { bytes } = this;
		let { at } = this;
		for (; count > 0 && at < bytes.length; at++)
			count -= bytes[at] < 63 + 32 ? 1 : 0;
		this.at = at;
	}
}

class Tree {
	constructor(data, stacks) {
		const bytes = new TextEncoder().encode(stacks);
		let size = 1, stackCount = 0;

		for (const reader = new NumberReader(bytes); !reader.isDone; stackCount++) {
			reader.skip(1);
			const added = reader.next();
			reader.skip(added + data.columns.length);
			size += added;
		}
		this.names = data.names;
		this.kinds = data.kinds;
		this.owners = Uint8Array.from(data.owners);
		this.columns = data.columns;
		this.size = size;
		this.name = new Uint32Array(size);
		this.kind = new Uint8Array(size);
		this.parent = new Uint32Array(size);
		this.end = new Uint32Array(size);
		// Stacks are in the order of the boxes, so those through a box are neighbours.
		this.firstStack = new Uint32Array(size + 1);
		this.leaf = new Uint32Array(stackCount);
		// For each column, the sum over the stacks before each stack.
		this.running = data.columns.map(() => new Float64Array(stackCount + 1));
		this.hasKind = new Uint8Array(data.kinds.length);
		this.kindOfName = new Uint8Array(data.names.length);
		this.link(new NumberReader(bytes));
	}

	link(reader) {
		const { name, kind, parent, end, firstStack, leaf, hasKind, kindOfName } = this;
		const kindCount = this.kinds.length, path = [ROOT];
		let box = ROOT, depth = 0;

		for (let stack = 0; stack < leaf.length; stack++) {
			for (const shared = reader.next(); depth > shared; depth--)
				end[path[depth]] = box + 1;
			for (let added = reader.next(); added > 0; added--) {
				const frame = reader.next();
				name[++box] = frame / kindCount;
				kindOfName[name[box]] = kind[box] = frame % kindCount;
				hasKind[kind[box]] = 1;
				parent[box] = path[depth];
				firstStack[box] = stack;
				path[++depth] = box;
			}
			leaf[stack] = path[depth];
			for (const running of this.running)
				running[stack + 1] = running[stack] + reader.next();
		}
		for (; depth >= 0; depth--)
			end[path[depth]] = box + 1;
		firstStack[box + 1] = leaf.length;
	}

	// The same boxes with other weights. `weights` has, for each column, a number for each stack.
	reweighed(weights) {
		const running = Object.values(weights).map(stacks => {
			const sums = new Float64Array(stacks.length + 1);
			stacks.forEach((weight, stack) => sums[stack + 1] = sums[stack] + weight);
			return sums;
		});
		return Object.assign(Object.create(this), { columns: Object.keys(weights), running });
	}

	// A flag for each stack: whether it passes through one of `boxes`.
	stacksThrough(boxes) {
		const flags = new Uint8Array(this.leaf.length);
		for (const box of boxes)
			flags.fill(1, this.firstStack[box], this.firstStack[this.end[box]]);
		return flags;
	}

	// Sums over the stacks from `first` up to `end`, added to `sums`.
	addStacks(sums, first, end) {
		for (let i = 0; i < this.columns.length; i++) {
			const column = this.columns[i], running = this.running[i];
			sums[column] = (sums[column] ?? 0) + (running[end] - running[first]);
		}
		return sums;
	}

	total(box, sums = {}) {
		return this.addStacks(sums, this.firstStack[box], this.firstStack[this.end[box]]);
	}

	// A stack that ends in a box comes before those that go on.
	self(box, sums = {}) {
		return this.addStacks(sums, this.firstStack[box], this.firstStack[box + 1]);
	}

	// { self, total }: `column` for each name. A stack counts once in a recursive name's total.
	sumByName(column) {
		const { name, end, firstStack, leaf, size } = this;
		const running = this.running[this.columns.indexOf(column)];
		const self = new Float64Array(this.names.length), total = self.slice();
		const countedUpTo = new Uint32Array(this.names.length);

		for (let stack = 0; stack < leaf.length; stack++)
			self[name[leaf[stack]]] += running[stack + 1] - running[stack];
		for (let box = ROOT + 1; box < size; box++) {
			if (box < countedUpTo[name[box]])
				continue;
			countedUpTo[name[box]] = end[box];
			total[name[box]] += running[firstStack[end[box]]] - running[firstStack[box]];
		}
		return { self, total };
	}

	// A Map from each name that nameOf(box) gives, or else -1, to the sums of those boxes.
	// A stack counts once for a name.
	sumBoxesBy(nameOf) {
		const sums = new Map(), countedUpTo = new Uint32Array(this.names.length);

		for (let box = ROOT + 1; box < this.size; box++) {
			const name = nameOf(box);
			if (name < 0 || box < countedUpTo[name])
				continue;
			countedUpTo[name] = this.end[box];
			sums.set(name, this.total(box, sums.get(name)));
		}
		return sums;
	}

	// A flag for each name, which is set for `name` alone.
	only(name) {
		return this.names.map(other => other === name);
	}

	// The boxes whose name `isMatch` marks.
	every(isMatch) {
		const boxes = [];
		for (let box = ROOT + 1; box < this.size; box++) {
			if (isMatch[this.name[box]])
				boxes.push(box);
		}
		return boxes;
	}

	// The same without those that another of them calls.
	outermost(isMatch) {
		let end = ROOT;
		return this.every(isMatch).filter(box => box >= end && (end = this.end[box]));
	}

	totalOf(boxes) {
		const sums = boxes.length ? {} : this.addStacks({}, 0, 0);
		for (const box of boxes)
			this.total(box, sums);
		return sums;
	}

	selfOf(boxes) {
		return boxes.reduce((sums, box) => this.self(box, sums), this.addStacks({}, 0, 0));
	}

	heaviestOf(boxes) {
		return boxes.reduce((best, box) => this.total(box).value > this.total(best).value ? box : best);
	}

	// The names from the root to `box`.
	pathTo(box) {
		const names = [];
		for (; box !== ROOT; box = this.parent[box])
			names.push(this.names[this.name[box]]);
		return names.reverse();
	}
}

