"""Lists every tool's cache that is known to go by files' times."""

from epicgate.ecosystems.cargo.caches import CARGO
from epicgate.ecosystems.go.caches import GO_TEST
from epicgate.ecosystems.node.caches import ESLINT, TSC
from epicgate.ecosystems.python.caches import BYTECODE, MYPY, RUFF

TOOL_CACHES = (BYTECODE, MYPY, RUFF, TSC, ESLINT, CARGO, GO_TEST)
