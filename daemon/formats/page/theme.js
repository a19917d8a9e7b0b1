// Light or dark: as the `theme` of an Address says, or else as the system prefers.

class Theme {
	constructor(address) {
		this.address = address;
		this.system = matchMedia("(prefers-color-scheme: dark)");
		this.system.addEventListener("change", () => address.onChange());
		byId("dark").onclick = () => this.toggle();
	}

	get isDark() {
		const { theme } = this.address.view;
		return theme ? theme === "dark" : this.system.matches;
	}

	toggle() {
		this.address.change({ theme: this.isDark ? "light" : "dark" });
	}

	show() {
		setPressed(byId("dark"), document.documentElement.classList.toggle("dark", this.isDark));
	}
}

