"""What each key owes."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal

from .bounded_dict import BoundedDict
from .calls import Call, Reply
from .errors import Json

_TIER_FACTORS = {
    "openai": {"flex": Decimal("0.5"), "priority": Decimal(2), "fast": Decimal(2)},
    "anthropic": {"batch": Decimal("0.5")},
}
_GEO_FACTORS = {"us": Decimal("1.1")}
_MAX_KEYS = 20_000
_MAX_ITEMIZED_CALLS = 200_000


def price(call: Call, reply: Reply, output_tokens: int) -> Decimal:
    model = call.request.model
    prices = model.prices
    if model.long_prompt and reply.input_tokens > model.long_prompt[0]:
        prices = model.long_prompt[1]
    cached, written = reply.script.cached, reply.script.cache_write
    standard = (
        prices.input * (reply.input_tokens - cached - written)
        + prices.cache_read * cached
        + (prices.long_cache_write if call.long_cache else prices.cache_write) * written
        + prices.output * output_tokens
    ) / 1_000_000
    return standard * _TIER_FACTORS[call.request.api].get(reply.tier, 1) * _GEO_FACTORS.get(reply.geo, 1)


@dataclass(slots=True)
class _Account:
    total: Decimal = Decimal(0)
    count: int = 0
    refused: int = 0


class Bills:
    def __init__(self) -> None:
        self._accounts: BoundedDict[str, _Account] = BoundedDict(_MAX_KEYS)
        self._calls: deque[tuple[str, Json]] = deque(maxlen=_MAX_ITEMIZED_CALLS)

    def charge_input(self, call: Call, reply: Reply, *, path: str, key_header: str) -> Callable[[int], None]:
        """Returns a function that sets how many output tokens the call is billed for."""
        account = self._open(call.request.key)
        account.count += 1
        item = {
            "path": path,
            "model": call.body["model"],
            "input_tokens": reply.input_tokens,
            "amountUSD": "0",
            "cap": call.cap,
            "key_header": key_header,
        }
        self._calls.append((call.request.key, item))

        def bill_output(tokens: int) -> None:
            amount = price(call, reply, tokens)
            account.total += amount - Decimal(item["amountUSD"])
            item.update(output_tokens=tokens, amountUSD=f"{amount:f}")

        bill_output(0)
        return bill_output

    def count_refusal(self, key: str) -> None:
        """For a request that an outage or a directive refused."""
        self._open(key).refused += 1

    def statement(self, key: str, *, itemized: bool) -> Json:
        account = self._accounts.get(key) or _Account()
        summary = {"totalUSD": f"{account.total:f}", "count": account.count, "refused": account.refused}
        return summary | {"calls": [item for owner, item in self._calls if owner == key]} if itemized else summary

    def _open(self, key: str) -> _Account:
        account = self._accounts.get(key) or _Account()
        self._accounts.put(key, account)
        return account
