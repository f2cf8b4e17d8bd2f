"""Stored words come back as enums, and a word that no release wrote is damage."""

import pytest

from epicgate.epic.access import require_board
from epicgate.epic.damage import check_state
from epicgate.gate.audit.run import AssertionStatus, audit
from epicgate.history.proofs import RestoreOrigin, watched
from epicgate.state.database import StateDamaged
from epicgate.state.records import CardStatus, EpicOutcome, EscalationStatus, latest_epic


def test_records_are_read_back_with_enums(project, workspace):
    project.write("a.txt", "a\n")
    project.claim("holder", "a.txt", body="Keep it.")
    project.run("card.add", "rival", "--owns", "a.txt", "--body", "Change it.")
    project.run("restore", "--copy", "a.txt", "--path", "b.txt")
    project.run("escalate", "--card", "rival", "--against", "holder")
    board = require_board(workspace)
    assert board.card("holder").status is CardStatus.BLOCKED
    assert board.card("holder").blocked_from is CardStatus.ACTIVE
    assert board.escalations()[0].status is EscalationStatus.OPEN
    assert watched(workspace)[0].origin is RestoreOrigin.RESTORE

    project.run("finish", "--abandon", "--reason", "Enough.")
    assert latest_epic(workspace.db, workspace.repo.worktree).outcome is EpicOutcome.ABANDONED
    recorded = audit(workspace)
    assert {type(each.status) for each in recorded.claims} == {AssertionStatus}
    assert recorded.restores[0].origin is RestoreOrigin.RESTORE


def test_an_unknown_status_is_damage(project, workspace):
    project.run("card.add", "one", "--owns", "a.txt")
    workspace.db.write("UPDATE cards SET status = 'actiwe'")
    with pytest.raises(StateDamaged):
        check_state(workspace.db)
