// The flame graph below the timeline: the page of /profile?format=html, in a frame. That page keeps
// its view in its own fragment, and reports each change of it.

// These pick a part of one recording, and mean nothing in another.
const GRAPH_TIME_FIELDS = ["from", "to", "against"];

function withoutFields(view, names) {
	const fields = new URLSearchParams(view ?? "");

	names.forEach(name => fields.delete(name));
	return `${fields}`;
}

class FlameFrame {
	// `onView` gets the view without its theme, the theme, and whether Back is to undo the change.
	constructor(onView) {
		addEventListener("message", ({ source, data }) => {
			if (!this.node || source !== this.node.contentWindow || typeof data?.mixstackView !== "string")
				return;

			const view = withoutFields(data.mixstackView, ["theme"]);
			const theme = new URLSearchParams(data.mixstackView).get("theme");

			this.fragment = FlameFrame.fragmentOf(view, theme);
			onView(view, theme, data.isStep === true);
		});
	}

	static fragmentOf(view, theme) {
		return `#${view}${view && "&"}theme=${theme}`;
	}

	// `page` is a Blob, or null.
	show(page, view, theme) {
		const fragment = FlameFrame.fragmentOf(view, theme);

		if (page !== this.page)
			this.replace(page, fragment);
		else if (page && fragment !== this.fragment)
			this.node.contentWindow.location.replace(this.url + fragment);
		this.fragment = fragment;
	}

	// A new `src` for the same frame would add a step of its own to the browser's history.
	replace(page, fragment) {
		const hadFocus = document.activeElement === this.node, isFirst = !this.node;

		this.node?.remove();
		URL.revokeObjectURL(this.url ?? "");
		this.page = page;
		this.url = page && URL.createObjectURL(page);
		this.node = page && element("iframe", { id: "flame-graph", title: "Flame graph", src: this.url + fragment });
		if (!page)
			return;
		this.node.ariaBusy = true;
		this.node.onload = ({ target }) => {
			target.ariaBusy = false;
			if (hadFocus)
				target.focus();
		};
		byId("graph-panel").append(this.node);
		// The wide frames are at the bottom, which a small window would cut off.
		if (isFirst)
			this.node.scrollIntoView({ block: "nearest" });
	}
}

