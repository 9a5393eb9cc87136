"""File an Issue for an Agent, start it now, and follow it to its end.

The agent's output goes to standard output. The exit code is 0 if the Issue completes, and 1 if it fails.
Ctrl-C stops the following, not the work.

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
from kubefirm.cli import following, inbox, output, values
from kubefirm.cli.apiserver import Json
from kubefirm.cli.cluster import Cluster
from kubefirm.cli.figures import usd, why
from kubefirm.cli.following import remark
from kubefirm.cli.output import Styled
from kubefirm.cli.problems import Problem

_ADVICE = {"AwaitingApproval": "kubectl firm approve issue/{}", "AwaitingAnswer": 'kubectl firm comment {} "…"'}


def _dollars(text: str) -> float:
    if not re.fullmatch(r"[0-9]*\.?[0-9]+", text):
        raise ArgumentTypeError(f"{text!r} is not an amount, such as 2.50")
    return float(text)


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("agent", type=values.AGENT, metavar="AGENT")
    parser.add_argument("title", metavar="TITLE", help="the work, in a line")
    parser.add_argument("-d", "--description", metavar="TEXT", help="the work in full, or - for standard input")
    parser.add_argument("--name", help="the Issue's name (default: made from the title)")
    parser.add_argument("--budget", type=_dollars, metavar="USD", help="the most that it and its subtasks may spend")
    parser.add_argument("--priority", type=int, metavar="N", help="higher goes first")
    parser.add_argument("--detach", action="store_true", help="print the Issue's name, and do not follow it")
    parser.add_argument("--timeout", type=values.duration, metavar="DURATION", help="give up following after this long")


def run(options: Namespace, cluster: Cluster) -> int:
    issue = _file(options, cluster)
    name = issue["metadata"]["name"]
    inbox.send(cluster, "Issue", name, "wake")
    if options.detach:
        if not output.data(issue, options.output):
            output.say(f"issue/{name}")
        return 0

    def give_up(*_: object) -> NoReturn:
        raise Problem(f"issue/{name} has not ended within --timeout. It goes on.")

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(min(options.timeout or 0, 2**31 - 1))
    remark(f"issue/{name} filed for {issue['spec']['assignee']}")
    try:
        issue, tail = _follow(cluster, name, quiet=bool(options.output))
    except KeyboardInterrupt:
        remark(f"\nissue/{name} goes on. To stop it: kubectl delete -n {cluster.namespace} issue/{name}")
        raise
    finally:
        signal.alarm(0)
    return _report(options, cluster, issue, tail)


def _file(options: Namespace, cluster: Cluster) -> Json:
    cluster.request("GET", cluster.path("Agent", options.agent))  # an Issue for a mistyped name would wait for ever
    stem = "-".join(re.findall("[a-z0-9]+", options.title.lower()))[:40].rstrip("-") or "issue"
    spec = {
        "title": options.title,
        "description": values.text_or_input(options.description or ""),
        "assignee": options.agent,
        "budgetUSD": options.budget,
        "priority": options.priority,
    }
    issue = {
        "apiVersion": API_VERSION,
        "kind": "Issue",
        "metadata": {"name": options.name or f"{stem}-{os.urandom(3).hex()}"},
        "spec": {field: value for field, value in spec.items() if value not in (None, "")},
    }
    return cluster.request("POST", cluster.path("Issue") + "?fieldManager=kubectl-firm", issue)


def _follow(cluster: Cluster, name: str, *, quiet: bool) -> tuple[Json, str]:
    """The Issue once it has ended, and the end of what was printed."""
    followed, said, tail = None, "", ""
    while True:
        issue = cluster.request("GET", cluster.path("Issue", name))
        status = issue.get("status", {})
        last = status.get("lastRun", {})
        if last.get("id") != followed and last.get("status") != "dry_run" and not quiet:
            followed = last["id"]
            remark(f"run {followed[:8]} of {last['agent']}, triggered by {last['triggeredBy']}")
            for line in following.lines(cluster, cluster.read("log", run=f"run/{followed}"), follow=True):
                output.say(line, end="")
                sys.stdout.flush()
                tail = (tail + line)[-(2**16) :]
            continue
        if status.get("phase") in ("completed", "failed") or last.get("status") == "dry_run":
            return issue, tail
        waits = [c for c in status.get("conditions", ()) if (c["type"], c["status"]) == ("Waiting", "True")]
        if waits and waits[0]["reason"] != "Queued" and why(waits[0]) != said:
            remark(said := why(waits[0]))
            if advice := _ADVICE.get(waits[0]["reason"]):
                remark(advice.format(name))
        time.sleep(following.POLL_SECONDS)


def _report(options: Namespace, cluster: Cluster, issue: Json, tail: str) -> int:
    name, status = issue["metadata"]["name"], issue["status"]
    if not output.data(issue, options.output):
        if tail and not tail.endswith("\n"):
            output.say()
        summary = cluster.read("issue", issue=name)["summary"]
        if summary and not all(line in tail for line in summary.splitlines()):
            output.say(summary)
    if status["phase"] == "failed":
        cause = next(condition for condition in status["conditions"] if condition["type"] == "Failed")
        output.note(Styled(f"issue/{name} failed", "red"), f", at a cost of {usd(status['costUSD'])}")
        if why(cause) not in tail:
            output.note(why(cause))
        return 1
    if status["phase"] == "completed":
        output.note(Styled(f"issue/{name} completed", "green"), f", at a cost of {usd(status['costUSD'])}")
    else:
        output.note(f"issue/{name} had a dry run. To see its brief: kubectl firm trace {name} --brief")
    return 0
