// Asks the project's own vitest which tests import each file. It runs none of them.
// Arguments: the changed files as JSON, then the options of the check's vitest command.
import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const [changed, ...words] = process.argv.slice(2);
const require = createRequire(join(process.cwd(), "package.json"));
const manifest = require.resolve("vitest/package.json");
const { createVitest, parseCLI } = await import(new URL("dist/node.js", pathToFileURL(manifest)));

const { options } = parseCLI(["vitest", ...words]);
const vitest = await createVitest("test", { ...options, watch: false, run: true });

async function testsFor(related) {
  vitest.config.related = related;
  const found = vitest.getRelevantTestSpecifications
    ? await vitest.getRelevantTestSpecifications()
    : await vitest.filterTestsBySource(await vitest.globTestFiles()); // before version 3
  return found.map((each) => each.moduleId ?? each[1]);
}

const answer = { tests: await testsFor(undefined), related: {}, setUp: [] };
for (const project of vitest.projects) {
  const server = project.vite ?? project.server;
  answer.setUp.push(project.config.setupFiles, project.config.globalSetup, server.config.configFile);
}
answer.setUp = answer.setUp.flat().filter(Boolean);
for (const path of JSON.parse(changed)) answer.related[path] = await testsFor([path]);

// Closing politely would run the global teardown, though its set-up never ran.
process.stdout.write(`\n${JSON.stringify(answer)}\n`, () => process.exit(0));
