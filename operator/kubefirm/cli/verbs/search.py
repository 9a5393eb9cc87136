"""Search the company's documents, by meaning and by words, as an agent would.

Examples:
  kubectl firm search "how do we roll back a release?"
  kubectl firm search --agent writer "house style"
"""

from argparse import ArgumentParser, Namespace

from kubefirm.cli import output, values
from kubefirm.cli.cluster import Cluster
from kubefirm.cli.output import Styled


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("query", nargs="+", metavar="QUERY")
    parser.add_argument("--agent", type=values.AGENT, metavar="AGENT", help="search this agent's own documents too")
    parser.add_argument("--limit", type=int, default=5, metavar="N", help="default 5; 50 at most")


def run(options: Namespace, cluster: Cluster) -> None:
    found = cluster.read("search", query=" ".join(options.query), agent=options.agent, limit=options.limit)
    if "note" in found:
        output.note(f"warning: {found['note']}")
    if output.data(found, options.output):
        return
    for rank, result in enumerate(found["results"], 1):
        page = f", page {result['page']}" if result["page"] else ""
        weak = " (weak match)" if result.get("match") == "weak" else ""
        output.say(Styled(f"{rank}. {result['source']}{page}", "bold"), Styled(f"  {result['title']}{weak}", "dim"))
        output.block(result["text"], "   ")
        output.say()
    if not found["results"]:
        output.note("Nothing found. `kubectl firm documents` lists what there is.")
