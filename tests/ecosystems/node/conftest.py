from support.node_packages import lend, packages, with_node, workspace  # noqa: F401
