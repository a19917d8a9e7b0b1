// Asks for /health again and again. A long query and a hung daemon look alike without that.

const HEALTH_PERIOD_MS = 2 * SECOND;
const HEALTH_TIMEOUT_MS = 5 * SECOND;

class Watch {
	constructor(onLook) {
		this.onLook = onLook;
		this.faults = {};
		this.failure = null;
		this.run();
	}

	async run() {
		for (;;) {
			if (!document.hidden)
				await this.look();
			await new Promise(resume => setTimeout(resume, HEALTH_PERIOD_MS));
		}
	}

	// /health answers in JSON whether it is healthy or not.
	async look() {
		try {
			const response = await fetch(routeUrl("health"), { signal: AbortSignal.timeout(HEALTH_TIMEOUT_MS) });

			if (response.headers.get("Content-Type") !== "application/json")
				throw new Error((await response.text()).trim());
			this.faults = (await response.json()).faults;
			this.failure = null;
		} catch (error) {
			this.failure = causeOf(error);
		}
		queueMicrotask(this.onLook);
	}

	get sentences() {
		if (this.failure)
			return [`${capitalized(this.failure.message)}. This page keeps trying.`];
		return Object.entries(this.faults).map(([part, cause]) => `${capitalized(part)}: ${cause}`);
	}
}

