// Keeps TypeScript's builder in memory for a `tsc` that emits nothing, or asks the project's native compiler.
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

module.exports = (entry, words) => {
  try {
    return native(words);
  } catch {
    return builder(require(path.resolve(entry, "../../lib/typescript.js")), words);
  }
};
