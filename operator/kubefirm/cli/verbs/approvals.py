"""Show what awaits a decision, each request in full.

Examples:
  kubectl firm approvals
  kubectl firm approvals issue/deploy -o yaml
  kubectl firm approvals --all    # who allowed what
"""

from argparse import ArgumentParser, Namespace

from kubefirm.cli import listing, output, proposals, values
from kubefirm.cli.cluster import Cluster
from kubefirm.cli.output import Styled, say


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("object", nargs="?", metavar="KIND/NAME", help="only those of this object")
    parser.add_argument("--all", action="store_true", help="decided and expired ones too")
    parser.add_argument("-A", "--all-namespaces", action="store_true", help="of every company")
    listing.add_limit(parser)


def run(options: Namespace, cluster: Cluster) -> None:
    kind, name = values.reference(options.object) if options.object else (None, None)
    query = {"kind": kind, "name": name, "status": None if options.all else "pending"}
    found, more = [], False
    for namespace in cluster.namespaces() if options.all_namespaces else [cluster.namespace]:
        items, cut = listing.fetch(options, cluster, "approvals", namespace=namespace, **query)
        found += [item | {"namespace": namespace} for item in reversed(items)]
        more |= cut
    if not output.data({"items": found}, options.output):
        for approval in found:
            proposals.show(approval)
            if approval["status"] == "pending" and approval["expiresAt"]:
                words = f"-n {approval['namespace']} {proposals.subject(approval)} --request {approval['request']}"
                say(Styled(f"kubectl firm approve {words}\n", "dim"))
        if not found:
            output.note("No approval has been asked for." if options.all else "Nothing awaits a decision.")
    if more:
        output.note(Styled("There are older ones. --limit 0 shows all.", "dim"))
