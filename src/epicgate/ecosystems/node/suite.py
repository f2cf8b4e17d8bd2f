"""Names the files that decide what JavaScript's tools demand."""

import json

from epicgate.ecosystems.suites import Suite, swap_blocks

_SCRIPTS = "{js,jsx,mjs,cjs,ts,tsx,mts,cts}"
_TSCONFIG = "{ts,js}config*.json"
_SETTINGS_KEYS = ("jest", "mocha", "ava", "c8", "nyc", "eslintConfig", "eslintIgnore", "prettier", "wireit")


def _mix(name: str, code: str, demands: str) -> str | None:
    if name.endswith(("js", "jsx", "ts", "tsx")) and "import.meta.vitest" in code + demands:
        return swap_blocks(r"(?m)^if \(import\.meta\.vitest\) *\{", code, demands)
    if name != "package.json":
        return None
    try:
        ours, theirs = (dict(json.loads(text.lstrip("\ufeff"))) for text in (code, demands))
        scripts = {**ours.get("scripts", {}), **theirs.get("scripts", {})}
    except (ValueError, TypeError):
        return demands
    # Its dependencies and exports belong to the code.
    mixed = {key: value for key, value in ours.items() if key not in _SETTINGS_KEYS}
    mixed |= {key: theirs[key] for key in _SETTINGS_KEYS if key in theirs}
    if scripts:
        mixed["scripts"] = scripts
    return code if mixed == ours else json.dumps(mixed, indent=2, ensure_ascii=False) + "\n"


SUITE = Suite(
    tests=f"*{{.,_,-}}{{test,spec}}.{_SCRIPTS}",
    support=f"{{*.snap,*.snapshot,test.{_SCRIPTS},{{vitest,jest}}.setup.*,setupTests.*}}",
    runners=r"vitest|jest|mocha|ava|react-scripts test|bun test|npm run test$|(node|tsx) (\S+ )*--test",
    type_checkers=r"tsc|tsgo|vue-tsc",
    task_runners=r"turbo|nx|lerna|wireit|npm run|pnpm|yarn",
    settings={
        r"npm|pnpm|yarn|bun|node --run|run-[sp]": "{package.json,bunfig.toml}",
        r"turbo|nx": "{turbo.json,nx.json,project.json}",
        r"tsc|tsgo|vue-tsc|astro check|svelte-check": _TSCONFIG,
        r"vitest": "{vitest,vite}.{config,workspace}.*",
        r"jest|react-scripts": "{package.json,jest.config.*}",
        r"mocha": "{package.json,.mocharc*}",
        r"eslint": "{package.json,eslint.config.*,.eslintrc*,.eslintignore}",
        r"prettier": "{.prettierignore,.prettierrc*,prettier.config.*}",
        r"biome|oxlint": "{biome.json,biome.jsonc,.oxlintrc.json}",
    },
    suppression=r"(?m)^\s*(//+|/\*+) *@ts-nocheck\b"
    r"|^/\* *(eslint|oxlint)-disable *(--.*)?\*/(?![\s\S]*lint-enable)"
    r"|^// *biome-ignore-all lint:",
    missing_name=r"(?:Cannot find module|[Ee]xport named|exported member(?: named)?|Failed to resolve import"
    r"|Failed to load url|Property) ['\"]?([\w./@-]+)|(\w+)\)? is not a (?:function|constructor)",
    mix=_mix,
)
