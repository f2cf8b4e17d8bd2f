from functools import partial

import pytest

from epicgate.tree.repo import Repo
from support.versions import Versions


@pytest.fixture(scope="session")
def history(tmp_path_factory):
    """Starts a file's history from a text. The folder is only a place to run `git diff` in."""
    folder = str(tmp_path_factory.mktemp("diffs"))
    return partial(Versions, Repo(folder, folder, folder))
