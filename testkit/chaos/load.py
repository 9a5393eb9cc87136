"""Steady work for four companies, with simulated users who decide, comment and raise a budget."""

import inspect
import random
import secrets
import shlex
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from decimal import Decimal
from itertools import count
from typing import Any

from testkit import Json
from testkit.chaos import coder
from testkit.cluster import Cluster, eventually
from testkit.firm import Firm
from testkit.manifests import agent, chat, issue, provider, tool
from testkit.records import CompanyRecord, Spend

MAX_UNFINISHED_ISSUES = 10
LARGE_BUDGET_USD = 1000
_ISSUES_PER_ROUND = 12
# The timeout outlasts the longest fault.
_SETTINGS: dict[str, Any] = {"timeout": "150s", "retry": {"maxAttempts": 10, "backoff": "1s"}, "maxConcurrentRuns": 2}
PROVIDERS = [provider(api, responseTimeout="5s") for api in ("openai", "anthropic")]
AGENTS = [
    agent("plain", chat("output=100 delay=1"), reportsTo="boss", **_SETTINGS),
    agent("streamer", chat("output=200 chunks=6 pause=0.3", stream=True), **_SETTINGS),
    agent("model", adapter={"type": "openai", "model": "standin"}, **_SETTINGS),
    agent("boss", tool("create_issue", title="Help", assignee="plain"), **_SETTINGS),
    agent("asker", tool("request_approval", action="tool_call", reason="May I?"), **_SETTINGS),
    agent("coder", shlex.join(["python", "-c", inspect.getsource(coder)]), **_SETTINGS | {"maxConcurrentRuns": 4}),
]
SPENDER = agent("spender", chat("output=500 delay=1", cap=500), **_SETTINGS)  # half a cent a call


class Load:
    def __init__(self, cluster: Cluster, *, seed: int, issues: int) -> None:
        prefix = f"chaos-{secrets.token_hex(3)}"
        self.firms = [Firm(cluster, f"{prefix}-{name}") for name in ("a", "b", "c", "low-budget")]
        self._records = {firm: CompanyRecord(firm.namespace) for firm in self.firms}
        *self.large_budget_firms, self._low_budget_firm = self.firms
        self._budget_raised = False
        # That company gets a sixth of the Issues, and can pay for half of those.
        self._low_budget = Decimal("0.005") * (issues // _ISSUES_PER_ROUND) + Decimal("0.002")
        self._batches, self._random = self._make_batches(random.Random(seed)), random.Random(seed)
        self._creating, self._stop = True, threading.Event()
        self._acting = threading.Lock()
        self._commented_on: set[tuple[Firm, str]] = set()

    @property
    def issues_created(self) -> int:
        return sum(len(record.max_completed_runs) for record in self._records.values())

    @contextmanager
    def running(self) -> Iterator[None]:
        """Creates Issues until the block ends, and then waits for them to finish."""
        for firm in self.firms:
            firm.create_namespace()
            if firm is self._low_budget_firm:
                rule = {"requireFor": ["budget_increase"]}
                firm.setup(SPENDER, monthlyBudgetUSD=float(self._low_budget), approvals=rule)
            else:
                firm.setup(*AGENTS, monthlyBudgetUSD=LARGE_BUDGET_USD, providers=PROVIDERS)
        with ThreadPoolExecutor(1) as pool:
            self._users = pool.submit(self._act_as_users)
            try:
                yield
                self._creating = False
                wait([self._users], timeout=180)  # after that, the invariants name what is stuck
            finally:
                self._stop.set()
                self._users.result()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """The users do nothing until the block ends. The agents keep working."""
        with self._acting:
            yield

    def add_coding_issue(self, firm: Firm) -> None:
        self._create(firm, [issue(f"extra-code-{self.issues_created}", "coder")])

    def wait_for_issues(self, created: int) -> None:
        eventually(lambda: self.issues_created >= created or self._users.done(), timeout=600, what=f"{created} Issues")

    def records(self) -> list[CompanyRecord]:
        return [record.with_state(firm) for firm, record in self._records.items()]

    def close(self) -> None:
        for firm in self.firms:
            firm.delete_namespace()

    def _make_batches(self, rng: random.Random) -> Iterator[tuple[Firm, list[Json]]]:
        """Issues that are created together. Each round has twelve Issues, in a seeded order."""
        for n in count():
            family = [  # the parent comes last, or it would not wait for its subtasks
                issue(f"first-{n}", "streamer", parent=f"parent-{n}"),
                issue(f"second-{n}", "plain", parent=f"parent-{n}", blockedBy=[f"first-{n}"]),
                issue(f"parent-{n}", "model", budgetUSD=5),
            ]
            for_model = issue(f"model-{n}", "model", description=f"[standin output={300 + n} delay=1]")
            singles = [[issue(f"{name}-{n}", name)] for name in ("plain", "streamer", "boss", "asker")]
            singles += [[issue(f"code-{n}-{part}", "coder")] for part in "ab"]
            batches = [(rng.choice(self.large_budget_firms), batch) for batch in (family, [for_model], *singles)]
            batches += [(self._low_budget_firm, [issue(f"spend-{n}-{part}", "spender")]) for part in "ab"]
            rng.shuffle(batches)
            yield from batches

    def _act_as_users(self) -> None:
        while not self._stop.wait(0.5):
            with self._acting:
                unfinished = [(firm, obj) for firm in self.firms for obj in _unfinished_issues(firm)]
                for firm, obj in unfinished:
                    self._unblock(firm, obj)
                if not self._creating and not unfinished:
                    return
                if self._creating and len(unfinished) < MAX_UNFINISHED_ISSUES:
                    self._create(*next(self._batches))
                    if unfinished:
                        self._comment(*self._random.choice(unfinished))

    def _create(self, firm: Firm, batch: list[Json]) -> None:
        for manifest in batch:
            firm.cluster.request("POST", firm.path("issue"), manifest)
            # An agent that delegates or asks runs once more, to get the answer.
            runs = 2 if manifest["spec"]["assignee"] in ("boss", "asker") else 1
            self._records[firm].max_completed_runs[manifest["metadata"]["name"]] = runs

    def _comment(self, firm: Firm, obj: Json) -> None:
        name, comments = obj["metadata"]["name"], self._records[firm].commented
        if (firm, name) in self._commented_on:  # a comment can bring another run, so a long Issue would never end
            return
        self._commented_on.add((firm, name))
        firm.send(f"issue/{name}", "comment", text := f"Remark {len(comments)}")
        comments.append(text)

    def _unblock(self, firm: Firm, obj: Json) -> None:
        """Decides an Issue's pending approval, or raises the budget that it waits for."""
        record, conditions = self._records[firm], obj["status"].get("conditions", ())
        if any(item["type"] == "ActionApproved" and item["status"] == "Unknown" for item in conditions):
            record.add_decision(firm.decide(f"issue/{obj['metadata']['name']}", approve=self._random.random() < 0.7))
        exhausted = any(item["reason"] == "BudgetExhausted" for item in conditions)
        if exhausted and firm is self._low_budget_firm and not self._budget_raised:
            firm.edit("company/acme", monthlyBudgetUSD=LARGE_BUDGET_USD)
            firm.pending("company/acme")
            record.before_raise = Spend(firm.bill(), Decimal(firm.status("company/acme")["spentUSD"]), self._low_budget)
            record.add_decision(firm.decide("company/acme"))
            self._budget_raised = True


def _unfinished_issues(firm: Firm) -> list[Json]:
    return [obj for obj in firm.objects("issue") if obj["status"].get("phase") not in ("completed", "failed")]
