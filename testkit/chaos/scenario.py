"""Runs the load under faults, and sums up what happened."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from statistics import median

from testkit.chaos import coder
from testkit.chaos.faults import FaultInjector
from testkit.chaos.load import Load
from testkit.chaos.plan import plan
from testkit.cluster import Cluster
from testkit.invariants import billed, failure_cause, ledger_ratio, total, used_attempt, wait_for_invariants
from testkit.records import CompanyRecord, Fault


def run(
    cluster: Cluster, *, seed: int, issues: int, faults: int, full: bool
) -> tuple[list[CompanyRecord], list[Fault]]:
    rng, injected = random.Random(seed), []
    planned = plan(rng, faults, full=full)
    with (
        cluster.scaled("controller", 2),
        cluster.scaled("gateway", 2),
        closing(Load(cluster, seed=seed, issues=issues)) as load,
    ):
        injector = FaultInjector(cluster, load, rng)
        with load.running():
            for number, step in enumerate(planned, 1):
                load.wait_for_issues(issues * number // (len(planned) + 1))
                injected.append(fault := injector.inject(step))
                print(f"{fault.began:%T} fault {number}: {fault.kind}, after {load.issues_created} Issues", flush=True)
            load.wait_for_issues(issues)
        return wait_for_invariants(load.records, injected), injected


def summary(records: Sequence[CompanyRecord], faults: Sequence[Fault]) -> Iterator[str]:
    def count(field: str) -> int:
        return sum(len(getattr(record, field)) for record in records)

    events = [event for record in records for event in record.events]
    estimates = [event for event in events if event["estimated"]]
    delegated = count("issues") - count("max_completed_runs")
    yield f"Issues: {count('issues')}, of which {delegated} delegated; runs: {count('runs')}"
    yield f"Decisions: {count('decided')}; comments: {count('commented')}"
    coding = sum(call["model"] == coder.MODEL for record in records for call in record.calls)
    yield f"Billed: {count('calls')} calls, of which {coding} coding-sized, ${sum(map(billed, records)):.6f}"
    yield f"Booked: {len(events)} events, ${total(events):.6f}; estimated: {len(estimates)}, ${total(estimates):.6f}"
    coding = sum(event["model"] == coder.MODEL for event in estimates)
    yield f"The ledger is {ledger_ratio(records):.3f} times the bill; coding-sized estimates: {coding}"
    for bill, ledger, budget in filter(None, (record.before_raise for record in records)):
        yield f"The budget of ${budget} ran out with ${bill} billed and ${ledger} booked, and was raised"
    yield "Faults: " + ", ".join(f"{n} {kind}" for kind, n in sorted(Counter(f.kind for f in faults).items()))
    times = defaultdict(list)
    for fault in faults:
        for step, seconds in fault.seconds.items():
            times[f"From {step}"].append(seconds)
    yield from (f"{step}: median {median(took):.1f} s, at most {max(took):.1f} s" for step, took in times.items())
    failures = Counter(
        (run["reason"], failure_cause(run, record, faults) or "nothing", used_attempt(run, record))
        for record in records
        for run in record.runs
        if run["status"] == "failed"
    )
    for (reason, why, used), n in sorted(failures.items()):
        yield f"Failed runs: {n} {reason}, using {'an' if used else 'no'} attempt, explained by: {why}"
