"""Writes the boundary's result as JUnit XML. A tree that is not sealed never gives a green file."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from epicgate.checks.outcomes import Source, Status
from epicgate.gate.boundary.run import BoundaryResult
from epicgate.output.checks import Excerpts, failure_text, headline
from epicgate.output.text import printable
from epicgate.system.secrets import masker

_KINDS = {
    Status.FAILED: "failure",
    Status.TIMEOUT: "error",
    Status.UNAVAILABLE: "error",
    Status.STALE: "error",
}


def junit_xml(result: BoundaryResult, excerpts: Excerpts, plan: bool) -> str:
    suite = Element("testsuite", name="boundary")
    for check in result.checks:
        case = _case(
            suite, "boundary", check.label, (check.seconds or 0) if check.source == Source.RAN else 0
        )
        if check.status in _KINDS:
            _mark(case, _KINDS[check.status], headline(check), failure_text(check, excerpts))
        elif check.status != Status.PASSED:
            _mark(case, "skipped", headline(check))
    for proof in result.restores:
        case = _case(suite, "restore", proof.path)
        if not proof.ok:
            _mark(case, "failure", f"{proof.path} is not as in {proof.source}: {proof.problem}")
    if not result.sealed and suite.find("*/failure") is None and suite.find("*/error") is None:
        _mark(
            _case(suite, "boundary", "seal"),
            "skipped" if plan else "error",
            f"Not sealed: {result.unsealed_because}.",
        )
    return _document(suite)


def junit_error(message: str) -> str:
    suite = Element("testsuite", name="boundary")
    _mark(_case(suite, "boundary", "seal"), "error", message)
    return _document(suite)


def _case(suite: Element, group: str, name: str, seconds: float = 0) -> Element:
    return SubElement(suite, "testcase", classname=group, name=_clean(name), time=f"{seconds:.3f}")


def _mark(case: Element, kind: str, message: str, detail: str = "") -> None:
    SubElement(case, kind, message=_clean(message)).text = _clean(detail) or None


def _clean(text: str) -> str:
    """Makes text fit for XML, which has no way to write most control characters."""
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(masker()(text)))


def _document(suite: Element) -> str:
    totals = {
        "tests": str(len(suite)),
        "failures": str(len(suite.findall("*/failure"))),
        "errors": str(len(suite.findall("*/error"))),
        "time": f"{sum(float(case.attrib['time']) for case in suite):.3f}",
    }
    suite.attrib |= totals | {"skipped": str(len(suite.findall("*/skipped")))}
    suites = Element("testsuites", {"name": "epicgate", **totals})
    suites.append(suite)
    indent(suites)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(suites, encoding="unicode")}\n'
