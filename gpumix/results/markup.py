"""HTML in which all text is escaped unless `tag` made it, since file names can hold anything."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

VOID = ("br", "img")


class Html(str):
    """Text that is already markup."""


def tag(name: str, /, *children: Any, **attributes: str) -> Html:
    """An attribute that is a Python keyword takes a trailing underscore: `class_`."""
    pairs = "".join(f' {key.rstrip("_")}="{escape(value)}"' for key, value in attributes.items())
    closing = "" if name in VOID else f"</{name}>"
    return Html(f"<{name}{pairs}>{join(children)}{closing}")


def join(parts: Iterable[Any]) -> Html:
    return Html("".join(part if isinstance(part, Html) else escape(str(part)) for part in parts))


def bullets(items: Iterable[Any]) -> Html:
    return tag("ul", *(tag("li", item) for item in items))


def table(rows: Iterable[Sequence[Any]], header: Sequence[Any] = ()) -> Html:
    """The first cell of each row names it."""
    head = tag("thead", tag("tr", *(tag("th", cell) for cell in header))) if header else ""
    body = (tag("tr", tag("th", name), *(tag("td", c) for c in cells)) for name, *cells in rows)
    return tag("table", head, tag("tbody", *body))
