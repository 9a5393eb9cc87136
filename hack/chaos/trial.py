"""Load, faults and the verdict, put together."""

import random
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from statistics import median

from hack.chaos.evidence import Evidence, Fault
from hack.chaos.faults import Saboteur, plan
from hack.chaos.invariants import billed, cause, total, violations
from hack.chaos.load import Load
from tests.e2e.cluster import Cluster


def run(cluster: Cluster, *, seed: int, issues: int, faults: int) -> tuple[Evidence, list[Fault]]:
    chance, struck = random.Random(seed), []
    with (
        cluster.scaled("controller", 2),
        cluster.scaled("gateway", 2),
        closing(Load(cluster, seed=seed, issues=issues)) as load,
    ):
        saboteur = Saboteur(cluster, load.firms, chance)
        with load.running():
            for number, kind in enumerate(plan(chance, faults), 1):
                load.reach(issues * number // (faults + 1))
                struck.append(saboteur.strike(kind))
                print(f"{struck[-1].began:%T} fault {number}: {kind}, with {load.filed} Issues filed", flush=True)
            load.reach(issues)
        return settled(load, struck), struck


def settled(load: Load, faults: Sequence[Fault]) -> Evidence:
    """Waits out orphaned holds and the release of Jobs. A failed run stays unexplained, so that is not waited for."""
    deadline = time.monotonic() + 60
    while True:
        evidence = load.evidence()
        if violations(evidence, faults).keys() <= {"no_failure_unexplained"} or time.monotonic() > deadline:
            return evidence
        time.sleep(2)


def figures(evidence: Evidence, faults: Sequence[Fault]) -> Iterator[str]:
    def summed(part: str) -> int:
        return sum(len(getattr(books, part)) for books in evidence)

    events = [event for books in evidence for event in books.events]
    estimates = [event for event in events if event["estimated"]]
    yield f"Issues: {summed('issues')}, of which {summed('issues') - summed('filed')} delegated; runs: {summed('runs')}"
    yield f"Decisions: {summed('decided')}; comments: {summed('commented')}"
    yield f"Billed: {summed('calls')} calls, ${sum(map(billed, evidence)):.6f}"
    yield f"Booked: {len(events)} events, ${total(events):.6f}; estimated: {len(estimates)}, ${total(estimates):.6f}"
    for bill, ledger, budget in filter(None, (books.before_raise for books in evidence)):
        yield f"The budget of ${budget} ran out with ${bill} billed and ${ledger} booked, and was raised"
    yield "Faults: " + ", ".join(f"{n} {kind}" for kind, n in sorted(Counter(f.kind for f in faults).items()))
    times = defaultdict(list)
    for fault in faults:
        for step, seconds in fault.seconds.items():
            times[f"From killing the {fault.kind} until {step}"].append(seconds)
    yield from (f"{step}: median {median(took):.1f} s, at most {max(took):.1f} s" for step, took in times.items())
    failures = Counter(
        (run["reason"], cause(run, books, faults) or "nothing")
        for books in evidence
        for run in books.runs
        if run["status"] == "failed"
    )
    yield from (f"Failed runs: {n} {reason}, explained by: {why}" for (reason, why), n in sorted(failures.items()))
