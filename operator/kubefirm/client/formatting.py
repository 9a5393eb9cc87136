"""Money, times, statuses, org trees and untrusted text, formatted for both the terminal and the dashboard."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from kubefirm.client import Json

_NOT_PLAIN_ASCII = re.compile(r"[^\n\t -~]")
_JOINERS = "\u200c\u200d"  # Persian, Indic scripts and emoji need them
_STATUS_COLORS = {
    "green": ("completed", "approved", "active", "delivered", "allow"),
    "red": ("failed", "rejected", "terminated", "block"),
    "yellow": ("pending", "blocked", "paused", "flag", "review"),
    "cyan": ("running", "in_progress"),
}


class Styled(NamedTuple):
    text: str
    style: str = ""


def escape_controls(text: str, *, strict: bool = False) -> str:
    """Escapes control and bidi characters, as \\x1b. `strict` escapes every invisible one, for text to be approved."""

    def escape(match: re.Match[str]) -> str:
        character = match[0]
        if strict:
            hidden = not character.isprintable() or any(
                word in unicodedata.name(character, "") for word in ("VARIATION SELECTOR", "FILLER", "JOINER")
            )
        else:
            hidden = unicodedata.category(character) in ("Cc", "Cf", "Cs", "Zl", "Zp") and character not in _JOINERS
        return character.encode("unicode_escape").decode() if hidden else character

    return _NOT_PLAIN_ASCII.sub(escape, text if strict else text.replace("\r\n", "\n"))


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


def format_seconds(seconds: float) -> str:
    """Such as 2h5m. From ten of a unit on, the smaller unit is left out."""
    for unit, size, subunit, subunit_size in (("d", 86400, "h", 3600), ("h", 3600, "m", 60), ("m", 60, "s", 1)):
        if seconds >= size:
            whole, rest = int(seconds // size), int(seconds % size // subunit_size)
            return f"{whole}{unit}" + (f"{rest}{subunit}" if rest and whole < 10 else "")
    return f"{max(int(seconds), 0)}s"


def seconds_between(start: str | None, end: str | None) -> float:
    """None stands for now."""
    first, last = (datetime.fromisoformat(timestamp) if timestamp else datetime.now(UTC) for timestamp in (start, end))
    return (last - first).total_seconds()


def age(timestamp: str) -> str:
    return format_seconds(seconds_between(timestamp, None))


def until(timestamp: str) -> str:
    return format_seconds(seconds_between(None, timestamp))


def run_duration(run: Json) -> str:
    if not run["startedAt"]:
        return "-"
    seconds = seconds_between(run["startedAt"], run["completedAt"])
    return f"{max(seconds, 0):.1f}s" if seconds < 10 else format_seconds(seconds)


def local_time(timestamp: str) -> str:
    return f"{datetime.fromisoformat(timestamp).astimezone():%Y-%m-%d %H:%M:%S}"


def colored_status(status: str) -> Styled:
    return Styled(status, next((color for color, statuses in _STATUS_COLORS.items() if status in statuses), ""))


def describe_cause(cause: Json | None) -> str:
    """The reason and message of a wait, a condition or a failure."""
    return ": ".join(filter(None, (cause.get("reason"), cause.get("message")))) if cause else ""


def describe_step(step: Json) -> Styled:
    """What to say of a step, unless it has simply succeeded."""
    held = f" {usd(step['heldUSD'])} is held for it." if step["heldUSD"] else ""
    return {
        "failed": Styled(step["error"] or "Failed", "red"),
        "refused": Styled(step["error"] or "The gateway refused the call.", "red"),
        "in_flight": Styled(f"In flight for {age(step['createdAt'])}.{held}", "cyan"),
        "waiting": Styled(f"Waiting. {step['error']}", "yellow"),
        "lost": Styled(f"The call was made, but its outcome was not recorded.{held}", "yellow"),
        "unrecorded": Styled("The call was made. It has no transcript.", "dim"),
        "reported": Styled("Spent outside the gateway, as the agent has reported.", "dim"),
    }.get(step["state"], Styled(""))


def pluralize(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + "s" * (number != 1)


def describe_changes(entry: Json) -> str:
    """What an entry of the activity log changed."""

    def as_text(value: object) -> str:
        return value if isinstance(value, str) else "unset" if value is None else json.dumps(value, ensure_ascii=False)

    before, after = entry["before"] or {}, entry["after"] or {}
    if entry["action"].endswith(".created"):
        after = {key: after[key] for key in ("title", "role", "assignee", "monthlyBudgetUSD") if key in after}
    changes = []
    for key in sorted(after, key=lambda key: key != "status"):
        old, new = before.get(key), after[key]
        if key == "subject" or (old is None and new is None):  # the subject is shown as the entry's object
            continue
        if old not in (None, new):
            changes.append(f"{key}: {as_text(old)} → {as_text(new)}")
        else:
            changes.append(f"{key}: {as_text(new)[:8] if key == 'run' else as_text(new)}")
    return ", ".join(changes)


def org_tree(agents: list[Json], top: str | None = None) -> Iterator[tuple[str, Json]]:
    """Each agent once, after its manager, with the tree lines to print before it. Cycles come last."""
    names, reports, visited = {agent["name"] for agent in agents}, defaultdict(list), set()
    for agent in agents:
        reports[agent["reportsTo"]].append(agent)
    roots = sorted(agents, key=lambda agent: agent["reportsTo"] in names)
    stack = [("", "", agent) for agent in reversed(roots) if top in (None, agent["name"])]
    while stack:
        prefix, indent, agent = stack.pop()
        if agent["name"] in visited:
            continue
        visited.add(agent["name"])
        yield prefix, agent
        below = [report for report in reports[agent["name"]] if report["name"] not in visited]
        for n, report in enumerate(reversed(below)):
            stack.append((indent + ("├─ " if n else "└─ "), indent + ("│  " if n else "   "), report))
