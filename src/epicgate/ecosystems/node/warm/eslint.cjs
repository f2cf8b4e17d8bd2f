// Keeps ESLint and its plugins loaded, since loading them is most of the cost of linting a few files.
//
// A plugin may remember any file that it has read. So this throws, which ends the server, once such a file has
// changed. ESLint itself reads the files to lint afresh, by a promise.
"use strict";
const fs = require("fs");
const path = require("path");
const { Session } = require("inspector");
const { fileURLToPath } = require("url");

const FILES = "epicgate-files"; // stands for them in the check's line
const changedAt = (file) => fs.statSync(file, { throwIfNoEntry: false })?.ctimeMs;
const remembered = new Map(); // when each such file last changed
let knowsTypes = false;

function remember(name, since = Infinity) {
  const file = String(name).startsWith("file:") ? fileURLToPath(name) : name;
  if (typeof file !== "string" || remembered.has(file)) return;
  knowsTypes ||= /\/lib\.[\w.]+\.d\.ts$/.test(file);
  if (!file.includes("/node_modules/")) remembered.set(file, changedAt(file) > since ? NaN : changedAt(file));
}

// Node does not list the ES modules that it has loaded, such as the settings, but V8 does.
function rememberScripts(since) {
  const session = new Session();
  session.connect();
  session.on("Debugger.scriptParsed", ({ params: { url } }) => /^(file:|\/)/.test(url) && remember(url, since));
  session.post("Debugger.enable");
  session.disconnect();
}

module.exports = (entry, words) => {
  if (!words.includes(FILES) || words.some((word) => /^(--(fix|cache|output-file|stdin)|-o$)/.test(word))) {
    throw new Error("not for us");
  }
  let linted = new Set();
  for (const [owner, name] of [[fs, "readFileSync"], [fs, "readFile"], [fs.promises, "readFile"]]) {
    const read = owner[name];
    owner[name] = Object.assign((file, ...rest) => {
      if (owner === fs || !linted.has(file)) remember(file);
      return read(file, ...rest);
    }, read);
  }
  process.argv = [process.execPath, entry, ...words];
  const cli = require(path.resolve(entry, "../../lib/cli.js"));
  return async (files) => {
    // Typed rules also remember the files that they linted, which we cannot follow.
    if (knowsTypes || [...remembered].some(([file, time]) => changedAt(file) !== time)) throw new Error("stale");
    const began = Date.now();
    linted = new Set(files.map((file) => path.resolve(file)));
    const code = await cli.execute(process.argv.flatMap((word) => (word === FILES ? files : word)), null, true);
    rememberScripts(began);
    return code === 0;
  };
};
