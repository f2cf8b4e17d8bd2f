"""Lists the ecosystems."""

from epicgate.ecosystems.cargo.ecosystem import CARGO
from epicgate.ecosystems.go.ecosystem import GO
from epicgate.ecosystems.node.ecosystem import NODE
from epicgate.ecosystems.python.ecosystem import PYTHON

ECOSYSTEMS = (NODE, PYTHON, CARGO, GO)
