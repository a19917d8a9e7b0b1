// The flame graph below the timeline: the page of /profile?format=html, in a frame.

class FlameFrame {
	// `onTheme` is told when the flame graph's own button changes it.
	constructor(onTheme) {
		this.node = byId("flames");
		this.themeWatch = new MutationObserver(([{ target }]) =>
			onTheme(target.classList.contains("dark")));
		this.node.addEventListener("load", () => this.arrive());
		addEventListener("focusin", ({ target }) => this.focused = target);
	}

	say(text) {
		byId("message").textContent = text;
		byId("message").hidden = !text;
		this.node.hidden = Boolean(text);
	}

	// The daemon finishes a query that nobody waits for, so one is asked at a time, and of those
	// that are wanted meanwhile only the last.
	show(url) {
		this.wanted = url;
		if (!url) {
			this.shown = null;
			this.say("Drag across the timeline to see a flame graph, or press ? for the keys.");
		} else if (!this.loading && url !== this.shown) {
			this.loading = url;
			this.say("");
			// Setting `src` would add a step of its own to the browser's history.
			this.node.contentWindow.location.replace(url);
		}
		this.node.parentNode.setAttribute("aria-busy", Boolean(url && this.loading));
	}

	arrive() {
		const page = this.node.contentDocument;

		if (!this.loading)
			return;
		this.shown = this.loading;
		this.loading = null;
		// A flame graph takes the focus as it loads, which would leave the timeline without its keys.
		if (document.activeElement === this.node)
			(this.focused?.isConnected ? this.focused : byId("plot")).focus();
		this.themeWatch.disconnect();
		if (page?.getElementById("dark")) {
			this.say("");
			this.setTheme(this.isDark);
			this.themeWatch.observe(page.documentElement, { attributeFilter: ["class"] });
		} else {
			this.say(capitalized(page?.body.textContent.trim() || NO_ANSWER));
		}
		this.show(this.wanted);
	}

	// After a refusal, the same range may be asked for again.
	retry() {
		if (this.node.hidden)
			this.shown = null;
		this.show(this.wanted);
	}

	setTheme(isDark) {
		const page = this.node.contentDocument;

		this.isDark = isDark;
		if (page?.documentElement.classList.contains("dark") !== isDark)
			page?.getElementById("dark")?.click();
	}
}

