"""Which changes to epic.toml need consent."""

import pytest

from epicgate.config.validate import validate
from epicgate.gate.boundary.rules import weakened

BEFORE = """
[checks.t]
run = "true"
timeout = 5
fail_on = ["x"]
inputs = ["src/"]
[checks.lint]
run = "sh -n {file}"
[changes.sh]
paths = ["*.sh"]
run = ["lint"]
[boundary]
steps = ["t"]
left_to_ci = ["e2e"]
[storage]
paths = ["data/"]
[generated]
paths = ["gen/"]
[shared]
paths = ["NEWS"]
[guard]
deny = ["rm"]
[tools.jq]
version = ">=1.6"
"""


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ('run = ["lint"]', "run = []", "changes.sh run"),
        ('["*.sh"]', '["*.sh", "!job.sh"]', "changes.sh paths"),
        ("sh -n {file}", "true {file}", "lint run"),
        ('["data/"]', "[]", "storage paths"),
        ('["gen/"]', '["gen/a"]', "generated paths"),
        ('["NEWS"]', '["NEWS", "src/"]', "shared paths"),
        ('["rm"]', "[]", "guard deny"),
        ('["e2e"]', "[]", "boundary left_to_ci"),
        (">=1.6", ">=1", "tools.jq version"),
        ('["x"]', "[]", "t fail_on"),
        ("timeout = 5", 'writes = ["data/"]', "t writes"),
        ("timeout = 5", 'when = ["src/"]', "t when"),
        ("timeout = 5", "isolate = false", "t isolate"),
        ('run = "sh -n {file}"', 'run = "sh -n {file}"\npart_of = "t"', "lint part_of"),
        ("timeout = 5", "timeout = 50\ncache = false", None),
        ('["x"]', '["x", "y"]', None),
        ('["src/"]', '["src/", "lib/"]', None),
        ('["data/"]', '["data/", "db/"]', None),
        ('steps = ["t"]', 'steps = ["t", "lint"]', None),
    ],
)
def test_only_a_weakening_needs_consent(old, new, named):
    changes = weakened(validate(BEFORE), validate(BEFORE.replace(old, new)))
    assert [f"{each.check} {each.key}" for each in changes] == ([named] if named else [])
