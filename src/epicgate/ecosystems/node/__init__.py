"""JavaScript and TypeScript, with npm, pnpm, Yarn and bun."""

from epicgate.ecosystems.protocol import Ecosystem, late


class JavaScript(Ecosystem):
    name = "javascript"
    sources = "**/*.{js,jsx,mjs,cjs,ts,tsx,mts,cts,vue,svelte,astro}"
    manifests = ("package.json",)
    lockfiles = (
        "pnpm-lock.yaml",
        "package-lock.json",
        "npm-shrinkwrap.json",
        "yarn.lock",
        "bun.lock",
        "bun.lockb",
        "pnpm-workspace.yaml",
    )
    install_folders = ("node_modules",)
    install_marks = (
        "node_modules/.modules.yaml",
        "node_modules/.pnpm/lock.yaml",
        "node_modules/.package-lock.json",
        "node_modules/.yarn-integrity",
        "node_modules/.yarn-state.yml",
    )
    check_environment = {
        "pnpm_config_verify_deps_before_run": "false",  # else pnpm installs by itself during run and exec
        "npm_config_yes": "false",  # else npx does
    }
    cache_names = (r"[^/]*\.tsbuildinfo", r"\.eslintcache")
    check_variables = "NODE_OPTIONS NODE_ENV NODE_PATH BABEL_ENV ESLINT_USE_FLAT_CONFIG"
    scratch_names = (
        "node-compile-cache",
        r"\.(turbo|wireit|nx/(cache|workspace-data))",
        r"\.npm/_logs",
        r"node_modules/\.(vite/vitest|vite-temp|vitest)",
        "_update-notifier-last-checked",
    )
    outside_scratch_names = (r"\.nx", "v8-compile-cache[^/]*", r"jest_\w+")
    build_cache_names = (r"node_modules/\.(cache|vite|vite-temp|tmp|astro)", r"\.(turbo|nx|wireit)")
    selectors = {"vitest": "run {selected}", "jest": "--runTestsByPath {selected}"}
    warm_tools = ("tsc", "eslint {files}")
    recorded = ("vitest", "jest")
    selective_tools = ("tsc", "node")

    expand = late("scripts")
    adder = late("managers")
    installed = late("manifest")
    removed_but_used = late("removals")
    behind_lockfile = late("lockfile")
    package_problems = late("lockfile")
    runtime = late("runtime:NodeRuntime")
    formatter = late("prettier_ignores:Prettier")
    tool_caches = late("caches:CACHES")
    reporting = late("results")
    read_output = late("results")
    suite = late("suite:SUITE")
    related = late("related")
    warm_hook = late("results")
    parts = late("parts")
    left_out = late("coverage")
    dependents = late("workspace")
    modules = late("imports:NodeModules")
    usual = late("setup")
    tool_uses = late("tools")
    located = late("managers")
    unfold = late("unfolding")
    presets = ("astro-spacetime",)
    template = late("astro")
    projects = late("setup")
    complete = late("setup")


ECOSYSTEM = JavaScript()
