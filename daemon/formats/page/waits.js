// The longest single waits, as wait_report.c gives them. Pointing at a place shows its callers.

function waitPlace(text, names) {
	// The innermost frame may be the JDK's, so its caller is shown too.
	return element("td", { title: names.join("\n") }, text, " ",
		       element("code", {}, names.slice(0, 2).join(" ← ")));
}

function waitRow({ time, waiter, place, holder, holderPlace, others, isRoutine }) {
	return element("tr", { className: isRoutine ? "routine" : "" },
		       element("td", {}, time, element("small", {}, others ?? "")),
		       waitPlace(`${waiter} in`, place), waitPlace(holder ?? "", holderPlace));
}

const hasWaits = ({ groups, dropped }) => groups.length > 0 || Boolean(dropped);

function showWaits({ groups, dropped }) {
	byId("wait-rows").replaceChildren(...groups.map(waitRow));
	byId("waits-rest").textContent = dropped ?? "";
}
