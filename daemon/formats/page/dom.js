// Names come from the profiled program. They reach the page as text nodes or canvas text only.

const byId = id => document.getElementById(id);

// A string among `children` becomes a text node.
function element(tag, properties = {}, ...children) {
	const node = Object.assign(document.createElement(tag), properties);
	node.append(...children);
	return node;
}

// `colour` is one of those in colours.css.
function swatch(colour) {
	return element("span", { className: "swatch", style: `background: var(--${colour})` });
}

function setPressed(button, isPressed) {
	button.setAttribute("aria-pressed", isPressed);
}

// A row of buttons of which one is down. With fewer than two there is nothing to choose.
class Choice {
	constructor(node, onChange) {
		this.node = node;
		this.onChange = onChange;
	}

	// `titles` maps each value to its button's text. An earlier choice stays if it still can.
	offer(titles, usual) {
		this.values = Object.keys(titles);
		this.node.hidden = this.values.length < 2;
		this.node.replaceChildren(...this.values.map(value =>
			element("button", { value, onclick: () => this.choose(value) }, titles[value])));
		this.mark(this.values.includes(this.chosen) ? this.chosen : usual);
	}

	mark(value) {
		this.value = value;
		for (const button of this.node.children)
			setPressed(button, button.value === value);
	}

	choose(value) {
		this.mark(this.chosen = value);
		this.onChange();
	}

	next() {
		this.choose(this.values[(this.values.indexOf(this.value) + 1) % this.values.length]);
	}
}

