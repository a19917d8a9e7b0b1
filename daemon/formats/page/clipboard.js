// Copies text, and says so.

const NOTICE_MS = 2000;

// navigator.clipboard is missing from a page that came over plain HTTP, as the daemon's do.
function copyText(what, text) {
	const fill = event => {
		event.clipboardData.setData("text/plain", text);
		event.preventDefault();
	};

	addEventListener("copy", fill);
	showNotice(document.execCommand("copy") ? `Copied ${what}` : "The browser refused to copy");
	removeEventListener("copy", fill);
}

function showNotice(text) {
	const notice = element("output", { id: "notice" }, text);

	byId("notice")?.remove();
	document.body.append(notice);
	setTimeout(() => notice.remove(), NOTICE_MS);
}

