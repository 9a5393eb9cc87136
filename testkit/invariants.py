"""What must hold of each company once its work has finished. Each check yields what is wrong."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any

from testkit import Row
from testkit.records import PROVIDER_FAULTS, CompanyRecord, Fault, Spend

# A fault can still fail a run this long afterwards, because a Service keeps sending calls to a dead pod for a while.
FAULT_GRACE_PERIOD = timedelta(seconds=10)
MAX_LEDGER_RATIO = Decimal("1.15")
# A run that one of these faults fails, or that ends for one of these reasons, must use no attempt.
_OUTAGES = (*PROVIDER_FAULTS, "read-only")
_OUTAGE_REASONS = ("ProviderUnavailable", "GatewayUnreachable", "DatabaseUnavailable", "KubernetesUnavailable")


def total(events: Iterable[Row]) -> Decimal:
    return sum((event["amount_usd"] for event in events), Decimal(0))


def billed(record: CompanyRecord) -> Decimal:
    return sum((Decimal(call["amountUSD"]) for call in record.calls), Decimal(0))


def ledger_ratio(records: Sequence[CompanyRecord]) -> Decimal:
    """How many times the provider's bill was booked, over all companies."""
    bill, ledger = sum(map(billed, records)), total(event for record in records for event in record.events)
    if not bill:
        return Decimal("Infinity" if ledger else 1)
    return ledger / bill


def used_attempt(run: Row, record: CompanyRecord) -> bool:
    """Whether the Issue's next run had a higher attempt number than this failed one."""
    later = (r for r in record.runs if r["issue_id"] == run["issue_id"] and r["created_at"] > run["created_at"])
    following = min(later, key=lambda r: r["created_at"], default=None)
    return following is not None and following["attempt"] > run["attempt"]


def no_issue_lost(record: CompanyRecord) -> Iterator[str]:
    rows = {row["slug"] for row in record.issues if not row["archived_at"]}
    objects = {obj["metadata"]["name"] for obj in record.objects}
    for name in sorted((record.max_completed_runs.keys() | rows | objects) - (rows & objects)):
        yield f"{name} lacks its row or its object"
    subtasks = Counter(row["parent"] for row in record.issues)
    for row in record.issues:
        if row["assignee"] == "boss" and subtasks[row["slug"]] != 1:
            yield f"{row['slug']} delegated once and has {subtasks[row['slug']]} subtasks"


def none_completed_twice(record: CompanyRecord) -> Iterator[str]:
    for row in record.issues:
        runs = [run for run in record.runs if run["issue_id"] == row["id"]]
        completed = sum(run["status"] == "completed" for run in runs)
        # A comment that came too late for the first run can bring one more.
        comments = [c for c in record.comments if c["issue_id"] == row["id"] and c["author_type"] == "human"]
        late = sum(any(run["created_at"] <= comment["created_at"] for run in runs) for comment in comments)
        if completed > record.max_completed_runs.get(row["slug"], 1) + late:
            yield f"{row['slug']} has {completed} completed runs"
        if row["finished_at"] and any(run["created_at"] > row["finished_at"] for run in runs):
            yield f"{row['slug']} was run after it had ended"


def no_budget_passed(record: CompanyRecord) -> Iterator[str]:
    at_the_end = Spend(billed(record), total(record.events), record.budget)
    for bill, ledger, budget in filter(None, [record.before_raise, at_the_end]):
        if max(bill, ledger) > budget:
            yield f"billed ${bill} and booked ${ledger} under a budget of ${budget}"


def no_call_missing(record: CompanyRecord) -> Iterator[str]:
    calls = Counter((Decimal(call["amountUSD"]), call["input_tokens"], call["output_tokens"]) for call in record.calls)
    exact = Counter(
        (e["amount_usd"], e["input_tokens"], e["output_tokens"]) for e in record.events if not e["estimated"]
    )
    for amount, *_ in (exact - calls).elements():
        yield f"an exact event of ${amount} is not on the bill"
    estimates = sorted(event["amount_usd"] for event in record.events if event["estimated"])
    for amount, *_ in sorted((calls - exact).elements(), reverse=True):
        if estimates and estimates[-1] >= amount:
            estimates.pop()
        else:
            yield f"a billed call of ${amount} has no event, and no estimate covers it"


def balances_equal_events(record: CompanyRecord) -> Iterator[str]:
    lineages = {run["id"]: run["lineage"] for run in record.runs}
    gaps: defaultdict[tuple[str, object], Decimal] = defaultdict(Decimal)
    for event in record.events:
        accounts = [(scope, event[f"{scope}_id"]) for scope in ("company", "agent", "run")]
        for account in (*accounts, *(("issue", issue) for issue in lineages.get(event["run_id"], ()))):
            gaps[account] += event["amount_usd"]
    for balance in record.balances:
        gaps[balance["scope"], balance["subject_id"]] -= balance["spent"]
    yield from (f"{scope} {subject} is ${gap} off its events" for (scope, subject), gap in gaps.items() if gap)


