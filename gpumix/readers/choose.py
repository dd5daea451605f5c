"""Choosing among the arrays that one file holds."""

from collections.abc import Mapping


def choose(candidates: Mapping[str, str], wanted: str | None, source: object) -> str:
    """The name of the wanted candidate, or of the only one. Never a guess.

    `candidates` maps each name to a few words that help to recognise it.
    """
    if wanted in candidates:
        return wanted
    if not candidates:
        raise ValueError(f"{source} holds no numeric array")
    if wanted is None and len(candidates) == 1:
        return next(iter(candidates))
    problem = "holds several candidates" if wanted is None else f"has no {wanted!r}"
    listing = ", ".join(f"{name!r} {detail}".strip() for name, detail in candidates.items())
    raise ValueError(f"{source} {problem}; choose with --variable (variable=) from: {listing}")
