from support.node_packages import lend, packages, with_node  # noqa: F401
