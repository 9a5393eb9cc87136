"""The input of the invariants: what a test asked for, and what the cluster, the database and the provider show."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from typing import Literal, NamedTuple, get_args

from testkit import Json, Row
from testkit.cluster import BilledCall
from testkit.firm import Firm

# The stand-in's names for its outages.
ProviderFaultKind = Literal["down", "slow", "rate_limit", "cut", "overloaded"]
FaultKind = Literal["controller", "gateway", "postgres", "pod", "api-server", "read-only", ProviderFaultKind]
PROVIDER_FAULTS: tuple[ProviderFaultKind, ...] = get_args(ProviderFaultKind)


@dataclass(frozen=True)
class Fault:
    kind: FaultKind
    began: datetime
    ended: datetime
    run: str | None = None  # the run whose pod was deleted
    namespace: str | None = None  # of the company whose provider failed
    seconds: dict[str, float] = field(default_factory=dict)  # that each step of the recovery took


class Spend(NamedTuple):
    billed: Decimal
    booked: Decimal
    budget: Decimal


@dataclass
class CompanyRecord:
    namespace: str
    # What the test did.
    max_completed_runs: dict[str, int] = field(default_factory=dict)  # for each Issue that it created
    decided: list[tuple[str, str, str]] = field(default_factory=list)  # request, verdict, user
    commented: list[str] = field(default_factory=list)
    before_raise: Spend | None = None  # when the budget had run out
    # What `with_state` reads.
    objects: list[Json] = field(default_factory=list)
    jobs: list[Json] = field(default_factory=list)
    calls: list[BilledCall] = field(default_factory=list)
    budget: Decimal = Decimal(0)
    issues: list[Row] = field(default_factory=list)
    runs: list[Row] = field(default_factory=list)
    events: list[Row] = field(default_factory=list)
    balances: list[Row] = field(default_factory=list)
    holds: list[Row] = field(default_factory=list)
    approvals: list[Row] = field(default_factory=list)
    comments: list[Row] = field(default_factory=list)

    def add_decision(self, decision: Json) -> None:
        """Takes what `Firm.decide` returns."""
        self.decided.append((decision["request"], decision["reason"].lower(), decision["decidedBy"]))

    def with_state(self, firm: Firm) -> "CompanyRecord":
        """A copy that has the company's current state."""
        return replace(
            self,
            objects=firm.objects("issue"),
            jobs=firm.objects("job"),
            calls=firm.cluster.bill(firm.key)["calls"],
            budget=Decimal(firm.status("company/acme")["budgetUSD"]),
            issues=firm.rows("issues"),
            runs=firm.runs(),
            events=firm.rows("cost_events"),
            balances=firm.rows("balances", order="id"),
            holds=firm.rows("holds", order="deadline"),
            approvals=firm.rows("approvals"),
            comments=firm.rows("comments"),
        )
