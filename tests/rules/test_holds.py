"""A call whose worst case does not fit."""

from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from kubefirm.rules.billing.holds import shortfall
from kubefirm.rules.billing.tariffs import WorstCase
from tests.builders import account

NEED = WorstCase(100, Decimal("0.10"), Decimal("0.001"))


def millionths(most):
    return st.integers(0, most).map(lambda count: Decimal(count).scaleb(-6))


NEEDS = st.builds(WorstCase, st.integers(0, 2000), millionths(10**5), millionths(500), choices=st.integers(1, 4))
IN_DOLLARS = st.builds(
    account, st.sampled_from(["company", "agent", "run"]), millionths(10**6), millionths(10**5), millionths(10**5)
)
COUNTED = st.builds(account, st.sampled_from(["tokens", "requests"]), st.integers(0, 50_000), st.integers(0, 500))


def fits(limit, need, cap):
    """The ledger's own check, with no rounding."""
    needed = {"requests": 1, "tokens": need.input_tokens + need.choices * cap}.get(limit.scope, need.usd(cap))
    return sum(map(Fraction, (limit.spent, limit.held, needed))) <= Fraction(limit.ceiling)


@given(st.lists(IN_DOLLARS | COUNTED, min_size=1, max_size=4), NEEDS, st.integers(2000, 128_000), st.integers(1, 1025))
def test_a_lowered_cap_fits_and_is_at_least_three_quarters_of_the_highest(limits, need, wanted, least):
    short = [limit for limit in limits if not fits(limit, need, wanted)]
    assume(short)
    cap = shortfall(short, need, wanted=wanted, least=least).cap
    if cap is not None:
        assert least <= cap < wanted
        assert all(fits(limit, need, cap) for limit in limits)
    too_high = least if cap is None else cap + 1 if cap < 4096 else cap * 4 // 3 + 2
    assert not all(fits(limit, need, too_high) for limit in limits)


def test_a_balance_with_many_digits_is_not_rounded_in_the_calls_favour():
    """The ledger would turn that cap away, and the gateway would offer it again for ever."""
    limit = account("company", 1, "1e-30")
    assert shortfall([limit], NEED, wanted=1000, least=1).cap == 899


@pytest.mark.parametrize(
    ("short", "cap", "waits", "blamed"),
    [
        ([account("company", 1, "0.5")], 400, False, "company"),
        ([account("company", 1, "0.89")], None, False, "company"),
        ([account("company", 10, 0, "9.95")], None, True, "company"),
        ([account("company", 10, 0, "9.5")], 400, True, "company"),
        ([account("company", 1, "0.95", "0.05")], None, False, "company"),
        ([account("company", 1), account("run", "0.5")], 400, False, "run"),
        ([account("run", "0.05"), account("agent", "0.05")], None, False, "agent"),
        ([account("company", 10, 0, 10), account("run", "0.05")], None, False, "run"),
        ([account("run", "0.5"), account("company", 10, 0, 10)], None, True, "company"),
        ([account("tokens", 600)], 500, False, "tokens"),
        ([account("requests", 5, 5)], None, False, "requests"),
        ([account("requests", 5, 4, 1)], None, True, "requests"),
    ],
)
def test_the_limit_that_is_truly_in_the_way_is_blamed(short, cap, waits, blamed):
    found = shortfall(short, NEED, wanted=1000, least=16)
    assert (found.cap, found.worth_waiting, found.refusal.account.scope) == (cap, waits, blamed)
    assert found.refusal.crowded == waits


@pytest.mark.parametrize(
    ("spent", "words"),
    [
        ("0.95", ["needs $0.116", "Company acme", "$0.05 available", "next month"]),
        ("0.5", ["400 tokens", "need $1.1", "$0.5 available"]),
        ("7", ["$0 available"]),
    ],
)
def test_a_refusal_gives_needed_against_available(spent, words):
    message = shortfall([account("company", 1, spent)], NEED, wanted=1000, least=16).refusal.message
    assert [word for word in words if word not in message] == []


@pytest.mark.parametrize(("scope", "cap"), [("company", 75_000), ("agent", 75_000), ("run", 100_000)])
def test_a_lowered_cap_leaves_money_for_other_runs(scope, cap):
    assert shortfall([account(scope, "100.1")], NEED, wanted=128_000, least=16).cap == cap


@pytest.mark.parametrize(
    ("held", "overdue", "waits"), [(150, False, True), (150, True, False), (195, True, True), (200, True, True)]
)
def test_a_call_that_has_waited_long_takes_a_lower_cap_only_if_that_is_ample(held, overdue, waits):
    found = shortfall([account("company", 200, 0, held)], NEED, wanted=128_000, least=16)
    assert found.waits(overdue=overdue) == waits
