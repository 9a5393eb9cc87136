"""Show who reports to whom, and what each agent is doing and has spent this month.

Examples:
  kubectl firm org
  kubectl firm org cto    # only that branch
"""

from argparse import ArgumentParser, Namespace

from kubefirm.cli import listing, values
from kubefirm.cli.apiserver import Json
from kubefirm.cli.cluster import Cluster
from kubefirm.cli.figures import usd
from kubefirm.cli.hierarchy import tree
from kubefirm.cli.output import Cell, Styled
from kubefirm.cli.problems import Problem


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("agent", nargs="?", type=values.AGENT, metavar="AGENT", help="the top of the branch to show")


def run(options: Namespace, cluster: Cluster) -> None:
    lines = list(tree(list(cluster.items("agents")), options.agent))
    if options.agent and not lines:
        raise Problem(f"There is no Agent {options.agent} in {cluster.namespace}.")
    branches = {agent["name"]: branch for branch, agent in lines}
    columns: listing.Columns = {
        "AGENT": lambda agent: [Styled(branches[agent["name"]], "dim"), agent["name"]],
        "STATUS": _doing,
        "SPENT": lambda agent: usd(agent["spentUSD"]),
        "BUDGET": lambda agent: usd(agent["budgetUSD"]),
        "RUNS ON": lambda agent: agent["model"] or agent["adapter"],
        "ROLE": "role",
    }
    listing.show(options, ([agent for _, agent in lines], False), columns, right=("SPENT", "BUDGET"), noun="agents")


def _doing(agent: Json) -> Cell:
    if agent["workingOn"]:
        return Styled("Working", "cyan")
    return Styled(agent["wait"]["reason"], "yellow") if agent["wait"] else "Idle"
