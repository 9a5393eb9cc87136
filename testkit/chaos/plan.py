"""A seeded order of faults."""

import random
from typing import NamedTuple, get_args

from testkit.records import PROVIDER_FAULTS, FaultKind

KINDS: tuple[FaultKind, ...] = get_args(FaultKind)


class PlannedFault(NamedTuple):
    kind: FaultKind
    seconds: int  # that it lasts, unless it is a kill


LONG_FAULTS = (PlannedFault("read-only", 45), PlannedFault("api-server", 90))


def plan(rng: random.Random, faults: int, *, full: bool) -> list[PlannedFault]:
    """Each round has every kind once. The full drill has longer faults, and `LONG_FAULTS` in addition."""
    kinds = [kind for _ in range(0, faults, len(KINDS)) for kind in rng.sample(KINDS, len(KINDS))][:faults]
    if not full:
        return [PlannedFault(kind, 3) for kind in kinds]
    planned = [PlannedFault(kind, rng.randint(3, 15 if kind in PROVIDER_FAULTS else 8)) for kind in kinds]
    for fault in LONG_FAULTS:
        planned.insert(rng.randint(0, len(planned)), fault)
    return planned
