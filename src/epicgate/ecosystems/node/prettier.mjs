// Answers prettier.py with the project's own prettier, version 2 or 3. JSON in, JSON out.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const { origins, questions, typesOf } = JSON.parse(readFileSync(0, "utf8"));

function load() {
  for (const origin of origins) {
    try {
      return createRequire(origin)("prettier");
    } catch (error) {
      if (error.code !== "MODULE_NOT_FOUND") throw error;
    }
  }
}

// In batches: each call opens the ignore file.
async function positionsWhere(files, test) {
  const found = [];
  for (let start = 0; start < files.length; start += 100) {
    const batch = await Promise.all(files.slice(start, start + 100).map(test));
    batch.forEach((yes, offset) => yes && found.push(start + offset));
  }
  return found;
}

async function answer(prettier) {
  const ignored = [];
  for (const [ignorePath, files] of questions) {
    const options = { ignorePath, resolveConfig: false, withNodeModules: true };
    ignored.push(await positionsWhere(files, async (file) => (await prettier.getFileInfo(file, options)).ignored));
  }
  const unknown = await positionsWhere(typesOf, async (file) => {
    const plugins = (await prettier.resolveConfig(file))?.plugins;
    return !(await prettier.getFileInfo(file, { resolveConfig: true, plugins })).inferredParser;
  });
  return { version: prettier.version, ignored, unknown };
}

const prettier = load();
// On a line of its own, since a plugin may print too.
console.log(`\n${JSON.stringify(prettier ? await answer(prettier) : null)}`);
