"""Sum a month's costs by agent, model, Issue or day. Months and days are each company's own.

A table shows the 50 dearest. json, yaml and csv have every row, with exact amounts.

Examples:
  kubectl firm costs
  kubectl firm costs --by model --month 2026-11
  kubectl firm costs -A -o csv >chargeback.csv
"""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from decimal import MAX_PREC, Decimal, localcontext

from kubefirm.cli import output, values
from kubefirm.cli.apiserver import PAGE, Json
from kubefirm.cli.cluster import Cluster
from kubefirm.cli.figures import usd
from kubefirm.cli.output import Cell, Styled

FORMATS = ("json", "yaml", "csv")
SHOWN = 50
_COUNTS = ("calls", "inputTokens", "outputTokens")
_AMOUNTS = ("amountUSD", "estimatedUSD", "reportedUSD", "platformUSD")


def _month(text: str) -> str:
    if not re.fullmatch("[12][0-9]{3}-(0[1-9]|1[0-2])", text):
        raise ArgumentTypeError(f"{text!r} is not a month, such as 2026-11")
    return text


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--by", choices=("agent", "model", "issue", "day"), default="agent", help="default: agent")
    parser.add_argument("--month", type=_month, metavar="YYYY-MM", help="default: this one")
    parser.add_argument("-A", "--all-namespaces", action="store_true", help="of every company, deleted ones too")
    parser.add_argument("--limit", type=values.count, metavar="N", help="rows for each company, or 0 for all")


def run(options: Namespace, cluster: Cluster) -> None:
    limit = (0 if options.output else SHOWN) if options.limit is None else options.limit
    namespaces = cluster.namespaces() if options.all_namespaces else [cluster.namespace]
    reports = [_report(options, cluster, namespace, limit) for namespace in namespaces]
    items = [item for report in reports for item in report["items"]]
    total: Json = {field: sum(report["total"][field] for report in reports) for field in _COUNTS}
    with localcontext(prec=MAX_PREC):
        total |= {field: f"{sum((Decimal(r['total'][field]) for r in reports), Decimal(0)):f}" for field in _AMOUNTS}

    if options.output == "csv":
        fields = ("namespace", "month", "name", *_COUNTS, *_AMOUNTS)
        headings = [options.by if field == "name" else field for field in fields]
        output.spreadsheet(headings, ([item[field] for field in fields] for item in items))
    elif output.data({"by": options.by, "items": items, "total": total}, options.output):
        pass
    elif items:
        _table(options, items, total)
    else:
        output.note(f"Nothing was spent in {options.month or 'this month'}.")
    if any(report["next"] for report in reports):
        output.note(Styled("The total includes more rows. --limit 0 shows all.", "dim"))


def _report(options: Namespace, cluster: Cluster, namespace: str, limit: int) -> Json:
    report: Json = {"items": [], "month": options.month, "next": None}
    while True:
        size = min(limit - len(report["items"]), PAGE) if limit else PAGE
        query = {"by": options.by, "month": report["month"], "after": report["next"], "limit": size}
        page = cluster.read("costs", namespace=namespace, **query)
        items = [{"namespace": namespace, "month": page["month"]} | item for item in page["items"]]
        report = page | {"items": report["items"] + items}
        if not page["next"] or len(report["items"]) == limit:
            return report


def _table(options: Namespace, items: list[Json], total: Json) -> None:
    def row(namespace: str, name: Cell, sums: Json) -> list[Cell]:
        share = float(sums["amountUSD"]) / (float(total["amountUSD"]) or 1)
        counts = (f"{sums[field]:,}" for field in _COUNTS)
        return [namespace, name, *counts, usd(sums["amountUSD"]), f"{share:.0%}"][not options.all_namespaces :]

    figures = ("CALLS", "TOKENS IN", "TOKENS OUT", "COST", "SHARE")
    rows = [row(item["namespace"], item["name"], item) for item in items]
    rows.append(row("", Styled(f"Total, {items[0]['month']}", "bold"), total))
    output.table(("NAMESPACE", options.by.upper(), *figures)[not options.all_namespaces :], rows, right=figures)
    for field, words in (("estimatedUSD", "is estimated: usage never arrived"), ("reportedUSD", "is agents' own word")):
        if float(total[field]):
            output.note(Styled(f"{usd(total[field])} of that {words}.", "dim"))
