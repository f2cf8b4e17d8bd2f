"""The boundary's result for CI: a JUnit file, and GitHub Actions' annotations and step summary."""

import os
from collections.abc import Callable

from epicgate.errors import GateError
from epicgate.gate.boundary.run import BoundaryResult
from epicgate.report import destination
from epicgate.state.workspace import Workspace


def published(
    workspace: Workspace, run: Callable[[], BoundaryResult], junit: str | None, plan: bool
) -> BoundaryResult:
    github = os.environ.get("GITHUB_ACTIONS") == "true" and not plan
    path = None if junit is None else destination.prepare(workspace, "--junit", junit)
    if path is None and not github:
        return run()
    from epicgate.report import actions
    from epicgate.report.junit import junit_error, junit_xml

    if path:  # first, so that a pass that is killed cannot leave an earlier green file behind
        destination.write(path, junit_error("The boundary did not end."))
    try:
        result = run()
    except GateError as error:
        if path:
            destination.write(path, junit_error(error.message))
        if github:
            actions.publish_error(error)
        raise
    if path:
        destination.write(path, junit_xml(workspace, result, plan))
    if github:
        actions.publish(workspace, result)
    return result
