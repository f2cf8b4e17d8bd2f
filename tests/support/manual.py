"""The manual's pages, and the examples in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = {page.stem: page for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}


def section(page, heading=""):
    """A whole page, or from one heading up to the next of any level."""
    text = PAGES[page].read_text()
    return re.search(rf"(?ms)^#+ {heading}\n.*?(?=^##|\Z)", text)[0] if heading else text


def blocks(text, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", text)


def lines(text):
    """Its shell lines, with continuations joined."""
    return "".join(blocks(text, "sh")).replace("\\\n", "").splitlines()
