"""Pages as HTML. Every value is escaped, and its control characters are spelled out."""

import json
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined

from kubefirm.cli import figures, output, proposals
from kubefirm.cli.cluster import Cluster
from kubefirm.cli.dashboard import charts, pages


def _link(page: str, query: pages.Query | None = None, /, **changes: str | None) -> str:
    given = {name: value for name, value in {**(query or {}), **changes}.items() if value}
    return f"#/{page}?{urlencode(given)}".removesuffix("?")


def _inert(value: object) -> object:
    return "" if value is None else output.inert(value) if type(value) is str else value  # Markup is our own


_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    finalize=_inert,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals |= {"link": _link, "charts": charts, "proposals": proposals}
_TEMPLATES.filters |= {name: getattr(figures, name) for name in ("usd", "age", "until", "took", "clock", "counted")}
_TEMPLATES.filters |= {
    "colour": lambda word: figures.state(word).style,
    "detail": figures.detail,
    "json": lambda value: json.dumps(value, indent=2, ensure_ascii=False),
    "number": lambda count: "-" if count is None else f"{count:,}",
    "words": lambda name: name.replace("_", " ").capitalize(),
}


def render(cluster: Cluster, page: str, query: pages.Query) -> str:
    shared = {"page": page, "query": query, "user": cluster.user, "company": cluster.read("overview")}
    return _TEMPLATES.get_template(f"{page}.html").render(shared | pages.PAGES[page](cluster, query))
