"""Prints other people's text so that it can't move the cursor or recolour the terminal."""

import json
from typing import Any


def printable(text: str) -> str:
    """Control and direction characters become JSON escapes, such as \\u001b."""
    return "".join(each if each.isprintable() else json.dumps(each)[1:-1] for each in text)


def json_line(value: Any) -> str:
    return printable(json.dumps(value, ensure_ascii=False))
