"""A model's tariff: what a call did cost, and the most that it can."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Context, Decimal
from typing import NamedTuple

from kubefirm.rules.billing.overruns import Overrun

STANDARD = "standard"
GLOBAL = "global"
_ZERO, _ONE = Decimal(0), Decimal(1)
_MILLIONTH = Decimal("1e-6")
# The ledger does not round. A cap that fitted only by rounding would be offered and refused for ever.
EXACT = Context(prec=1000)
_SIZE_BOUNDS_NOTHING = (
    "The size of this request does not bound its tokens (it has images, files, built-in tools, stored history, or"
    " fields with which the server adds input, such as long chat_template_kwargs)"
)
_SET_WINDOW = "this model's context window is not known. Set contextWindow in the provider's prices."


@dataclass(frozen=True, slots=True)
class Usage:
    """Input includes cached and audio tokens; output includes reasoning and audio tokens."""

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    long_cache_write_tokens: int = 0  # those of the writes that are kept for an hour or more
    audio_input_tokens: int = 0
    audio_output_tokens: int = 0
    service_tier: str = STANDARD
    region: str = GLOBAL
    charged_usd: Decimal | None = None  # what the vendor says that it charged


@dataclass(frozen=True, slots=True)
class Demand:
    """The most that a request can use."""

    input_tokens: int | None  # None: its bytes bound nothing, so the model's context window does
    output_tokens: int | None  # its own cap per choice; None: it gave none
    min_output_tokens: int  # the lowest cap that is still accepted, and of use
    choices: int = 1  # answers asked for, or texts to embed
    uncapped_output_tokens: int = 0  # per choice, billed beside the cap: a prediction that is rejected
    long_cache: bool = False
    audio: bool = False
    service_tier: str = STANDARD
    region: str | None = GLOBAL  # None: the account's settings choose it
    extended_window: int = 0  # the context window that it asks for in place of the model's own


@dataclass(frozen=True, slots=True)
class WorstCase:
    """The most that a call can use, at any output cap."""

    input_tokens: int
    fixed_usd: Decimal
    usd_per_output_token: Decimal  # per unit of cap, choices multiplied in
    uncapped_output_tokens: int = 0  # of all choices; fixed_usd has their cost
    choices: int = 1

    def usd(self, cap: int) -> Decimal:
        return EXACT.fma(self.usd_per_output_token, cap, self.fixed_usd)

    def output_tokens(self, cap: int) -> int:
        return self.uncapped_output_tokens + self.choices * cap


class Unbounded(Exception):
    """No bound holds for what a request could cost. Its text says why, and what to do."""


class Rates(NamedTuple):
    """Dollars per million of each."""

    input: Decimal
    cache_read: Decimal
    cache_write: Decimal
    long_cache_write: Decimal
    audio_input: Decimal
    output: Decimal
    reasoning: Decimal
    audio_output: Decimal
    request: Decimal

    def times(self, factor: Decimal) -> "Rates":
        return self if factor == 1 else Rates(*(rate * factor for rate in self))


# Rates by the input tokens above which they apply to the whole call, rising from -1.
Steps = tuple[tuple[int, Rates], ...]


@dataclass(frozen=True, slots=True)
class Tariff:
    model: str = field(compare=False)  # one name for all the spellings that have this entry's prices
    tiers: Mapping[str, Steps]  # by service tier
    context_window: int | None
    window_is_rounded: bool = False  # the catalogue rounds some down, as 1,047,576 to a million
    prices_output: bool = True
    region_surcharges: Mapping[str, Decimal] = field(default_factory=dict)
    cap_limits_output: bool = True
    tokens_past_cap: int = 0
    most_fee: Decimal = _ZERO  # the share that a vendor's reported charge may add
    overrun: Overrun | None = None

    def worst_case(self, demand: Demand) -> WorstCase:
        if refusal := self.overrun_refusal:
            raise Unbounded(refusal)
        generates = demand.output_tokens != 0
        if generates and not self.prices_output:
            raise Unbounded("This model has no price for output. Give it one in the provider's prices.")
        if self.overrun:
            return self._whole_window(demand)

        tokens = demand.input_tokens
        if tokens is None:
            tokens = self._window(demand, _SIZE_BOUNDS_NOTHING)
        top = self.dearest(demand, tokens).times(1 + self.most_fee)
        per_input, per_output = _per_input(top, demand), _per_output(top, demand)
        per_capped, uncapped = per_output, demand.uncapped_output_tokens + generates * self.tokens_past_cap
        if generates and not self.cap_limits_output:
            per_capped, uncapped = _ZERO, self._window(demand, "No cap limits this model's reasoning")
        uncapped *= demand.choices
        fixed = top.request + per_input * tokens + per_output * uncapped
        return WorstCase(tokens, fixed * _MILLIONTH, demand.choices * per_capped * _MILLIONTH, uncapped, demand.choices)

    def input_cost_bound(self, demand: Demand, input_tokens: int) -> Decimal:
        top = self.dearest(demand, input_tokens)
        return (top.request + _per_input(top, demand) * input_tokens) * _MILLIONTH

    def dearest(self, demand: Demand, input_tokens: int) -> Rates:
        """The highest of each rate that the request can be charged at."""
        if demand.service_tier not in self.tiers and demand.service_tier != "flex":
            raise Unbounded(f"This model has no price for the {demand.service_tier} tier. Ask for the standard one.")
        if demand.region not in (None, GLOBAL, *self.region_surcharges):
            raise Unbounded(f"This model has no price for the region {demand.region}. Leave inference_geo out.")
        # Any tier may be served as standard, and a request for fast is reported as priority.
        tiers = {STANDARD, demand.service_tier, "priority" if demand.service_tier == "fast" else STANDARD}
        reached = [rates for tier in tiers for above, rates in self.tiers.get(tier, ()) if input_tokens > above]
        factors = [factor for region, factor in self.region_surcharges.items() if demand.region in (None, region)]
        return Rates(*map(max, zip(*reached, strict=True))).times(max(factors, default=_ONE))

    @property
    def overrun_refusal(self) -> str | None:
        """Why no call can be held after an overrun, if none can."""
        if self.overrun is None:
            return None
        if self.context_window is None:
            return f"{self.overrun.summary} Its calls are now held at the context window, and {_SET_WINDOW}"
        whole = self._whole_window(Demand(None, None, 0, choices=self.overrun.choices, long_cache=True, region=None))
        if self.overrun.cost_usd > whole.fixed_usd or self.overrun.tokens > whole.input_tokens:
            return (
                f"{self.overrun.summary} Even its whole context window would not have covered that. Correct its"
                " prices or contextWindow, or fix the server and give the provider's resetOverruns a new value."
            )
        return None

    def _whole_window(self, demand: Demand) -> WorstCase:
        """For a model whose bounds have failed once: each choice fills the window with the dearest tokens."""
        window = self._window(demand, "A call of this model has cost more than its hold")
        top, tokens = self.dearest(demand, window).times(1 + self.most_fee), window * demand.choices
        per_token = max(_per_input(top, demand), _per_output(top, demand))
        return WorstCase(tokens, (top.request + per_token * tokens) * _MILLIONTH, _ZERO, choices=demand.choices)

    def cost(self, usage: Usage) -> Decimal:
        if usage.charged_usd is not None:
            return usage.charged_usd
        rates = self._applied(usage)
        # Usage does not say how much of the audio was cached, so none is unless it must have been.
        written = usage.cache_write_tokens
        audio = min(usage.audio_input_tokens, usage.input_tokens - written)
        read = min(usage.cache_read_tokens, usage.input_tokens - written - audio)
        reasoning = min(usage.reasoning_tokens, usage.output_tokens - usage.audio_output_tokens)
        return _MILLIONTH * (
            rates.request
            + rates.input * (usage.input_tokens - written - audio - read)
            + rates.cache_read * read
            + rates.cache_write * (written - usage.long_cache_write_tokens)
            + rates.long_cache_write * usage.long_cache_write_tokens
            + rates.audio_input * audio
            + rates.output * (usage.output_tokens - usage.audio_output_tokens - reasoning)
            + rates.reasoning * reasoning
            + rates.audio_output * usage.audio_output_tokens
        )

    def rates(self, usage: Usage | None = None) -> dict[str, str]:
        """The prices applied, named as in a Company. Those that only repeat input or output are left out."""
        if usage and usage.charged_usd is not None:
            return {"chargedUSD": f"{usage.charged_usd:f}"}
        rates = self._applied(usage or Usage(0, 0))
        special = (
            ("cacheRead", rates.cache_read, rates.input),
            ("cacheWrite", rates.cache_write, rates.input),
            ("longCacheWrite", rates.long_cache_write, rates.cache_write),
            ("audioInput", rates.audio_input, rates.input),
            ("reasoning", rates.reasoning, rates.output),
            ("audioOutput", rates.audio_output, rates.output),
            ("requests", rates.request, _ZERO),
        )
        shown = {"input": rates.input, "output": rates.output}
        shown.update((name, rate) for name, rate, usual in special if rate != usual)
        return {f"{name}PerMillionUSD": f"{rate.normalize():f}" for name, rate in shown.items()}

    def _applied(self, usage: Usage) -> Rates:
        steps = self.tiers.get(usage.service_tier) or self.tiers[STANDARD]
        rates = next(rates for above, rates in reversed(steps) if usage.input_tokens > above)
        return rates.times(self.region_surcharges.get(usage.region, _ONE))

    def _window(self, demand: Demand, why: str) -> int:
        if self.context_window is None:
            raise Unbounded(f"{why}, and {_SET_WINDOW}")
        window = self.context_window * 21 // 20 if self.window_is_rounded else self.context_window
        return max(window, demand.extended_window)


def _per_input(rates: Rates, demand: Demand) -> Decimal:
    long_cache, audio = rates.long_cache_write * demand.long_cache, rates.audio_input * demand.audio
    return max(rates.input, rates.cache_read, rates.cache_write, long_cache, audio)


def _per_output(rates: Rates, demand: Demand) -> Decimal:
    return max(rates.output, rates.reasoning, rates.audio_output * demand.audio)
