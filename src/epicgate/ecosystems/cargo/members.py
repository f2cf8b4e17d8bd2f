"""Asks cargo for a workspace's members."""

import json
import posixpath
from typing import Any

from epicgate.ecosystems.related import Inquiry

_METADATA = ("cargo", "metadata", "--no-deps", "--offline", "--format-version=1")


def listed_members(inquiry: Inquiry) -> dict[str, dict[str, Any]]:
    """Returns each member's metadata, by its folder."""
    packages = json.loads(inquiry.ask_about_layout(_METADATA))["packages"]
    return {posixpath.dirname(inquiry.from_root(each["manifest_path"])): each for each in packages}
