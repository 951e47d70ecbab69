"""The base of every refusal that is meant for the user's eyes, and the wording that they share."""

from collections.abc import Iterable
from difflib import get_close_matches


class CellSceneError(Exception):
    """Its text names the cause and the remedy; the command line prints it and exits 1."""

    def as_json(self) -> dict[str, object]:
        return {"ok": False, "error": str(self)}


def near_matches(name: str, known: Iterable[str]) -> list[str]:
    return get_close_matches(name, list(known), n=3)


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, with its leading space; empty if nothing is near."""
    near = near_matches(name, known)
    return f" Did you mean {' or '.join(map(repr, near))}?" if near else ""
