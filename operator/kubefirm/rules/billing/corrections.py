"""Whether a person may replace an estimated cost with the provider's real charge."""

from dataclasses import dataclass
from decimal import Decimal
from uuid import UUID

from kubefirm.api.status import Correction


@dataclass(frozen=True, kw_only=True)
class BookedCall:
    id: UUID
    estimated: bool
    platform: bool
    amount_usd: Decimal
    corrected_usd: Decimal | None = None  # by its latest correction
    corrects: UUID | None = None
    restored: bool = False  # it came back with an old backup

    @property
    def booked_usd(self) -> Decimal:
        return self.amount_usd if self.corrected_usd is None else self.corrected_usd


def refusal(call: BookedCall | None, correction: Correction, *, verified: bool) -> str | None:
    """`verified`: the admission policy has checked who sent the correction."""
    if not verified:
        return "The admission policy is missing or has just changed. Run `kubectl firm doctor`, and then try again."
    if call is None:
        return f"The Company has no cost event {correction.event}."
    if call.corrects:
        return f"This event is part of a correction. To change that, correct {call.corrects} again."
    if not call.estimated:
        return "Only an estimate can be corrected. This cost is exact, or an agent has reported it."
    if call.platform and not correction.platform:
        return "This call went to a platform provider, so only an approver of the release namespace can correct it."
    # The spend carried over from status may already include a correction that the backup lacks.
    if call.restored and Decimal(correction.amount_usd) < call.booked_usd:
        return "The database was restored from a backup after this call, so lowering it could free its money twice."
    return None
