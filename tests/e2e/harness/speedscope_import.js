// Usage: node speedscope_import.js PACKAGE FILE
//
// Prints, as JSON, what speedscope's own importer makes of FILE. The package holds only the
// bundled page, so that is run as far as its importer, with a stand-in for the browser.
"use strict";
const fs = require("fs");
const path = require("path");

function loadImporter(folder) {
	const release = path.join(folder, "dist/release");
	const name = fs.readdirSync(release).find(file => /^speedscope-.*\.js$/.test(file));
	const bundle = fs.readFileSync(path.join(release, name), "utf8");
	const use = /\(await (\w+)\)\.importProfilesFromArrayBuffer\([^)]*\)\}/.exec(bundle);
	const upToUse = bundle.slice(0, use.index + use[0].length).replace('"use strict";', "");
	// Its protobuf library looks for an optional one in the window.
	const members = { [Symbol.toPrimitive]: () => "", dcodeIO: undefined, Long: undefined };
	const anything = new Proxy(function () {}, {
		get: (_, key) => (Object.hasOwn(members, key) ? members[key] : anything),
		apply: () => anything,
	});
	const globals = ["window", "document", "navigator", "matchMedia", "console"];

	return new Function(...globals, `return ${upToUse}; return ${use[1]}})()`)(
		...globals.map(() => anything));
}

async function main(folder, file) {
	const importer = await loadImporter(folder);
	const bytes = new Uint8Array(fs.readFileSync(file));
	const group = await importer.importProfilesFromArrayBuffer(path.basename(file), bytes.buffer);
	const [profile] = group.profiles;
	const stacks = [], open = [];

	profile.forEachCallGrouped(node => {
		open.push(node.frame.name);
		if (node.getSelfWeight())
			stacks.push([[...open], node.getSelfWeight()]);
	}, () => open.pop());
	console.log(JSON.stringify({ unit: profile.getWeightUnit(), stacks }));
}

main(...process.argv.slice(2));
