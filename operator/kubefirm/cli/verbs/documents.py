"""List the company's documents, with what holds any of them up, or remove ingested ones.

Examples:
  kubectl firm documents
  kubectl firm documents --remove handbook/old.md
  kubectl firm documents --remove handbook/
"""

from argparse import ArgumentParser, Namespace

from kubefirm.api.names import INGESTER_ACCOUNT
from kubefirm.cli import output, values
from kubefirm.cli.apiserver import Json
from kubefirm.cli.cluster import Cluster
from kubefirm.cli.figures import age, state, why
from kubefirm.cli.problems import Problem


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--agent", type=values.AGENT, metavar="AGENT", help="this agent's own documents")
    parser.add_argument("--remove", nargs="+", metavar="SOURCE", help="a source as listed, or a folder of them")


def run(options: Namespace, cluster: Cluster) -> None:
    documents = list(cluster.items("documents", agent=options.agent))
    if options.remove:
        _remove(cluster, documents, options.remove, options.agent)
    elif output.data({"items": documents}, options.output):
        return
    elif documents:
        output.table(("SOURCE", "FROM", "FOR", "CHUNKS", "AGE", "STATUS"), map(_row, documents), right=["CHUNKS"])
    else:
        output.note("No documents. Add some with `kubectl firm ingest PATH`.")


def _row(document: Json) -> list[output.Cell]:
    chunks, embedded = document["chunks"], document["embedded"]
    return [
        document["source"],
        document["origin"],
        f"agent/{document['agent']}" if document["agent"] else "company",
        chunks if embedded == chunks else f"{embedded}/{chunks}",
        age(document["createdAt"]),
        [state(document["status"]), f" {why(document)}"],
    ]


def _remove(cluster: Cluster, documents: list[Json], names: list[str], agent: str | None) -> None:
    own = [each["source"] for each in documents if (each["origin"], each["agent"]) == ("ingest", agent)]
    doomed: set[str] = set()
    for name in names:
        if not (found := {source for source in own if f"{source}/".startswith(f"{name.rstrip('/')}/")}):
            raise Problem(
                f"Nothing was removed: {name} has not been ingested for {agent or 'the whole company'}."
                " An agent's document takes --agent, and a ConfigMap's goes with its key."
            )
        doomed |= found
    for source in sorted(doomed):
        cluster.call("DELETE", "ingested", query={"source": source, "agent": agent}, account=INGESTER_ACCOUNT)
        output.say(f"{source} removed")
