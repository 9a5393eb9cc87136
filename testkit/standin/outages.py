"""An outage of one API key, which `PUT /outage/KEY` begins and `DELETE /outage/KEY` ends."""

import random
from dataclasses import replace
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from .bounded_dict import BoundedDict
from .errors import Rejected
from .script import Script

_MAX_KEYS = 20_000


class Outage(BaseModel):
    """Each fault acts as the directive in `apply` does."""

    model_config = ConfigDict(extra="forbid", strict=True)

    fault: Literal["down", "slow", "rate_limit", "no_credit", "cut", "overloaded"]
    seconds: float = Field(default=10, ge=0, le=3600)  # `slow`: added before the reply
    retry_after: int | None = Field(default=None, ge=0)  # `down` and `rate_limit`: the header's seconds
    events: int = Field(default=4, ge=0)  # `cut`: how many of a stream arrive
    share: float = Field(default=1, ge=0, le=1)  # of the calls, picked by the seed
    seed: int = 0

    def apply(self, script: Script, *, streamed: bool) -> Script:
        match self.fault:
            case "down":
                return replace(script, status=503, retry_after=self.retry_after, delay=0)
            case "rate_limit":
                return replace(script, status=429, retry_after=self.retry_after, delay=0)
            case "no_credit" | "overloaded":
                return replace(script, error=self.fault, delay=0)
            case "slow":
                return replace(script, delay=script.delay + self.seconds)
            case "cut":
                return replace(script, cut=self.events) if streamed else script


class Outages:
    def __init__(self) -> None:
        self._current: BoundedDict[str, tuple[Outage, random.Random]] = BoundedDict(_MAX_KEYS)

    def begin(self, key: str, body: bytes) -> Outage:
        try:
            outage = Outage.model_validate_json(body)
        except ValidationError as error:
            raise Rejected(400, f"Stand-in provider: cannot read that outage: {error}") from None
        self._current.put(key, (outage, random.Random(outage.seed)))
        return outage

    def end(self, key: str) -> None:
        self._current.remove(key)

    def is_down(self, key: str) -> bool:
        current = self._current.get(key)
        return current is not None and current[0].fault == "down" and current[0].share == 1

    def draw(self, key: str) -> Outage | None:
        """The outage that this key's next call meets, if any."""
        if current := self._current.get(key):
            outage, rng = current
            if rng.random() < outage.share:
                return outage
        return None
