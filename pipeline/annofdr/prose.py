"""Counts and lists in English."""

from collections.abc import Sequence


def counted(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def not_used(number: int, one: str, where: object, why: str) -> str:
    """As in "3 rows of FILE were not used: no position"."""
    return f"{counted(number, one)} of {where} {'was' if number == 1 else 'were'} not used: {why}."


def listed(items: Sequence[str], most: int | None = None) -> str:
    """As in "a, b and c", or "a, b and 5 more"."""
    shown = [*items[:most], f"{len(items) - most:,} more"] if most and len(items) > most + 1 else list(items)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
