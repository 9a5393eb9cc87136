"""Print a run's output. After its Job is gone, or without the right to read pods, that is its last 64 KiB.

Examples:
  kubectl firm logs fix-docs -f    # the Issue's latest run
  kubectl firm logs agent/writer
  kubectl firm logs 3fa85f64
"""

import sys
from argparse import ArgumentParser, Namespace

from kubefirm.cli import following, output
from kubefirm.cli.cluster import Cluster
from kubefirm.cli.figures import why

FORMATS = ()


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run or its Job; or for the latest, an Issue or agent/NAME")
    parser.add_argument("-f", "--follow", action="store_true", help="go on until the run ends")


def run(options: Namespace, cluster: Cluster) -> None:
    found = cluster.read("log", run=options.run)
    for line in following.lines(cluster, found, follow=options.follow):
        output.say(line, end="")
        if options.follow:
            sys.stdout.flush()
    if found["status"] == "failed" and why(found) not in (found["log"] or ""):  # a pod that is killed cannot say
        following.remark(why(found))
