// Loaded by --require, it stops a checker as it starts, and prints how to start its server. Run as a script,
// it is that server. See checks/warm.py. A checker's module returns a function that says whether files pass.
"use strict";
const fs = require("fs");

const CHECKERS = { "/typescript/bin/tsc": "./tsc.cjs", "/eslint/bin/eslint.js": "./eslint.cjs" };
const checkerOf = (entry) => CHECKERS[Object.keys(CHECKERS).find((end) => entry.endsWith(end))];

function serve([entry, ...words]) {
  const passes = require(checkerOf(entry))(entry, words);
  const socket = process.env.EPICGATE_SOCKET;
  const born = fs.statSync(socket).ctimeMs;
  let used = Date.now();
  let turn = Promise.resolve(); // one at a time, even after an asker has given up
  const answer = async (asker, line) => {
    asker.write(`${process.pid}\n`);
    const passed = await passes(JSON.parse(line));
    asker.end(`${JSON.stringify({ passed, megabytes: process.memoryUsage().rss / 2 ** 20 })}\n`);
    used = Date.now();
  };
  const listen = (asker) => {
    const lines = require("readline").createInterface(asker);
    lines.on("error", () => {}).once("line", (line) => (turn = turn.then(() => answer(asker, line))));
    asker.on("error", () => {});
  };
  require("net").createServer(listen).listen({ fd: 3 });
  setInterval(() => {
    if (fs.statSync(socket, { throwIfNoEntry: false })?.ctimeMs !== born) process.exit();
    if (Date.now() - used > process.env.EPICGATE_IDLE * 1000 || !fs.existsSync(process.cwd())) fs.unlinkSync(socket);
  }, 1000);
}

const entry = fs.existsSync(process.argv[1] || "") ? fs.realpathSync(process.argv[1]) : "";
if (require.main === module) {
  serve(process.argv.slice(2));
} else if (checkerOf(entry)) {
  const env = { ...process.env, NODE_OPTIONS: process.env.NODE_OPTIONS.replace(`--require ${JSON.stringify(__filename)}`, "") };
  const argv = [process.execPath, __filename, entry, ...process.argv.slice(2)];
  fs.writeFileSync(1, `epicgate-serve ${JSON.stringify({ argv, cwd: process.cwd(), env })}\n`);
  process.exit(0);
}
