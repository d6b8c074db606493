"""Hints about conditions. In plain Python each returns its argument."""

from typing import TypeVar

T = TypeVar("T")


def likely(condition: T, /) -> T:
    """Says that `condition` nearly always holds, so that a branch on it is cheap."""
    return condition


def unlikely(condition: T, /) -> T:
    """Says that `condition` nearly never holds, so that a branch on it is cheap."""
    return condition


def unpredictable(condition: T, /) -> T:
    """Says that `condition` follows no pattern, so that a conditional move beats a branch."""
    return condition
