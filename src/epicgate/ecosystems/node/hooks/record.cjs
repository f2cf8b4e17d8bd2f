// Writes which functions each test file ran under vitest or jest, as ecosystems/records.py describes.
// It asks V8, so that no code is changed. If a runner is not built as we expect, nothing is written.
"use strict";
const { writeFileSync, readFileSync } = require("fs");
const { fileURLToPath } = require("url");
const { isMainThread, threadId } = require("worker_threads");
const { Session } = require("inspector");
const vm = require("vm");

const root = JSON.parse(readFileSync(`${__dirname}/orders.json`, "utf8")).root + "/";
const { hrtime, pid } = process; // a test may replace them
const { post } = Session.prototype;
let session, began, contested, isOwnFile, spawned;

// The project's own coverage would lose its counts to ours, so we give way. Under vitest we then read theirs.
Session.prototype.post = function (method, ...rest) {
  if (method === "Profiler.startPreciseCoverage") [contested, began, spawned] = [true, hrtime.bigint(), false];
  if (method === "Profiler.takePreciseCoverage" && contested && isOwnFile && typeof rest.at(-1) === "function") {
    const theirs = rest.pop();
    rest.push((error, taken) => {
      write(taken, isOwnFile);
      theirs(error, taken);
    });
  }
  return post.call(this, method, ...rest);
};

function start() {
  if (contested || process.env.NODE_V8_COVERAGE) return;
  const ours = `--require ${JSON.stringify(__filename)}`;
  process.env.NODE_OPTIONS = (process.env.NODE_OPTIONS || "").replace(ours, "").trim();
  if (!process.env.NODE_OPTIONS) delete process.env.NODE_OPTIONS;
  (session = new Session()).connect();
  post.call(session, "Profiler.enable");
  post.call(session, "Profiler.startPreciseCoverage", { callCount: true, detailed: false });
  [began, spawned] = [hrtime.bigint(), false];
}

// What runs in another process or thread is out of our sight.
function watchProcesses() {
  const processes = require("child_process");
  const starters = ["spawnSync", "execSync", "execFileSync"].map((name) => [processes, name]);
  starters.push([processes.ChildProcess.prototype, "spawn"], [require("worker_threads"), "Worker"]);
  const noting = (trap) => (...call) => ((spawned = true), trap(...call));
  for (const [owner, name] of starters) {
    owner[name] = new Proxy(owner[name], { apply: noting(Reflect.apply), construct: noting(Reflect.construct) });
  }
}

function write(taken, isTestFile) {
  const seconds = Number(hrtime.bigint() - began) / 1e9;
  const code = (taken ? taken.result : []).flatMap(({ url, functions }) => {
    const file = (url.startsWith("file:") ? fileURLToPath(url) : url).split("?")[0];
    if (!file.startsWith(root) || file.includes("/node_modules/")) return [];
    const named = (ran) => functions.filter((f) => f.ranges[0].count > 0 === ran).map((f) => f.functionName.split(" ").pop());
    const used = new Set(named(true));
    return [[file.slice(root.length), named(false).filter((name) => !used.has(name))]];
  });
  const files = code.map(([file]) => file).filter(isTestFile);
  const tests = Object.fromEntries(files.map((file) => [file, [seconds, [...code.keys()], spawned]]));
  try {
    writeFileSync(`${__dirname}/${pid}-${threadId}-${hrtime.bigint()}.calls`, JSON.stringify({ code, shared: [], tests, seconds }));
  } catch {} // a sandbox forbids the folder
}

function finish(isTestFile) {
  if (!session || contested) return;
  post.call(session, "Profiler.takePreciseCoverage", (error, taken) => write(taken, isTestFile));
  post.call(session, "Profiler.stopPreciseCoverage");
  session.disconnect();
  session = undefined;
}

// A vitest worker clears its state's `current` when a file has ended, and is killed soon after.
function watchVitest() {
  watchProcesses();
  const { runInThisContext } = vm;
  vm.runInThisContext = function () {
    const state = globalThis.__vitest_worker__;
    if (state) vm.runInThisContext = runInThisContext;
    const { isolate, poolOptions, pool } = state?.config || {};
    if (state && isolate !== false && poolOptions?.[pool]?.isolate !== false && state.ctx?.files?.length === 1) {
      let current = state.current;
      isOwnFile = (file) => root + file === state.filepath;
      const set = (task) => {
        if (current && !task) finish(isOwnFile);
        current = task;
      };
      Object.defineProperty(state, "current", { get: () => current, set, configurable: true, enumerable: true });
      start();
    }
    return runInThisContext.apply(this, arguments);
  };
}

// jest runs each test file in a new context. A context that a test makes comes from inside that one.
function watchJest() {
  watchProcesses();
  const { createContext } = vm;
  const end = () => finish((file) => /\.(test|spec)\.\w+$|(^|\/)__tests__\//.test(file));
  vm.createContext = function () {
    if (/jest-environment-|\/environment-jsdom-abstract\//.test(new Error().stack)) {
      end();
      start();
    }
    return createContext.apply(this, arguments);
  };
  process.on("exit", end);
}

if (/\/(jest|jest-cli|jest-worker|react-scripts)(\/|$)/.test(process.argv[1])) watchJest();
else if (process.send || !isMainThread) watchVitest();
