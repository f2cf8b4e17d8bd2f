"""Reads a project's CI into jobs of shell lines. What each line is for is decided in ../survey.py."""

import re
import sys
from collections.abc import Sequence
from typing import NamedTuple

from epicgate.ecosystems.effects import Effect
from epicgate.ecosystems.steps import ProjectCall

SECRETS = "it needs secrets"
SERVICES = "its job uses a service that CI starts"
RELEASE = "its job publishes"
MAY_FAIL = "CI lets it fail"
OTHER_PLATFORM = "it is for another platform or toolchain"
ON_MACOS = "CI runs it on macOS"
NOT_ON_CHANGES = "CI does not run it for an ordinary change"
UNREAD = "init cannot read it"
OUR_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
PROCESSORS = "x86_64|aarch64|arm(?:v[67]|64|(?=-))|i686|s390x|powerpc|ppc64|riscv|thumb|mips|wasm32"
PUBLISHING = re.compile(r"(?i)deploy|publish|release(?![-_ ]?(mode|build))|(?<![a-z])pages")


class CiStep(NamedTuple):
    """One step of a job."""

    script: ProjectCall
    why_not: str = ""  # why it cannot be a boundary step, if that is known before its commands are read
    is_shell: bool = True  # false: the text only names something, such as an action
    effect: Effect | None = None  # of such a step on the lines after it


class CiJob(NamedTuple):
    source: str  # the file that has it
    name: str
    lines: Sequence[CiStep]
    why_not: str = ""  # for every line
    needs: str = ""  # SECRETS or SERVICES: then only lines that run none of the project's code can be steps
    doubt: str = ""  # a reason to take only the lines that are plainly checks


def unread(source: str, what: str) -> CiJob:
    return CiJob(source, what, [CiStep(ProjectCall(what), UNREAD, is_shell=False)])
