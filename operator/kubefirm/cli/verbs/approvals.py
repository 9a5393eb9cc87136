"""Show what awaits a decision, each request in full.

Examples:
  kubectl firm approvals
  kubectl firm approvals issue/deploy -o yaml
  kubectl firm approvals --all    # who allowed what
"""

from argparse import ArgumentParser, Namespace

from kubefirm.cli import argument_types
from kubefirm.cli.terminal import listing, output
from kubefirm.cli.terminal.output import echo, wrap
from kubefirm.client import Client, Json, approvals
from kubefirm.client.formatting import Styled, colored_status, local_time, until


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("object", nargs="?", metavar="KIND/NAME", help="only those of this object")
    parser.add_argument("--all", action="store_true", help="decided and expired ones too")
    parser.add_argument("-A", "--all-namespaces", action="store_true", help="of every company")
    listing.add_limit(parser)


def run(options: Namespace, client: Client) -> None:
    kind, name = argument_types.kind_and_name(options.object) if options.object else (None, None)
    query = {"kind": kind, "name": name, "status": None if options.all else "pending"}
    items, more = [], False
    for namespace in client.namespaces() if options.all_namespaces else [client.namespace]:
        page, truncated = listing.fetch(options, client, "approvals", namespace=namespace, **query)
        items += [item | {"namespace": namespace} for item in reversed(page)]
        more |= truncated
    if not output.structured({"items": items}, options.output):
        for approval in items:
            show_approval(approval)
            if approval["status"] == "pending" and approval["expiresAt"]:
                flags = f"-n {approval['namespace']} {approvals.subject(approval)} --request {approval['request']}"
                echo(Styled(f"kubectl firm approve {flags}\n", "dim"))
        if not items:
            output.notice("No approval has been asked for." if options.all else "Nothing awaits a decision.")
    if more:
        output.hint("There are older ones. --limit 0 shows all.")


def show_approval(approval: Json) -> None:
    echo(Styled(approvals.subject(approval), "bold"), f"  {approval['action']}  ", colored_status(approval["status"]))
    echo(f"Request {approval['request']}, from {approval['requestedBy']} at {local_time(approval['createdAt'])}")
    if approval["decidedBy"]:
        echo(f"Decided by {approval['decidedBy']} at {local_time(approval['resolvedAt'])}")
    elif approval["status"] == "pending":
        expiry = approval["expiresAt"]
        echo(f"Expires in {until(expiry)}" if expiry else "It is queued behind an earlier request")
    echo()
    for text, style in approvals.lines(approval):
        for n, part in enumerate(wrap(text, 4)):  # if the terminal wrapped it, one line could look like two
            echo(Styled(("  ↪ " if n else "  ") + part, style))
    echo()
