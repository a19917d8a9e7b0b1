// What a search means. People paste names from many places, so a text has several readings, and
// the first that matches any frame counts.

// "at app//com.shop.Shop.buy(Shop.java:42) ~[shop.jar:1]", and mixstack's own "a/B.c (B.java:42)".
const TRACE_LINE = /^(?:at\s+)?([^\s(]+\.[^\s(.]+)\s*\((?:[^()]*\.\w+(?::\d+)?|Native Method|Unknown Source)[^()]*\)/;
// A class loader and a module, as in "app//" and "java.base@17/". A hidden class has "/0x".
const TRACE_MODULE = /^(?:[^/]*\/(?!0x))+(?=[^/]*\.[^/]*\.|[^/]*\/0x)|^\w+\/\//;
// mixstack drops what follows these in the name of a generated class.
const GENERATED_CLASS = /(\$\$[A-Za-z]+|\$\w*Proxy|\$MockitoMock|Generated\w+?Accessor)[^.]*(?=\.[^.]*$)/;

const escaped = text => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

// Source code, stack traces and Javadoc put dots, "#" and "::" where the JVM has "/", "$" and ".".
function spelled(text) {
	const separators = { ".": "[./$]", "#": "[.#]", "::": "(?:::|\\.)" };
	return text.split(/(\.|#|::|\s+)/).map((part, i) =>
		i % 2 ? separators[part] ?? "\\s*" : escaped(part)).join("");
}

// A whole method, with whatever -a, --lines and --signatures add.
function traceReadings(text) {
	const method = text.match(TRACE_LINE)?.[1].replace(TRACE_MODULE, "");
	const plain = method?.replace(GENERATED_CLASS, "$1").replace(/\bproxy\d+\./, "proxy.");
	return method ? [method, plain].map(name => `^${spelled(name)}(?:$|[:(]|_\\[)`) : [];
}

// All of a name, with or without its package, or else any part.
function globReadings(text) {
	const glob = text.split(/(\*+|\?)/).map((part, i) =>
		i % 2 ? part === "?" ? "." : ".*" : spelled(part)).join("");
	return /[*?]/.test(text) ? [`(?:^|/)${glob}(?:$|_\\[)`, glob.replace(/^\.\*/, "")] : [];
}

// The sources of regular expressions, in the order in which they are tried, and their flags. The
// `slow` ones have the reader's own repeats or alternatives, and so no bound on their time.
function readingsOf(pasted) {
	const text = pasted.trim().replace(/^(["'`])(.+)\1$/, "$2");
	// Capitals make it mind the case, but \S and its like are no capitals.
	const flags = /[A-Z]/.test(text.replace(/\\./g, "")) ? "" : "i";
	// "Cache$" may be a class, or the end of a name.
	const literal = text.endsWith("$") ? `${spelled(text.slice(0, -1))}(?:$|\\$)` : spelled(text);
	// "[lost]" and "read_[k]" are no sets of letters, and "operator()" is no group.
	const regex = /^\[[^[\]^|\\]*\]$|^[^^|\\]*(?:_\[.\]|\(\))$/.test(text) ? [] : [text];
	const isGlob = /(?:^|[\w$/:])\*/.test(text) && !/[\\^|[(]/.test(text);
	const globs = globReadings(text);
	const exact = [literal, ...traceReadings(text)], patterns = isGlob ? [...globs, ...regex] : [...regex, ...globs];

	return /[*+?{|]/.test(text) ? { quick: exact, slow: patterns, flags } :
				      { quick: [...exact, ...patterns], slow: [], flags };
}

// { isMatch, problem }: a flag for each of `names`, or null if none matches; and why a source is
// no regular expression, if it isn't. A worker runs this too, so it uses nothing else of the page.
function firstMatch(names, sources, flags) {
	let problem = "";

	for (const source of new Set(sources)) {
		try {
			const regex = new RegExp(source, flags), isMatch = names.map(name => regex.test(name));
			if (isMatch.includes(true))
				return { isMatch, problem: "" };
		} catch (error) {
			problem = error.message.split(": ").at(-1);
		}
	}
	return { isMatch: null, problem };
}

