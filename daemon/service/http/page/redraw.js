// The page is drawn again whenever anything changes. These keep that cheap, and keep it quiet.

// Calls `draw` only when an argument is not the same as last time.
function whenChanged(draw) {
	let last = [], result;

	return (...inputs) => {
		if (!last.length || inputs.some((input, i) => input !== last[i]))
			result = draw(...inputs);
		last = inputs;
		return result;
	};
}

// The focus goes on to the button with the same value.
function replaceButtons(parent, children) {
	const value = parent.contains(document.activeElement) && document.activeElement.value;

	parent.replaceChildren(...children);
	[...parent.querySelectorAll("button")].find(button => button.value === value)?.focus({ preventScroll: true });
}

// A screen reader would say the same text again, and the user may be copying it.
function replaceText(parent, ...children) {
	const fresh = element("div", {}, ...children);

	if (fresh.innerHTML !== parent.innerHTML)
		parent.replaceChildren(...fresh.childNodes);
}

const listItems = sentences => sentences.map(sentence => element("li", {}, sentence));
const legendItems = colours => Object.entries(colours).map(([colour, title]) => element("li", {}, swatch(colour), title));

