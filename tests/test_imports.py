"""Keeps the modules within a layer free of import circles, which the layers contract does not see."""

from graphlib import CycleError, TopologicalSorter

import grimp


def circle_in(imports):
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        return error.args[1][::-1]
    return None


def test_no_module_imports_itself_through_others():
    graph = grimp.build_graph("epicgate", exclude_type_checking_imports=True, cache_dir=None)
    # The package itself gives __version__ to every layer, and imports the top layers only when called.
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules - {"epicgate"}}
    assert "epicgate.guard.git" in imports["epicgate.guard.programs"], "late imports must count"
    assert circle_in(imports) is None
