"""Money, times, states and changes, as people read them."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from kubefirm.cli.output import Part, Styled

_COLOURS = {
    "green": ("completed", "approved", "active", "delivered", "allow"),
    "red": ("failed", "rejected", "terminated", "block"),
    "yellow": ("pending", "blocked", "paused", "flag", "review"),
    "cyan": ("running", "in_progress"),
}


def usd(amount: str | None) -> str:
    """Cents, or as many places as a small amount needs to show. -o json and csv are exact."""
    if amount is None:
        return "-"
    value = float(amount)
    if value == 0 or value >= 1:
        return f"${value:,.2f}"
    if value < 0.000001:
        return "<$0.000001"
    digits = f"{value:.{4 if value >= 0.001 else 6}f}"
    return f"${digits[:4]}{digits[4:].rstrip('0')}"


def bar(spent: str, budget: str, width: int = 20) -> list[Part]:
    share = float(spent) / float(budget) if float(budget) else 1
    full = min(int(share * width), width)
    colour = "red" if share >= 1 else "yellow" if share >= 0.8 else "green"
    return [Styled("█" * full, colour), Styled("░" * (width - full), "dim"), f" {int(share * 100):3}%"]


def span(seconds: float) -> str:
    for unit, size, small, small_size in (("d", 86400, "h", 3600), ("h", 3600, "m", 60), ("m", 60, "s", 1)):
        if seconds >= size:
            whole, rest = int(seconds // size), int(seconds % size // small_size)
            return f"{whole}{unit}" + (f"{rest}{small}" if rest and whole < 10 else "")
    return f"{max(int(seconds), 0)}s"


def seconds(start: str | None, end: str | None) -> float:
    first, last = (datetime.fromisoformat(moment) if moment else datetime.now(UTC) for moment in (start, end))
    return (last - first).total_seconds()


def age(moment: str) -> str:
    return span(seconds(moment, None))


def until(moment: str) -> str:
    return span(seconds(None, moment))


def took(run: Mapping[str, Any]) -> str:
    if not run["startedAt"]:
        return "-"
    length = seconds(run["startedAt"], run["completedAt"])
    return f"{max(length, 0):.1f}s" if length < 10 else span(length)


def clock(moment: str) -> str:
    """In the user's own time zone."""
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M:%S}"


def state(word: str) -> Styled:
    return Styled(word, next((colour for colour, words in _COLOURS.items() if word in words), ""))


def why(cause: Mapping[str, Any] | None) -> str:
    """Of a wait, a setback, a condition or a failed run."""
    return ": ".join(filter(None, (cause.get("reason"), cause.get("message")))) if cause else ""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + "s" * (number != 1)


def detail(entry: Mapping[str, Any]) -> str:
    """What an entry of the activity log changed."""

    def shown(value: object) -> str:
        return value if isinstance(value, str) else "unset" if value is None else json.dumps(value, ensure_ascii=False)

    before, after = entry["before"] or {}, entry["after"] or {}
    if entry["action"].endswith(".created"):
        after = {key: after[key] for key in ("title", "role", "assignee", "monthlyBudgetUSD") if key in after}
    return ", ".join(
        f"{key}: {shown(before[key])} → {shown(value)}"
        if before.get(key) not in (None, value)
        else f"{key}: {shown(value)[: 8 if key == 'run' else None]}"
        for key, value in sorted(after.items(), key=lambda field: field[0] != "status")
        if key != "subject" and (value is not None or before.get(key) is not None)  # that is the entry's object
    )
