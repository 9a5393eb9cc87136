"""File an Issue for an Agent, start it now, and follow it to its end.

The agent's output goes to standard output. The exit code is 0 if the Issue completes, and 1 if it fails.
Ctrl-C stops this command, and the work continues.

Examples:
  kubectl firm run writer "Fix the install page"
  git diff | kubectl firm run reviewer "Review this change" -d - --budget 2
  kubectl firm run writer "Draft the release notes" --detach
"""

import os
import re
import signal
import sys
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import NoReturn

from kubefirm.api.names import API_VERSION
from kubefirm.cli import argument_types
from kubefirm.cli.terminal import output
from kubefirm.cli.terminal.inbox import send_to_inbox
from kubefirm.client import Client, Json, UserError, run_logs
from kubefirm.client.formatting import Styled, describe_cause, usd

_ADVICE = {"AwaitingApproval": "kubectl firm approve issue/{}", "AwaitingAnswer": 'kubectl firm comment {} "…"'}


def _dollars(text: str) -> float:
    if not re.fullmatch(r"[0-9]*\.?[0-9]+", text):
        raise ArgumentTypeError(f"{text!r} is not an amount, such as 2.50")
    return float(text)


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("agent", type=argument_types.AGENT, metavar="AGENT")
    parser.add_argument("title", metavar="TITLE", help="the work, in a line")
    parser.add_argument("-d", "--description", metavar="TEXT", help="the work in full, or - for standard input")
    parser.add_argument("--name", help="the Issue's name (default: made from the title)")
    parser.add_argument("--budget", type=_dollars, metavar="USD", help="the most that it and its subtasks may spend")
    parser.add_argument("--priority", type=int, metavar="N", help="higher goes first")
    parser.add_argument("--detach", action="store_true", help="print the Issue's name, and do not follow it")
    parser.add_argument("--timeout", type=argument_types.duration, metavar="DURATION", help="how long to follow it")


def run(options: Namespace, client: Client) -> int:
    issue = _create_issue(options, client)
    name = issue["metadata"]["name"]
    send_to_inbox(client, "Issue", name, "wake")
    if options.detach:
        if not output.structured(issue, options.output):
            output.echo(f"issue/{name}")
        return 0

    def on_timeout(*_: object) -> NoReturn:
        raise UserError(f"issue/{name} has not ended within --timeout. The work continues.")

    signal.signal(signal.SIGALRM, on_timeout)
    signal.alarm(min(options.timeout or 0, 2**31 - 1))
    output.hint(f"issue/{name} filed for {issue['spec']['assignee']}")
    try:
        issue, tail = _follow(client, name, quiet=bool(options.output))
    except KeyboardInterrupt:
        output.hint(f"\nissue/{name} continues. To stop it: kubectl firm stop -n {client.namespace} issue/{name}")
        raise
    finally:
        signal.alarm(0)
    return _report(options, client, issue, tail)


def _create_issue(options: Namespace, client: Client) -> Json:
    client.get("Agent", options.agent)  # an Issue for a mistyped name would wait for ever
    prefix = "-".join(re.findall("[a-z0-9]+", options.title.lower()))[:40].rstrip("-") or "issue"
    spec = {
        "title": options.title,
        "description": argument_types.text_or_stdin(options.description or ""),
        "assignee": options.agent,
        "budgetUSD": options.budget,
        "priority": options.priority,
    }
    issue = {
        "apiVersion": API_VERSION,
        "kind": "Issue",
        "metadata": {"name": options.name or f"{prefix}-{os.urandom(3).hex()}"},
        "spec": {field: value for field, value in spec.items() if value not in (None, "")},
    }
    return client.request("POST", client.path("Issue") + "?fieldManager=kubectl-firm", issue)


def _follow(client: Client, name: str, *, quiet: bool) -> tuple[Json, str]:
    """Returns the Issue once it has ended, and the end of the output that was printed."""
    followed_id, last_message, tail = None, "", ""
    while True:
        issue = client.get("Issue", name)
        status = issue.get("status", {})
        last_run = status.get("lastRun", {})
        if last_run.get("id") != followed_id and last_run.get("status") != "dry_run" and not quiet:
            followed_id = last_run["id"]
            output.hint(f"run {followed_id[:8]} of {last_run['agent']}, triggered by {last_run['triggeredBy']}")
            log = client.read("log", run=f"run/{followed_id}")
            for line in run_logs.lines(client, log, follow=True, on_progress=output.hint):
                output.echo(line, end="")
                sys.stdout.flush()
                tail = (tail + line)[-(2**16) :]
            continue
        if status.get("phase") in ("completed", "failed") or last_run.get("status") == "dry_run":
            return issue, tail
        waits = [c for c in status.get("conditions", ()) if (c["type"], c["status"]) == ("Waiting", "True")]
        if waits and waits[0]["reason"] != "Queued" and describe_cause(waits[0]) != last_message:
            output.hint(last_message := describe_cause(waits[0]))
            if advice := _ADVICE.get(waits[0]["reason"]):
                output.hint(advice.format(name))
        time.sleep(run_logs.POLL_SECONDS)


def _report(options: Namespace, client: Client, issue: Json, tail: str) -> int:
    name, status = issue["metadata"]["name"], issue["status"]
    if not output.structured(issue, options.output):
        if tail and not tail.endswith("\n"):
            output.echo()
        summary = client.read("issue", issue=name)["summary"]
        if summary and not all(line in tail for line in summary.splitlines()):
            output.echo(summary)
    if status["phase"] == "failed":
        cause = next(condition for condition in status["conditions"] if condition["type"] == "Failed")
        output.notice(Styled(f"issue/{name} failed", "red"), f", at a cost of {usd(status['costUSD'])}")
        if describe_cause(cause) not in tail:
            output.notice(describe_cause(cause))
        return 1
    if status["phase"] == "completed":
        output.notice(Styled(f"issue/{name} completed", "green"), f", at a cost of {usd(status['costUSD'])}")
    else:
        output.notice(f"issue/{name} had a dry run. To see its brief: kubectl firm trace {name} --brief")
    return 0
