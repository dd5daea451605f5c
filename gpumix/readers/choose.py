"""Choosing among the arrays, columns and channels that one file holds. Never a guess."""

import re

from gpumix.readers.clock import split_unit
from gpumix.readers.errors import InputError
from gpumix.readers.stored import Contents, Stored
from gpumix.readers.views import views

MAX_LISTED = 40


def choose(arrays: Contents, wanted: str | None, source: str) -> tuple[str, Stored]:
    """The wanted candidate, or the only one, with its full name."""
    candidates = _candidates(arrays)
    if not candidates:
        raise InputError(f"{source} holds no numbers to fit, times and indices aside")
    if wanted is not None and set(candidates) == {""}:
        raise InputError(f"{source} is a single array, so there is no {wanted!r} to choose")
    if wanted in candidates:
        return wanted, candidates[wanted]
    matches = [name for name in candidates if wanted is None or _answers_to(name, wanted)]
    if len(matches) == 1:
        return matches[0], candidates[matches[0]]
    problem = "holds several candidates" if matches else f"has no {wanted!r} to fit"
    listed = [f"{name!r} {candidates[name].shape}" for name in matches or candidates]
    if len(listed) > MAX_LISTED:
        listed[MAX_LISTED:] = [f"and {len(listed) - MAX_LISTED:,} more"]
    raise InputError(
        f"{source} {problem}; choose with --variable (variable=) from: {', '.join(listed)}"
    )


def choose_with_dark(
    arrays: Contents, wanted: str | None, source: str
) -> tuple[Stored, Stored | None]:
    """A container of exactly `frames` and `dark`, sub-groups aside, needs no choice."""
    paired = {name for name in arrays if "/" not in name} == {"frames", "dark"}
    name, chosen = choose(arrays, "frames" if paired and wanted is None else wanted, source)
    array_name, _, view = name.partition(":")
    if not paired or array_name != "frames":
        return chosen, None
    return chosen, choose_dark(arrays, view or None, source)


def choose_dark(arrays: Contents, wanted: str | None, source: str) -> Stored:
    if "dark" in arrays and wanted not in _candidates(arrays):
        arrays = {"dark": arrays["dark"]}
        if len(_candidates(arrays)) == 1:
            wanted = None
    return choose(arrays, wanted, source)[1]


def _candidates(arrays: Contents) -> Contents:
    return {
        ":".join(filter(None, (name, view))): stored
        for name, array in arrays.items()
        for view, stored in views(array).items()
    }


def _answers_to(name: str, wanted: str) -> bool:
    """Case, the unit and the group may be left out, and so may the array or the channel."""
    bare = split_unit(name)[0]
    spellings = {name, bare, name.partition(":")[0], re.split("[/:]", bare)[-1]}
    return wanted.strip().lstrip("/").casefold() in {text.casefold() for text in spellings}
