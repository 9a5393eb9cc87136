"""Show what a run did: each model call and tool use, with tokens, latency and cost, and each guardrail verdict.

Examples:
  kubectl firm trace fix-docs    # the Issue's latest run
  kubectl firm trace 3fa85f64 --messages
  kubectl firm trace agent/writer -o json
"""

import json
from argparse import ArgumentParser, Namespace

from kubefirm.cli import output
from kubefirm.cli.apiserver import Json
from kubefirm.cli.cluster import Cluster
from kubefirm.cli.figures import clock, state, took, usd, why
from kubefirm.cli.output import Cell, Styled, say


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run or its Job; or for the latest, an Issue or agent/NAME")
    parser.add_argument("--messages", action="store_true", help="also the conversation, in full")
    parser.add_argument("--brief", action="store_true", help="also what the agent was told")


def run(options: Namespace, cluster: Cluster) -> None:
    trace = cluster.read("run", run=options.run)
    for part in ("steps", "messages", "verdicts", *(["calls"] if options.output else ())):
        trace[part] = list(cluster.items(part, run=trace["id"]))
    if output.data(trace, options.output):
        return
    _heading(trace)
    if options.brief:
        _section("Brief")
        output.block(json.dumps(trace["brief"], indent=2, ensure_ascii=False))
    _steps(trace)
    if trace["verdicts"]:
        _section("Guardrails")
        for each in reversed(trace["verdicts"]):
            say(
                "  ",
                state(each["verdict"]),
                f" by {each['rule']}, on {each['stage']} {' '.join(each['subject'].split())}",
            )
            output.block(each["explanation"], "    ")
    for message in trace["messages"] if options.messages else ():
        _section(message["role"].capitalize())
        output.block(_said(message))
    for title, text in (("Summary", trace["summary"]), ("Why", why(trace["wait"] or trace))):
        if text:
            _section(title)
            output.block(text)


def _section(title: str) -> None:
    say()
    say(Styled(" ".join(title.split()), "bold"))


def _heading(run: Json) -> None:
    say(Styled(f"Run {run['id']}", "bold"), "  ", state(run["status"]))
    rows = [
        ("Issue", f"{run['issue']}, attempt {run['attempt']}"),
        ("Agent", f"{run['agent']}, revision {run['revision']}"),
        ("Trigger", f"{run['triggeredBy']}, by {run['requestedBy']}"),
        ("Started", run["startedAt"] and f"{clock(run['startedAt'])}, for {took(run)}"),
        ("Cost", f"{usd(run['costUSD'])}, for {run['tokens']:,} tokens"),
    ]
    output.table((), rows)


def _said(message: Json) -> str:
    calls = [f"{call['name']} {call['arguments']}" for call in message["toolCalls"] or ()]
    return "\n".join(filter(None, (message["content"], *calls)))


def _steps(trace: Json) -> None:
    messages = {message["digest"]: message for message in trace["messages"]}

    def row(number: int, step: Json) -> list[Cell]:
        said = " ".join(_said(messages[digest]) for digest in step["output"] if digest in messages)
        result = Styled(step["error"] or "failed", "red") if not step["success"] else said[:200]
        tokens = [None if count is None else f"{count:,}" for count in (step["inputTokens"], step["outputTokens"])]
        latency = None if step["latencyMs"] is None else f"{step['latencyMs']:,}ms"
        cost = ("~" if step["estimated"] else "") + usd(step["costUSD"])
        return [number, step["type"], step["model"] or step["name"], *tokens, latency, cost, result]

    if trace["steps"]:
        say()
        headings = ("STEP", "TYPE", "NAME", "IN", "OUT", "LATENCY", "COST", "RESULT")
        rows = (row(number, step) for number, step in enumerate(trace["steps"], 1))
        output.table(headings, rows, right=("STEP", "IN", "OUT", "LATENCY", "COST"))
