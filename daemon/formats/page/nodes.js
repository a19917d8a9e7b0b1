// The two ways to read a Tree: from the roots to their callees, or from the leaves to their
// callers. A node's children are made when they are first asked for, since few are ever seen.

class FrameNode {
	constructor(tree, parent, nameIndex, sums) {
		this.tree = tree;
		this.parent = parent;
		this.level = parent ? parent.level + 1 : 0;
		this.nameIndex = nameIndex;
		this.sums = sums;
		this.madeChildren = null;
	}

	get name() {
		return this.parent ? this.tree.names[this.nameIndex] : "all";
	}

	get kind() {
		return this.parent ? this.tree.kinds[this.tree.kind[this.box]] : "label";
	}

	get children() {
		return this.madeChildren ??= this.makeChildren();
	}

	// From the root to this node.
	get path() {
		const path = [];
		for (let node = this; node; node = node.parent)
			path.push(node);
		return path.reverse();
	}

	// Follows `names` for as long as they are there.
	descend(names) {
		let node = this;
		for (const name of names) {
			const child = node.children.find(child => child.name === name);
			if (!child)
				break;
			node = child;
		}
		return node;
	}
}

class CalleeNode extends FrameNode {
	constructor(tree, parent = null, box = ROOT) {
		super(tree, parent, parent ? tree.name[box] : -1, tree.total(box));
		this.box = box;
	}

	get self() {
		return this.tree.self(this.box);
	}

	makeChildren() {
		const { tree } = this, children = [];
		for (let box = this.box + 1; box < tree.end[this.box]; box = tree.end[box])
			children.push(new CalleeNode(tree, this, box));
		return children;
	}

	// Of a root: the node that shows `box`.
	find(box) {
		return this.descend(this.tree.namesDown(box).reverse().map(i => this.tree.names[i]));
	}

	// Of a root: the node that has all of `stack` between it and the root.
	findStack(stack) {
		return this.find(this.tree.leaf[stack]);
	}
}

class CallerNode extends FrameNode {
	static root(tree) {
		const root = new CallerNode(tree, null, -1, tree.total(ROOT));
		root.stacks = tree.leaf.map((leaf, stack) => stack);
		root.nextBoxes = tree.leaf;
		return root;
	}

	constructor(tree, parent, nameIndex, sums) {
		super(tree, parent, nameIndex, sums);
		// The stacks through this node, and for each the box that comes next.
		this.stacks = [];
		this.nextBoxes = [];
		// Of its heaviest stack, which decides its kind.
		this.box = ROOT;
		this.heaviest = -1;
	}

	// What ends in a caller is the start of a thread, and no cost of its own.
	get self() {
		return null;
	}

	makeChildren() {
		const { tree, stacks, nextBoxes } = this, [values] = tree.running, byName = new Map();

		for (let i = 0; i < stacks.length; i++) {
			const stack = stacks[i], box = nextBoxes[i], name = tree.name[box];
			if (box === ROOT)
				continue;
			let child = byName.get(name);
			if (!child)
				byName.set(name, child = new CallerNode(tree, this, name, {}));
			tree.addStacks(child.sums, stack, stack + 1);
			child.stacks.push(stack);
			child.nextBoxes.push(tree.parent[box]);
			if (values[stack + 1] - values[stack] > child.heaviest) {
				child.heaviest = values[stack + 1] - values[stack];
				child.box = box;
			}
		}
		this.stacks = this.nextBoxes = null;
		return [...byName.values()].sort((a, b) => b.sums.value - a.sums.value);
	}

	// A box is spread over all the leaves above it, so this follows its heaviest stack.
	find(box) {
		const { tree } = this, [values] = tree.running;
		let best = tree.firstStack[box];

		for (let stack = best; stack < tree.firstStack[tree.end[box]]; stack++) {
			if (values[stack + 1] - values[stack] > values[best + 1] - values[best])
				best = stack;
		}
		return this.findStack(best, box);
	}

	findStack(stack, last = ROOT) {
		const { tree } = this;
		return this.descend(tree.namesDown(tree.leaf[stack], last).map(i => tree.names[i]));
	}
}

