"""Writes an epic's summary as one web page, which has no script and fetches nothing."""

import time
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

import epicgate.output.summary
from epicgate import __version__
from epicgate.gate.summary import Summary
from epicgate.gate.timeline import Span
from epicgate.output.review import review_sentences
from epicgate.output.summary import tally
from epicgate.output.text import clock, colour, duration, printable
from epicgate.system.secrets import masker

_TICKS = 4


class Bar(NamedTuple):
    span: Span
    left: float  # percent
    width: float


def page(summary: Summary) -> str:
    mask, folder = masker(), files("epicgate.output")

    def shown(value: object) -> object:
        plain = isinstance(value, str) and not isinstance(value, Markup)
        return printable(mask(str(value).replace("\r\n", "\n"))) if plain else value

    jinja = Environment(
        autoescape=True, undefined=StrictUndefined, finalize=shown, trim_blocks=True, lstrip_blocks=True
    )
    jinja.filters |= {"clock": clock, "duration": duration, "colour": colour}
    began = summary.epic.started_at
    # An epic that was left open overnight should not squeeze its work into a corner.
    length = max(max((span.ended for span in summary.timeline), default=summary.until) - began, 0.001)
    return jinja.from_string(folder.joinpath("page.html").read_text("utf-8")).render(
        vars(summary),
        summary=summary,
        reviewed=review_sentences(summary.review),
        words=epicgate.output.summary,
        tally=tally(summary.claims),
        groups=_groups(summary.timeline, began, length),
        ticks=[_tick(began, length, number) for number in range(_TICKS + 1)],
        style=Markup(folder.joinpath("page.css").read_text("utf-8")),
        version=__version__,
    )


def _groups(spans: list[Span], began: float, length: float) -> dict[str, dict[str, list[Bar]]]:
    groups: dict[str, dict[str, list[Bar]]] = {}
    for span in spans:
        left, width = (span.began - began) / length, max(span.ended - span.began, 0) / length
        bar = Bar(span, round(100 * left, 2), round(100 * width, 2))
        groups.setdefault(span.group, {}).setdefault(span.lane, []).append(bar)
    return groups


def _tick(began: float, length: float, number: int) -> str:
    shape = "%H:%M:%S" if length < 3_600 else "%H:%M" if length < 86_400 else "%b %d %H:%M"
    return time.strftime(shape, time.localtime(began + length * number / _TICKS))
