// Keeps TypeScript's builder in memory for a `tsc` that emits nothing, as checks/warm.py describes.
// Loaded by --require, it stops tsc and prints how to start the server. Run as a script, it is the server.
"use strict";
const fs = require("fs");
const path = require("path");

function builder(ts, words) {
  const given = ts.parseCommandLine(words);
  const project = path.resolve(given.options.project || ".");
  const file = fs.statSync(project).isFile() ? project : ts.findConfigFile(project, ts.sys.fileExists);
  const parsed = new Map();
  let program, settings;
  return () => {
    const config = ts.getParsedCommandLineOfConfigFile(file, given.options, ts.sys);
    if (given.errors.length || given.fileNames.length || !config.options.noEmit) throw new Error("not for us");
    if (settings !== (settings = JSON.stringify(config.options))) {
      program = undefined;
      parsed.clear();
    }
    const host = ts.createIncrementalCompilerHost(config.options);
    const { getSourceFile } = host;
    host.getSourceFile = (name, how, ...rest) => {
      const stat = fs.statSync(name, { bigint: true, throwIfNoEntry: false });
      const stamp = stat && `${stat.ctimeNs} ${stat.ino} ${stat.size} ${how.impliedNodeFormat}`;
      if (!stamp || parsed.get(name)?.stamp !== stamp) parsed.set(name, { stamp, source: getSourceFile(name, how, ...rest) });
      return parsed.get(name).source;
    };
    host.hasInvalidatedResolutions = () => true; // a file may have come or gone
    const { fileNames, options, errors, projectReferences } = config;
    program = ts.createSemanticDiagnosticsBuilderProgram(fileNames, options, host, program, errors, projectReferences);
    const kinds = ["ConfigFileParsing", "Options", "Syntactic", "Global", "Semantic"];
    if (options.declaration || options.composite) kinds.push("Declaration");
    return kinds.every((kind) => !program[`get${kind}Diagnostics`]().length);
  };
}

function native(words) {
  const manifest = require.resolve("@typescript/native-preview/package.json", { paths: ["."] });
  const tsgo = path.resolve(path.dirname(manifest), require(manifest).bin.tsgo);
  return () => require("child_process").spawnSync(process.execPath, [tsgo, ...words, "--noEmit"]).status === 0;
}

function serve([home, ...words]) {
  let passes;
  try {
    passes = native(words);
  } catch {
    passes = builder(require(path.join(home, "lib/typescript.js")), words);
  }
  const socket = process.env.EPICGATE_SOCKET;
  const born = fs.statSync(socket).ctimeMs;
  let used = Date.now();
  const answer = (asker) => {
    asker.on("error", () => {});
    asker.write(`${process.pid}\n`);
    asker.end(`${JSON.stringify({ passed: passes(), megabytes: process.memoryUsage().rss / 2 ** 20 })}\n`);
    used = Date.now();
  };
  require("net").createServer(answer).listen({ fd: 0 });
  setInterval(() => {
    if (fs.statSync(socket, { throwIfNoEntry: false })?.ctimeMs !== born) process.exit();
    if (Date.now() - used > process.env.EPICGATE_IDLE * 1000 || !fs.existsSync(process.cwd())) fs.unlinkSync(socket);
  }, 1000);
}

const entry = fs.existsSync(process.argv[1] || "") ? fs.realpathSync(process.argv[1]) : "";
if (require.main === module) {
  serve(process.argv.slice(2));
} else if (entry.endsWith("/typescript/bin/tsc")) {
  const env = { ...process.env, NODE_OPTIONS: process.env.NODE_OPTIONS.replace(`--require ${JSON.stringify(__filename)}`, "") };
  const argv = [process.execPath, __filename, path.resolve(entry, "../.."), ...process.argv.slice(2)];
  fs.writeFileSync(1, `epicgate-serve ${JSON.stringify({ argv, cwd: process.cwd(), env })}\n`);
  process.exit(0);
}
