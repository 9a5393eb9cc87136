"""The most that a call has cost, if its usage never arrived."""

import math
from dataclasses import dataclass, replace
from decimal import Decimal

from kubefirm.rules.billing.tariffs import Tariff, Usage, WorstCase

STOP_SECONDS = 1.0  # that a provider may take to notice a dropped connection


@dataclass(frozen=True, slots=True)
class Estimate:
    worst: WorstCase
    cap: int
    top_speed: int | None  # None if the provider may go on to the cap, whatever becomes of the connection

    def output_bound(self, seconds: float | None, *, seen: int = 0) -> int:
        """Of one choice, after a call of that length. `seen` bounds the tokens that did arrive."""
        if self.top_speed is None or seconds is None:
            return self.cap
        return min(self.cap, max(math.ceil((max(seconds, 0) + STOP_SECONDS) * self.top_speed), seen))

    def with_input(self, tariff: Tariff, usage: Usage) -> "Estimate":
        """With the provider's own count of the input, in place of the bound that was held."""
        worst = self.worst
        if not worst.usd_per_output_token:  # its output is held as a fixed amount, which must stay
            return self
        beside_cap = worst.usd_per_output_token * Decimal(worst.uncapped_output_tokens) / worst.choices
        fixed_usd = tariff.cost(usage) + beside_cap
        return replace(self, worst=replace(worst, input_tokens=usage.input_tokens, fixed_usd=fixed_usd))
