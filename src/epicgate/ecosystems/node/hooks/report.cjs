// Writes each test's result from inside vitest, jest or `node --test`, as `read_hook_report` reads it.
//
// NODE_OPTIONS loads a copy of this file into every Node of a check, so it works behind npm and turbo. It
// adds no flag, which would replace the project's own reporters. If a runner is not built as we expect,
// no report starts, and the exit code decides.
"use strict";
const fs = require("fs");
const path = require("path");
const { appendFileSync } = fs; // a test may replace it

const orders = () => JSON.parse(fs.readFileSync(path.join(__dirname, "orders.json"), "utf8"));
const wantedFiles = () => orders().only.map((each) => path.join(orders().root, each.split("::")[0]));
const libraryFrames = /\n\s+at .*(node_modules|node:|<anonymous>\)$).*/gm;
const plain = (text) => String(text).replace(/\x1b\[[0-9;]*m/g, "").replace(libraryFrames, "").slice(0, 4000);
const describe = (error) =>
  plain(error && error.message ? [`${error.name || "Error"}: ${error.message}`, error.diff].filter(Boolean).join("\n") : error);

function startReport(runner) {
  const file = path.join(__dirname, `${runner}-${process.pid}-${process.hrtime.bigint()}.report`);
  const write = (rows) => {
    try {
      appendFileSync(file, rows.map((row) => JSON.stringify(row) + "\n").join(""));
    } catch {} // a sandbox forbids the folder
  };
  write([["start", runner]]);
  return (rows, complete) => write([...rows, ["end", complete]]);
}

// The runner's workers do not need this file, and a runner that a test starts must not report, in any language.
function hideFromTests() {
  for (const [name, ours] of Object.entries(orders().hooks)) {
    const [before, after] = (process.env[name] || "").split(ours);
    if (after === undefined) continue;
    process.env[name] = after ? before + after.slice(1) : before.slice(0, -1); // less one separator
    if (!process.env[name]) delete process.env[name];
  }
}

// Has the runner's workers record what each test file runs.
function record() {
  const file = path.join(__dirname, "record.cjs");
  if (!orders().record) return;
  process.env.NODE_OPTIONS = `${process.env.NODE_OPTIONS || ""} --require ${JSON.stringify(file)}`.trim();
  require(file);
}

async function hookVitest(home) {
  const load = (...parts) => import(require("url").pathToFileURL(path.join(home, "dist", ...parts)).href);
  const chunk = fs.readdirSync(path.join(home, "dist/chunks")).find((name) => /^cli-api\b.*\.js$/.test(name));
  const vitest = chunk && Object.values(await load("chunks", chunk)).find((each) => each && each.name === "Vitest");
  // Before version 3 the class is not exported, and the sequencer is the first to be given the runner.
  const [owner, method] = vitest ? [vitest.prototype, "runFiles"] : [(await load("node.js")).BaseSequencer.prototype, "sort"];
  const original = owner[method];
  const seen = new WeakSet();
  owner[method] = function (specs, ...rest) {
    const runner = vitest ? this : this.ctx;
    const wanted = wantedFiles();
    if (orders().keep_going) runner.config.bail = 0;
    if (wanted.length) runner.config.passWithNoTests = true;
    if (!seen.has(runner)) reportVitest(runner);
    seen.add(runner);
    const kept = specs.filter((spec) => !wanted.length || wanted.includes(spec.moduleId || spec[1]));
    return original.call(this, kept, ...rest);
  };
}

function reportVitest(runner) {
  const end = startReport("vitest");
  const { report } = runner;
  runner.report = function (event, ...rest) {
    if (event === "onTestRunEnd" || event === "onFinished") {
      const rows = this.state.getFiles().flatMap((file) => vitestRows(file, file.filepath, []));
      for (const error of this.state.getUnhandledErrors()) {
        rows.push(["failed", error.VITEST_TEST_PATH || "", "an unhandled error", describe(error)]);
      }
      end(rows, !this.isCancelling);
      runner.report = report;
    }
    return report.call(this, event, ...rest);
  };
}

function vitestRows(task, file, names) {
  const { state, errors = [] } = task.result || {};
  const status = { pass: "passed", fail: "failed" }[state] || "skipped";
  const row = [status, file, names.join(" > "), errors.map(describe).join("\n")];
  if (!task.tasks) return [task.fails && state === "pass" ? ["skipped", ...row.slice(1)] : row];
  const rows = task.tasks.flatMap((each) => vitestRows(each, file, [...names, each.name]));
  return state === "fail" && errors.length ? [row, ...rows] : rows;
}

function hookJest() {
  const Module = require("module");
  const load = Module._load;
  Module._load = function (request) {
    const loaded = load.apply(this, arguments);
    if (request !== "@jest/core" || !loaded.runCLI) return loaded;
    return { __esModule: true, ...loaded, runCLI: (...given) => runJest(loaded.runCLI, ...given) };
  };
}

async function runJest(runCLI, options, projects) {
  if (options.listTests || options.showConfig || options.clearCache) return runCLI(options, projects);
  hideFromTests();
  record();
  const wanted = wantedFiles().filter(fs.existsSync);
  if (wanted.length && !(options._ || []).length) {
    options = { ...options, _: wanted, runTestsByPath: true, passWithNoTests: true };
  }
  const end = startReport("jest");
  const ran = await runCLI(orders().keep_going ? { ...options, bail: 0 } : options, projects);
  const rows = ran.results.testResults.flatMap(({ testFilePath: file, testResults, ...suite }) => [
    ...(suite.testExecError ? [["failed", file, "", plain(suite.failureMessage).replace(/.*failed to run\s*/, "")]] : []),
    ...testResults.map((test) => [
      test.status === "failed" || (test.status === "passed" && !test.failing) ? test.status : "skipped",
      file,
      [...test.ancestorTitles, test.title].join(" > "),
      plain(test.failureMessages.join("\n")),
    ]),
  ]);
  end(rows, !ran.results.wasInterrupted);
  return ran;
}

// `node --test` runs each file in a process of its own, where node:test emits its results on one stream.
function hookNodeTest(file) {
  hideFromTests();
  const { Readable } = require("stream");
  const rows = [];
  const names = [];
  let end, complete, crash;
  const listen = (stream) => {
    end = startReport("node");
    stream.on("test:start", ({ nesting, name }) => names.splice(nesting, Infinity, name));
    stream.on("test:plan", ({ nesting }) => (complete = complete || nesting === 0));
    for (const [event, status] of [["test:pass", "passed"], ["test:fail", "failed"]]) {
      stream.on(event, ({ nesting, name, skip, todo, details: { type, error } }) => {
        if (error ? error.failureType === "subtestsFailed" : type === "suite") return;
        const message = error ? describe(error.cause || error) : "";
        rows.push([skip || todo ? "skipped" : status, file, [...names.slice(0, nesting), name].join(" > "), message]);
      });
    }
  };
  const emit = function (...given) {
    if (this.constructor.name === "TestsStream") {
      delete Readable.prototype.emit;
      listen(this);
    }
    return require("events").prototype.emit.apply(this, given);
  };
  Object.defineProperty(Readable.prototype, "emit", { value: emit, configurable: true, writable: true });
  process.on("uncaughtExceptionMonitor", (error) => (crash = error));
  process.on("exit", (code) => {
    if ((code || process.exitCode) && !rows.some(([status]) => status === "failed")) {
      rows.push(["failed", file, "", crash ? describe(crash) : `It exited ${code}.`]);
      complete = true;
    } else if (!end) {
      rows.push(["passed", file, "", ""]); // a plain script
      complete = true;
    }
    (end || startReport("node"))(rows, Boolean(complete));
  });
}

// turbo drops the variables that make Python and Go report, but it keeps PATH, and starts each task through the
// package manager. A wrapper around that sets ours again. The user's own values stay dropped.
function hookTurbo() {
  const wrappers = path.join(__dirname, "wrappers");
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const script = [
    "#!/bin/sh",
    ...Object.entries(orders().variables).map(([name, value]) => `[ "$${name}" ] || export ${name}=${quoted(value)}`),
    `ours=${quoted(wrappers)}:`,
    'PATH=${PATH%%"$ours"*}${PATH#*"$ours"}',
    'exec "${0##*/}" "$@"',
  ].join("\n");
  if (fs.mkdirSync(wrappers, { recursive: true })) {
    for (const name of ["npm", "pnpm", "yarn", "bun"]) fs.writeFileSync(path.join(wrappers, name), script, { mode: 0o755 });
  }
  process.env.PATH = `${wrappers}:${process.env.PATH}`;
}

function hook() {
  const entry = fs.realpathSync(process.argv[1]);
  if (process.env.NODE_TEST_CONTEXT) {
    hookNodeTest(entry);
  } else if (entry.endsWith("/turbo/bin/turbo")) {
    hookTurbo();
  } else if (entry.endsWith("/vitest/vitest.mjs")) {
    hideFromTests();
    record();
    hookVitest(path.dirname(entry)).catch(() => {});
  } else if (/\/node_modules\/(jest|jest-cli|react-scripts)\//.test(entry)) {
    hookJest();
  }
}

try {
  if (process.argv[1] && require("worker_threads").isMainThread) hook();
} catch {} // the script is not a file
