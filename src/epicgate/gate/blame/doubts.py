"""Says why a card's change may not be at fault, although it fails alone. A doubt never gives a pass."""

from collections.abc import Mapping, Sequence

from epicgate.checks import logs
from epicgate.checks.outcomes import Status
from epicgate.ecosystems.languages import is_source
from epicgate.gate.blame.experiments import Experiments
from epicgate.gate.blame.planner import Members
from epicgate.gate.blame.survey import Group, TreeSurvey
from epicgate.gate.judge.versions import Versions
from epicgate.tree.content import overlay
from epicgate.wording import some


def doubts_about(
    experiments: Experiments,
    survey: TreeSurvey,
    culprits: Sequence[Members],
    log_of: Mapping[Members, str | None],
) -> dict[Members, str]:
    """Returns a reason for each of the culprits that may be innocent."""
    groups = {each: survey.groups_in(each) for each in culprits}
    said = {each: "\n".join(logs.lines_of(experiments.workspace, log_of.get(each))) for each in culprits}

    def lacks(one: Members, other: Members) -> set[str]:
        added = _added_by(experiments, survey, groups[other])
        return added.missing_names(said[one]) - added.missing_names(said[other])

    found = {}
    for one in (each for each in culprits if len(groups[each]) == 1):
        for other in (each for each in culprits if each != one):
            if (names := lacks(one, other)) and not lacks(other, one):
                theirs = some(map(str, groups[other]))
                found[one] = f"it needs {some(sorted(names), 3)} from {theirs}, which has to be mended first"
        group, sound = groups[one][0], [g for g in survey.groups if not any(g.key in c for c in culprits)]
        if reason := (
            found.get(one)
            or _anothers_names(experiments, survey, group, said[one], sound)
            or _anothers_lines(experiments, survey, group)
        ):
            found[one] = reason
    return found


def _added_by(experiments: Experiments, survey: TreeSurvey, groups: list[Group]) -> Versions:
    return Versions(experiments.workspace, survey.content(groups), survey.content([]))


def _anothers_names(
    experiments: Experiments, survey: TreeSurvey, group: Group, said: str, others: list[Group]
) -> str:
    """Returns a reason if the card, alone, misses names that others add. Their new code may hold the bug."""
    if not _added_by(experiments, survey, others).missing_names(said):
        return ""
    giving = [other for other in others if _added_by(experiments, survey, [other]).missing_names(said)]
    added, theirs = _added_by(experiments, survey, giving), some(map(str, giving))
    together = experiments.run(survey.content([group, *giving]), f"{group} with {theirs}")
    still = "\n".join(logs.lines_of(experiments.workspace, together.log))
    names = added.missing_names(said) - added.missing_names(still)
    return f"it needs {some(sorted(names), 3)} from {theirs}, so the fault may be in either" if names else ""


def _anothers_lines(experiments: Experiments, survey: TreeSurvey, group: Group) -> str:
    """Returns a reason if the card fails only through shared lines that the hooks did not see it write."""
    others = survey.shared.other_authors(group.card.id) if survey.shared and group.card else {}
    if not (paths := [path for path in others if path in group.changes and is_source(path)]):
        return ""
    base = survey.content([])
    content = overlay(survey.content([group]), {path: base.get(path) for path in paths})
    if content != base and experiments.run(content, f"{group}, less shared files").status == Status.FAILED:
        return ""
    cards = some(sorted({f"card {card}" for path in paths for card in others[path]}))
    return f"it fails only with the changes to {some(paths)}, which may be yours or those of {cards}"
