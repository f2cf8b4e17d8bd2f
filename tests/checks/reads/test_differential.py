import pytest

from support.differential import World

pytestmark = pytest.mark.slow


@pytest.mark.usefixtures("with_node")
@pytest.mark.parametrize(("portable", "rounds"), [(False, 10), (True, 4)], ids=["observed", "portable"])
def test_a_fresh_run_agrees_with_every_seal(project, packages, portable, rounds):
    world = World(project, packages / "typescript", seed=1, portable=portable)
    for _ in range(rounds):
        world.play()
    assert (world.false_seals, world.false_refusals) == ([], [])
    assert world.counts["breaks"] and world.counts["seals"]