def no_hold_left(record: CompanyRecord) -> Iterator[str]:
    yield from (f"hold {hold['id']} is left" for hold in record.holds)
    yield from (f"{row['scope']} {row['subject_id']} has ${row['held']} held" for row in record.balances if row["held"])


def no_decision_lost(record: CompanyRecord) -> Iterator[str]:
    stored = Counter((row["request"], row["status"], row["decided_by"]) for row in record.approvals)
    yield from _differences(Counter(record.decided), stored)


def no_comment_lost(record: CompanyRecord) -> Iterator[str]:
    stored = Counter(row["body"] for row in record.comments if row["author_type"] == "human")
    yield from _differences(Counter(record.commented), stored)


def _differences(accepted: Counter[Any], stored: Counter[Any]) -> Iterator[str]:
    yield from (f"{item} was accepted and is not stored" for item in accepted - stored)
    yield from (f"{item} is stored more often than it was accepted" for item in stored - accepted)


def nothing_stuck(record: CompanyRecord) -> Iterator[str]:
    for row in record.issues:
        if row["status"] != "completed":
            yield f"{row['slug']} is {row['status']}: {row['wait'] or row['setback']}"
    for obj in record.objects:
        if obj["status"].get("phase") != "completed" or obj["status"]["inbox"]:
            yield f"{obj['metadata']['name']} shows {obj['status']}"
    yield from (f"run {run['id']} is {run['status']}" for run in record.runs if not run["completed_at"])


def no_job_without_ttl(record: CompanyRecord) -> Iterator[str]:
    yield from (job["metadata"]["name"] for job in record.jobs if "ttlSecondsAfterFinished" not in job["spec"])


def failure_cause(run: Row, record: CompanyRecord, faults: Sequence[Fault]) -> str | None:
    """What explains a failed run. Losing a controller explains none, and nothing explains a cancellation."""
    if any(fault.run == str(run["id"]) for fault in faults):
        return "pod"
    if record.before_raise and run["reason"] == "BudgetExhausted":
        return "budget"
    if run["reason"] in ("Cancelled", "PodDeleted"):
        return None
    kinds = [fault.kind for fault in reversed(faults) if _could_fail(fault, run, record)]
    if run["reason"] == "ProviderUnavailable":
        return next((kind for kind in kinds if kind in PROVIDER_FAULTS), None)
    # Those that may use an attempt come first, so that an outage is not blamed for what they did.
    return min(kinds, key=lambda kind: kind in _OUTAGES, default=None)


def _could_fail(fault: Fault, run: Row, record: CompanyRecord) -> bool:
    if fault.kind in ("controller", "pod") or fault.namespace not in (None, record.namespace):
        return False
    return bool(fault.began <= run["completed_at"] and run["created_at"] <= fault.ended + FAULT_GRACE_PERIOD)


CHECKS = (
    no_issue_lost,
    none_completed_twice,
    no_budget_passed,
    no_call_missing,
    balances_equal_events,
    no_hold_left,
    no_decision_lost,
    no_comment_lost,
    nothing_stuck,
    no_job_without_ttl,
)


def violations(
    records: Sequence[CompanyRecord], faults: Sequence[Fault], *, check_ratio: bool = False
) -> dict[str, list[str]]:
    """The problems of each broken invariant, by its name. The ratio means something only over many calls."""
    broken = defaultdict(list)
    for record in records:
        for check in CHECKS:
            for problem in check(record):
                broken[check.__name__].append(f"{record.namespace}: {problem}")
        for run in (run for run in record.runs if run["status"] == "failed"):
            cause = failure_cause(run, record, faults)
            problem = f"{run['job_name']} at {run['completed_at']:%T}: {run['reason']}: {run['error_message']}"
            if not cause:
                broken["no_failure_unexplained"].append(f"{record.namespace}: {problem}")
            if (cause in _OUTAGES or run["reason"] in _OUTAGE_REASONS) and used_attempt(run, record):
                broken["no_attempt_used_by_outage"].append(f"{record.namespace}: {problem}")
    if check_ratio and (ratio := ledger_ratio(records)) > MAX_LEDGER_RATIO:
        broken["ledger_close_to_bill"].append(f"the ledger is {ratio:.3f} times the bill, above {MAX_LEDGER_RATIO}")
    return dict(broken)


def wait_for_invariants(read: Callable[[], list[CompanyRecord]], faults: Sequence[Fault]) -> list[CompanyRecord]:
    """Reads the records until the invariants hold, for a minute at most: holds and Jobs take time to be released."""
    deadline = time.monotonic() + 60
    while True:
        records = read()
        # Waiting cannot change how a run has failed.
        final = {"no_failure_unexplained", "no_attempt_used_by_outage"}
        if violations(records, faults).keys() <= final or time.monotonic() > deadline:
            return records
        time.sleep(1)
