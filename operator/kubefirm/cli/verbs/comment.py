"""Comment on an Issue. Its agent reads it in the next brief, and it answers a question that the Issue waits on.

Examples:
  kubectl firm comment fix-docs "Use the 2.0 branch."
  kubectl firm comment fix-docs - <answer.md
"""

from argparse import ArgumentParser, Namespace

from kubefirm.cli import inbox, output, values
from kubefirm.cli.cluster import Cluster
from kubefirm.cli.problems import Problem

FORMATS = ()


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("issue", type=values.ISSUE, metavar="ISSUE")
    parser.add_argument("text", metavar="TEXT", help="the comment, or - to read it from standard input")


def run(options: Namespace, cluster: Cluster) -> None:
    if not (text := values.text_or_input(options.text).strip()):
        raise Problem("The comment is empty.")
    if inbox.send(cluster, "Issue", options.issue, "comment", text=text):
        output.say(f"issue/{options.issue} commented")
