import pytest

from support.shared_tree import SharedTree


@pytest.fixture
def shared(project):
    """Returns an epic in which the cards a and b are active."""
    tree = SharedTree(project)
    tree.claim("a", "b")
    return tree
