"""What each page reads, and how it is rendered. Its template has the same name."""

import json
from collections.abc import Callable, Mapping
from datetime import date, timedelta
from typing import get_args
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined

from kubefirm.api.budgets import WARNING_SHARE
from kubefirm.api.issue import Phase
from kubefirm.client import Client, Json, formatting
from kubefirm.client.approvals import lines, subject
from kubefirm.dashboard import charts, org_chart

Query = Mapping[str, str]
ROWS = 50
CARDS = 20
OVERVIEW_ROWS = 5


def _read_page(client: Client, route: str, query: Query, *filters: str, limit: int = ROWS, **fixed: str) -> Json:
    """One page of a list. Each list has its own cursor parameter, so that several lists can share a URL."""
    cursor = f"after-{fixed.get('phase') or fixed.get('status') or route}"
    parameters = {name: query.get(name) for name in filters} | fixed
    return client.read(route, limit=limit, after=query.get(cursor), **parameters) | {"cursor": cursor}


def overview(client: Client, query: Query) -> Json:
    return {
        "stuck": client.read("issues", stuck=True, limit=OVERVIEW_ROWS),
        "runs": client.read("runs", limit=OVERVIEW_ROWS),
        "spenders": client.read("costs", by="agent", limit=OVERVIEW_ROWS),
    }


def org(client: Client, query: Query) -> Json:
    agents = list(client.read_items("agents"))
    return {"chart": org_chart.page(agents, top=query.get("top"), after=query.get("after-agents", ""))}


def issues(client: Client, query: Query) -> Json:
    phases = get_args(Phase)
    columns = {phase: _read_page(client, "issues", query, "agent", limit=CARDS, phase=phase) for phase in phases}
    return {"columns": columns}


def issue(client: Client, query: Query) -> Json:
    record = client.read("issue", issue=query.get("name"))
    return {
        "issue": record,
        "runs": _read_page(client, "runs", query, issue=record["name"]),
        "subtasks": _read_page(client, "issues", query, limit=CARDS, parent=record["name"]),
        "comments": _read_page(client, "comments", query, issue=record["name"]),
    }


def runs(client: Client, query: Query) -> Json:
    return {"runs": _read_page(client, "runs", query, "agent", "status")}


def run(client: Client, query: Query) -> Json:
    record = client.read("run", run=query.get("id"))
    parts = {part: _read_page(client, part, query, run=record["id"]) for part in ("steps", "messages", "verdicts")}
    return {"run": record, "log": client.read("log", run=record["id"])["log"]} | parts


def costs(client: Client, query: Query) -> Json:
    sums = _read_page(client, "costs", query, "by", "month")
    first = date.fromisoformat(f"{sums['month']}-01")
    return {
        "sums": sums,
        "days": client.read("costs", by="day", month=sums["month"])["items"],
        "first": first,
        "earlier": f"{first - timedelta(days=1):%Y-%m}",
        "later": f"{first + timedelta(days=31):%Y-%m}",
    }


def activity(client: Client, query: Query) -> Json:
    return {"entries": _read_page(client, "activity", query, "action", "actor")}


def approvals(client: Client, query: Query) -> Json:
    status = query.get("status", "pending")
    return {"status": status, "approvals": _read_page(client, "approvals", query, limit=CARDS, status=status)}


PAGES: dict[str, Callable[[Client, Query], Json]] = {
    page.__name__: page for page in (overview, org, issues, issue, runs, run, costs, activity, approvals)
}


def _link(page: str, query: Query | None = None, /, **changes: str | None) -> str:
    given = {name: value for name, value in {**(query or {}), **changes}.items() if value}
    return f"#/{page}?{urlencode(given)}".removesuffix("?")


def _escape(value: object) -> object:
    if type(value) is str:  # but not Markup, which is our own
        return formatting.escape_controls(value)
    return "" if value is None else value


_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    finalize=_escape,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals |= {"link": _link, "charts": charts, "WARNING_SHARE": WARNING_SHARE}
_TEMPLATES.globals |= {"approval_lines": lines, "approval_subject": subject}
_FORMATTERS = ("usd", "age", "until", "run_duration", "local_time", "pluralize", "describe_changes", "describe_step")
_TEMPLATES.filters |= {name: getattr(formatting, name) for name in _FORMATTERS}
_TEMPLATES.filters |= {
    "color": lambda status: formatting.colored_status(status).style,
    "json": lambda value: json.dumps(value, indent=2, ensure_ascii=False),
    "number": lambda count: "-" if count is None else f"{count:,}",
    "label": lambda name: name.replace("_", " ").capitalize(),
}


def render(client: Client, page: str, query: Query) -> str:
    """The page as HTML. Every value is escaped, including its control characters."""
    shared = {"page": page, "query": query, "user": client.user, "company": client.read("overview")}
    return _TEMPLATES.get_template(f"{page}.html").render(shared | PAGES[page](client, query))
