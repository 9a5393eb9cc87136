"""Show the month's spend against its budgets, where it is heading, and what is stuck and why.

Examples:
  kubectl firm status -n acme
  kubectl firm status -A
"""

from argparse import ArgumentParser, Namespace

from kubefirm.cli import output
from kubefirm.cli.apiserver import Json
from kubefirm.cli.cluster import Cluster
from kubefirm.cli.figures import age, bar, counted, state, usd, why
from kubefirm.cli.output import Cell, Styled, say

SHOWN = 10


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-A", "--all-namespaces", action="store_true", help="a line for every company")


def run(options: Namespace, cluster: Cluster) -> None:
    if options.all_namespaces:
        companies = [cluster.read("overview", namespace=namespace) for namespace in cluster.namespaces()]
        if not output.data({"items": companies}, options.output):
            _all(companies)
        return
    company, agents = cluster.read("overview"), list(cluster.items("agents"))
    stuck = cluster.read("issues", stuck=True, limit=SHOWN)
    if not output.data(company | {"staff": agents, "stuck": stuck["items"]}, options.output):
        _company(company)
        _spenders(agents)
        _stuck(company, agents, stuck)


def _standing(company: Json) -> Styled:
    if company["deletedAt"]:
        return Styled("Deleted", "dim")
    return Styled(company["wait"]["reason"], "yellow") if company["wait"] else Styled("Active", "green")


def _all(companies: list[Json]) -> None:
    output.table(
        ("NAMESPACE", "COMPANY", "SPENT", "BUDGET", "USED", "FORECAST", "AGENTS", "RUNNING", "APPROVALS", "STATUS"),
        (
            (
                *(c["namespace"], c["name"], usd(c["spentUSD"]), usd(c["budgetUSD"])),
                *(bar(c["spentUSD"], c["budgetUSD"], 10), usd(c["forecastUSD"])),
                *(c["agents"], c["activeRuns"], c["pendingApprovals"], _standing(c)),
            )
            for c in companies
        ),
        right=("SPENT", "BUDGET", "FORECAST", "AGENTS", "RUNNING", "APPROVALS"),
    )


def _company(company: Json) -> None:
    say(Styled(" ".join(company["displayName"].split()), "bold"), f" in {company['namespace']}: ", _standing(company))
    say()
    spent, budget, forecast = company["spentUSD"], company["budgetUSD"], company["forecastUSD"]
    held = f", {usd(company['heldUSD'])} held" if float(company["heldUSD"]) else ""
    rows: list[tuple[Cell, Cell]] = [
        ("Budget", [*bar(spent, budget), f"  {usd(spent)} of {usd(budget)} in {company['month']}{held}"])
    ]
    if ceiling := company["platformBudgetUSD"]:
        used = company["platformSpentUSD"]
        rows.append(("Platform", [*bar(used, ceiling), f"  {usd(used)} of {usd(ceiling)}"]))
    over = Styled(", so work will stop at the budget" if float(forecast) > float(budget) else "", "yellow")
    phases = ", ".join(f"{count:,} {phase.replace('_', ' ')}" for phase, count in company["issues"].items() if count)
    rows += [
        ("Forecast", [f"{usd(forecast)} by month's end at this pace", over]),
        ("Agents", f"{company['agents']:,}, with {counted(company['activeRuns'], 'run')} under way"),
        ("Issues", phases or "none"),
    ]
    if pending := company["pendingApprovals"]:
        rows.append(("Approvals", [Styled(f"{pending} pending", "yellow"), ": kubectl firm approvals"]))
    output.table((), rows)


def _spenders(agents: list[Json]) -> None:
    busy = [agent for agent in agents if float(agent["spentUSD"]) or agent["budgetUSD"] or agent["workingOn"]]
    if not busy:
        return
    busy.sort(key=lambda agent: -float(agent["spentUSD"]))
    say()
    output.table(
        ("AGENT", "SPENT", "BUDGET", "USED", "WORKING ON"),
        (
            (
                *(a["name"], usd(a["spentUSD"]), usd(a["budgetUSD"])),
                *(a["budgetUSD"] and bar(a["spentUSD"], a["budgetUSD"], 10), ", ".join(a["workingOn"]) or None),
            )
            for a in busy[:SHOWN]
        ),
        right=("SPENT", "BUDGET"),
    )
    if busy[SHOWN:]:
        say(Styled(f"and {len(busy) - SHOWN} more: kubectl firm org", "dim"))


def _stuck(company: Json, agents: list[Json], issues: Json) -> None:
    waiting = [agent for agent in agents if agent["wait"] and agent["state"] != "terminated"]
    say()
    if not (company["wait"] or waiting or issues["items"]):
        say("Nothing is stuck.")
        return
    say(Styled("Waiting or failed", "bold"))
    if company["wait"]:
        say(f"  company/{company['name']}")
        output.block(why(company["wait"]), "    ")
    for agent in waiting[:SHOWN]:
        say(f"  agent/{agent['name']}")
        output.block(why(agent["wait"]), "    ")
    for issue in issues["items"]:
        say(f"  issue/{issue['name']}  ", state(issue["phase"]), Styled(f" for {age(issue['updatedAt'])}", "dim"))
        output.block(why(issue["wait"] or issue["setback"]), "    ")
    if waiting[SHOWN:] or issues["next"]:
        say(Styled("  and more: kubectl firm issues --stuck, kubectl firm org", "dim"))
