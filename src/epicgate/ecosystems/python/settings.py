"""Reads a Python tool's settings from whichever of its files a project uses."""

import configparser
import tomllib
from collections.abc import Iterable
from typing import Any

from epicgate.ecosystems.related import Inquiry, Untrusted


def first_section(inquiry: Inquiry, places: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """Returns the first section that exists. Each place is a file in the check's folder, and a section."""
    for name, section in places:
        text = inquiry.text(inquiry.from_root(name))
        try:
            if name.endswith(".toml"):
                table = tomllib.loads(text)
                for key in section.split("."):
                    table = table[key]
                return dict(table)
            parser = configparser.ConfigParser(interpolation=None, strict=False)
            parser.read_string(text)
            return dict(parser[section])
        except KeyError:
            continue
        except (ValueError, TypeError, configparser.Error) as error:
            raise Untrusted(f"{name} cannot be read") from error
    return {}
