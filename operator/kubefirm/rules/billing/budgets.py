"""Limits and their balances: when one is exhausted, and what a refusal means for the work."""

from datetime import date, datetime
from decimal import Decimal
from typing import Literal
from uuid import UUID

from pydantic import BaseModel

from kubefirm.rules.text import decimal
from kubefirm.rules.waits import Wait, blocked

Scope = Literal["platform", "company", "agent", "issue", "run", "requests", "tokens"]

# If a limit refuses a call before this share is spent, the call was too large. Only its own Issue waits.
NEARLY_ALL = Decimal("0.95")
SMALL_CHANGE_USD = Decimal("0.05")

_LIMITS: dict[Scope, tuple[str, str, str]] = {
    # the reason in status, the name in messages, and when work can resume
    "platform": (
        "PlatformCeilingReached",
        "the platform's monthly ceiling for Company {}",
        "next month, or when the platform's owner raises it",
    ),
    "company": ("BudgetExhausted", "Company {}'s monthlyBudgetUSD", "next month, or when it is raised"),
    "agent": ("BudgetExhausted", "Agent {}'s monthlyBudgetUSD", "next month, or when it is raised"),
    "issue": ("BudgetExhausted", "Issue {}'s budgetUSD", "when it is raised"),
    "run": ("RunBudgetExceeded", "the Agent's maxRunCostUSD", "when it is raised"),
    "requests": ("UsagePlanExhausted", "Agent {}'s dailyRequests", "tomorrow, or when its usage plan allows more"),
    "tokens": ("UsagePlanExhausted", "Agent {}'s dailyTokens", "tomorrow, or when its usage plan allows more"),
}
HELD = "BudgetHeld"
LIMIT_REASONS = frozenset(reason for reason, _, _ in _LIMITS.values())


class Account(BaseModel, frozen=True):
    scope: Scope
    subject_id: UUID
    name: str
    period: date
    ceiling: Decimal | None
    spent: Decimal
    held: Decimal
    refused_at: Decimal | None = None

    @property
    def in_dollars(self) -> bool:
        return self.scope not in ("requests", "tokens")

    @property
    def reason(self) -> str:
        return _LIMITS[self.scope][0]

    @property
    def title(self) -> str:
        return _LIMITS[self.scope][1].format(self.name)

    @property
    def remedy(self) -> str:
        return f"Work resumes {_LIMITS[self.scope][2]}."

    def amount(self, quantity: Decimal) -> str:
        return f"{'$' if self.in_dollars else ''}{decimal(quantity)}"


Accounts = dict[tuple[Scope, UUID], Account]


def exhaustion(account: Account | None) -> Wait | None:
    if account is None or account.ceiling is None:
        return None
    left = account.ceiling - account.spent
    refusing = account.refused_at is not None and account.ceiling <= account.refused_at
    nearly_gone = account.spent >= account.ceiling * NEARLY_ALL or (account.in_dollars and left <= SMALL_CHANGE_USD)
    if left > 0 and not (refusing and nearly_gone):
        return None
    message = f"No more calls fit in {account.title} of {account.amount(account.ceiling)}. {account.remedy}"
    return blocked(account.reason, message)


class Refusal(BaseModel, frozen=True):
    """A call that a limit refused, or whose answer it cut short."""

    account: Account
    message: str
    crowded: bool  # the money is there, but was held for other calls
    at: datetime | None = None  # set when it is stored

    @property
    def reason(self) -> str:
        return HELD if self.crowded else self.account.reason

    def stands(self, accounts: Accounts) -> bool:
        """A refusal applies until the limit is raised, its month or day ends, or a correction gives money back."""
        then, now = self.account, accounts.get((self.account.scope, self.account.subject_id))
        if now is None or now.ceiling is None or then.ceiling is None:
            return False
        return now.period == then.period and now.ceiling <= then.ceiling and now.spent >= then.spent
