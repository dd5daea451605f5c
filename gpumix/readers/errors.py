"""One clear error for a damaged file, and one for a library that is not installed."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec


class InputError(ValueError):
    """A refusal that already names the file and the cause."""


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Libraries meet damaged bytes with every kind of exception, and rarely name the file."""
    try:
        yield
    except (InputError, ImportError, PermissionError):
        raise
    except Exception as error:
        cause = str(error) or type(error).__name__
        raise InputError(f"cannot read {source}: {cause}") from error


def require(module: str, extra: str, purpose: object) -> None:
    if find_spec(module) is None:
        raise ImportError(f"{purpose} needs {module}: install gpumix with its {extra} extra")
