from support.guarded_tree import template, tree  # noqa: F401
