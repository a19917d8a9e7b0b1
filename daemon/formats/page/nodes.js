// The two ways to read a Tree: towards callees, or towards callers. A node's children are made when
// they are first asked for, since few are ever seen.

// `graph` is as graphOf() gives it. The merged graphs are of the frame `name`.
function makeRoot(tree, graph, name) {
	if (graph === "leaves")
		return CallerNode.root(tree, tree.leaf, true);
	if (graph === "callers")
		return CallerNode.root(tree, innermostBoxes(tree, name), false);

	const root = new CalleeNode(tree, null, [ROOT]);
	if (graph === "callees")
		root.madeChildren = root.mergeByName(tree.outermost(tree.only(name)));
	return root;
}

// For each stack, its last box of that name, or ROOT. In a recursion, that one has every caller.
function innermostBoxes(tree, name) {
	const boxes = new Uint32Array(tree.leaf.length);
	for (const box of tree.every(tree.only(name)))
		boxes.fill(box, tree.firstStack[box], tree.firstStack[tree.end[box]]);
	return boxes;
}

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

	// Those of its path, without the root's.
	get names() {
		return this.path.slice(1).map(node => node.name);
	}

	// Follows `names` for as long as they are there, and have sums that `weigh` gives any weight.
	descend(names, weigh) {
		let node = this;
		for (const name of names) {
			const child = node.children.find(child => child.name === name);
			if (!child || !weigh(child.sums))
				break;
			node = child;
		}
		return node;
	}
}

// In the plain graph it has one box.
class CalleeNode extends FrameNode {
	constructor(tree, parent, boxes) {
		super(tree, parent, parent ? tree.name[boxes[0]] : -1, tree.totalOf(boxes));
		this.boxes = boxes;
		// Decides its kind.
		this.box = tree.heaviestOf(boxes);
	}

	get meaning() {
		return "Total";
	}

	get self() {
		return this.tree.selfOf(this.boxes);
	}

	// The innermost first.
	get stack() {
		return this.names.reverse();
	}

	// A flag for each stack.
	markStacks() {
		return this.tree.stacksThrough(this.boxes);
	}

	makeChildren() {
		const { end } = this.tree, boxes = [];
		for (const caller of this.boxes) {
			for (let box = caller + 1; box < end[caller]; box = end[box])
				boxes.push(box);
		}
		// The callees of one box are in order, and have no name twice.
		return this.boxes.length > 1 ? this.mergeByName(boxes) :
			boxes.map(box => new CalleeNode(this.tree, this, [box]));
	}

	mergeByName(boxes) {
		const { tree } = this, groups = [];

		for (const box of boxes.sort((a, b) => tree.name[a] - tree.name[b])) {
			if (groups.length && tree.name[groups.at(-1)[0]] === tree.name[box])
				groups.at(-1).push(box);
			else
				groups.push([box]);
		}
		return groups.map(group => new CalleeNode(tree, this, group));
	}
}

class CallerNode extends FrameNode {
	// Each stack is read from its one of `firstBoxes`.
	static root(tree, firstBoxes, isOfLeaves) {
		const root = new CallerNode(tree, null, -1, tree.total(ROOT));
		root.stacks = tree.leaf.map((leaf, stack) => stack);
		root.nextBoxes = firstBoxes;
		root.isOfLeaves = isOfLeaves;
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

	// A caller's sums are a part of the first frame's, and none of its own.
	get meaning() {
		const [root, first] = this.path, title = first && root.isOfLeaves ? "Self" : "Total";
		return this.level > 1 ? `${title} of ${withoutPackage(first.name)} by this way` : title;
	}

	get stack() {
		return this.names;
	}

	markStacks() {
		const flags = new Uint8Array(this.tree.leaf.length);
		for (const stack of this.stacks)
			flags[stack] = 1;
		return flags;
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
		this.nextBoxes = null;
		return [...byName.values()].sort((a, b) => b.sums.value - a.sums.value);
	}
}

