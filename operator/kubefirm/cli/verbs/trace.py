"""Show what a run did: each model call and tool use, with tokens, latency and cost, and each guardrail verdict.

Examples:
  kubectl firm trace fix-docs    # the Issue's latest run
  kubectl firm trace 3fa85f64 --messages
  kubectl firm trace agent/writer -o json
"""

import json
from argparse import ArgumentParser, Namespace

from kubefirm.cli.terminal import output
from kubefirm.cli.terminal.output import Cell, echo
from kubefirm.client import Client, Json
from kubefirm.client.formatting import (
    Styled,
    colored_status,
    describe_cause,
    describe_step,
    local_time,
    run_duration,
    usd,
)


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run or its Job; or for the latest, an Issue or agent/NAME")
    parser.add_argument("--messages", action="store_true", help="also the conversation, in full")
    parser.add_argument("--brief", action="store_true", help="also what the agent was told")


def run(options: Namespace, client: Client) -> None:
    trace = client.read("run", run=options.run)
    for part in ("steps", "messages", "verdicts", *(["calls"] if options.output else ())):
        trace[part] = list(client.read_items(part, run=trace["id"]))
    if output.structured(trace, options.output):
        return
    _print_summary(trace)
    if options.brief:
        _print_title("Brief")
        output.indented(json.dumps(trace["brief"], indent=2, ensure_ascii=False))
    _print_steps(trace)
    if trace["verdicts"]:
        _print_title("Guardrails")
        for verdict in reversed(trace["verdicts"]):
            subject = " ".join(verdict["subject"].split())
            echo("  ", colored_status(verdict["verdict"]), f" by {verdict['rule']}, on {verdict['stage']} {subject}")
            output.indented(verdict["explanation"], "    ")
    for message in trace["messages"] if options.messages else ():
        _print_title(message["role"].capitalize())
        output.indented(_message_text(message))
    for title, text in (("Summary", trace["summary"]), ("Why", describe_cause(trace["wait"] or trace))):
        if text:
            _print_title(title)
            output.indented(text)


def _print_title(title: str) -> None:
    echo()
    echo(Styled(" ".join(title.split()), "bold"))


def _print_summary(run: Json) -> None:
    echo(Styled(f"Run {run['id']}", "bold"), "  ", colored_status(run["status"]))
    rows = [
        ("Issue", f"{run['issue']}, attempt {run['attempt']}"),
        ("Agent", f"{run['agent']}, revision {run['revision']}"),
        ("Trigger", f"{run['triggeredBy']}, by {run['requestedBy']}"),
        ("Started", run["startedAt"] and f"{local_time(run['startedAt'])}, for {run_duration(run)}"),
        ("Cost", f"{usd(run['costUSD'])}, for {run['tokens']:,} tokens"),
    ]
    output.table((), rows)


def _message_text(message: Json) -> str:
    calls = [f"{call['name']} {call['arguments']}" for call in message["toolCalls"] or ()]
    return "\n".join(filter(None, (message["content"], *calls)))


def _print_steps(trace: Json) -> None:
    messages = {message["digest"]: message for message in trace["messages"]}

    def row(number: int, step: Json) -> list[Cell]:
        text = " ".join(_message_text(messages[digest]) for digest in step["output"] if digest in messages)
        result = text[:200] if step["success"] else describe_step(step)
        tokens = [None if count is None else f"{count:,}" for count in (step["inputTokens"], step["outputTokens"])]
        latency = None if step["latencyMs"] is None else f"{step['latencyMs']:,}ms"
        cost = ("~" if step["estimated"] else "") + usd(step["costUSD"])
        return [number, step["type"], step["model"] or step["name"], step["provider"], *tokens, latency, cost, result]

    if trace["steps"]:
        echo()
        headings = ("STEP", "TYPE", "NAME", "PROVIDER", "IN", "OUT", "LATENCY", "COST", "RESULT")
        rows = (row(number, step) for number, step in enumerate(trace["steps"], 1))
        output.table(headings, rows, right=("STEP", "IN", "OUT", "LATENCY", "COST"))
