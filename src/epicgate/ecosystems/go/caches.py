"""`go test` reuses a result if the files that the test opened keep their time and size.

It never looks again at one outside the module. Sources it compares by content.
"""

import re
from collections.abc import Collection

from epicgate.ecosystems.caches import CacheContext, Clearing, ToolCache, names_program, text_of

_FORGET_RESULTS = Clearing(command=("go", "clean", "-testcache"))  # compiled packages stay


def _stale_results(context: CacheContext) -> Clearing:
    if context.cold and not context.during_run and context.folders_with("go.mod"):
        return _FORGET_RESULTS
    data = [change for change in context.changes if not change.path.endswith(".go")]
    modules = [f"{folder}/" for folder in context.folders_with("go.mod")] if data else []
    missed = any(
        change.looks_unchanged
        or context.during_run
        or not (context.observed or all(map(change.path.startswith, modules)))
        for change in data
    )
    return _FORGET_RESULTS if modules and missed else Clearing()


def _results_reused(context: CacheContext, opened: Collection[str], log: str) -> Clearing:
    ran_go = any(path.endswith("/go.mod") for path in opened)
    return _FORGET_RESULTS if ran_go and re.search(r"(\t|\\t)\(cached\)", text_of(log)) else Clearing()


GO_TEST = ToolCache(
    "go", ("",), _stale_results, lambda words: names_program(words, "go", "gotestsum"), _results_reused
)
CACHES = (GO_TEST,)
