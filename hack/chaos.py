"""Keeps companies at work on the development cluster through faults, then checks the invariants."""

import argparse
import sys
import time
from contextlib import closing

from testkit.chaos import scenario
from testkit.cluster import Cluster
from testkit.invariants import violations


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m hack.chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--issues", type=int, default=180, help="at least; Issues are created until the last fault")
    parser.add_argument("--faults", type=int, default=22, help="in addition to the two long ones")
    options, began = parser.parse_args(), time.monotonic()
    if options.issues < 10 or options.faults < 0:
        parser.error("--issues must be 10 or more, and --faults 0 or more")
    with closing(Cluster()) as cluster:
        records, faults = scenario.run(
            cluster, seed=options.seed, issues=options.issues, faults=options.faults, full=True
        )
    print(f"\nSeed {options.seed}, {time.monotonic() - began:.0f} s", *scenario.summary(records, faults), sep="\n")
    broken = violations(records, faults, check_ratio=True)
    for invariant, problems in broken.items():
        print(f"BROKEN: {invariant}", *problems, sep="\n  ")
    if broken:
        sys.exit(1)
    print("Every invariant holds.")


if __name__ == "__main__":
    main()
