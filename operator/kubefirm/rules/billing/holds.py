"""The output cap of a call that names none, and what to do with a call whose worst case does not fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal, localcontext

from kubefirm.rules.billing.budgets import Account, Refusal
from kubefirm.rules.billing.tariffs import EXACT, WorstCase

AMPLE_CAP = 16_384  # few answers are longer
_DEFAULT_CAPS = (AMPLE_CAP, 4096, 1024)
_SMALLEST_SHARE = 4096


def default_caps(context_window: int | None) -> list[int]:
    """The caps to try in turn. Some servers refuse one that does not fit in the window beside the input."""
    first = min(_DEFAULT_CAPS[0], max(context_window // 2, 1)) if context_window else _DEFAULT_CAPS[0]
    return [first, *(cap for cap in _DEFAULT_CAPS if cap < first)]


def _needed(worst: WorstCase, account: Account, cap: int) -> Decimal:
    if account.in_dollars:
        return worst.usd(cap)
    return Decimal(1 if account.scope == "requests" else worst.input_tokens + worst.output_tokens(cap))


def _room(account: Account, counting_holds: bool) -> Decimal:
    assert account.ceiling is not None, "only a limit can be short"
    return account.ceiling - account.spent - (account.held if counting_holds else 0)


@dataclass(frozen=True, slots=True)
class Shortfall:
    cap: int | None  # the output cap that the money buys now, if that is of any use
    worth_waiting: bool  # calls in flight hold money that would buy more
    refusal: Refusal  # for when the call is turned away, or its answer reaches `cap`

    def waits(self, *, overdue: bool) -> bool:
        """A call that has waited long takes a lower cap, but not one that is likely to cut its answer short."""
        return self.worth_waiting and not (overdue and (self.cap or 0) >= AMPLE_CAP)


def shortfall(short: Sequence[Account], worst: WorstCase, *, wanted: int, least: int) -> Shortfall:
    def buys(account: Account, counting_holds: bool) -> int:
        """The highest cap, up to `wanted`, that fits in the account. Negative if not even the input fits."""
        with localcontext(EXACT):
            spare = _room(account, counting_holds) - _needed(worst, account, 0)
            if spare < 0:
                return -1
            per_token = _needed(worst, account, 1) - _needed(worst, account, 0)
            return wanted if per_token * wanted <= spare else int(spare // per_token)

    now = min(buys(account, True) for account in short)
    eventually = min(buys(account, False) for account in short)
    crowded = eventually >= least and eventually > now
    # Among equals the run's own limit is blamed last: it fails the Issue, where the others only park it.
    account = min(short, key=lambda account: (buys(account, crowded), account.scope == "run"))

    fits = now >= least
    if any(account.scope != "run" for account in short):  # other runs draw on that money too, so leave them some
        now = max(now * 3 // 4, min(now, max(_SMALLEST_SHARE, least)))
    needed = account.amount(_needed(worst, account, wanted if fits else least))
    available = account.amount(max(_room(account, True), Decimal(0)))
    message = (
        f"An answer was cut short at {now} tokens: it could need {needed}" if fits else f"A call needs {needed}"
    ) + f", and {account.title} has {available} available."
    remedy = "The rest is held for other calls in flight." if crowded else account.remedy
    refusal = Refusal(account=account, message=f"{message} {remedy}", crowded=crowded)
    return Shortfall(cap=now if fits else None, worth_waiting=crowded, refusal=refusal)
