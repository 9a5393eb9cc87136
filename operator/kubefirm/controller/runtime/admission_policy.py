"""Whether the admission policy that makes decisions trustworthy is in force."""

import asyncio
import logging
from collections.abc import Callable

from kubefirm import tasks
from kubefirm.kube.client import POLICIES, POLICY_BINDINGS, Kube
from kubefirm.rules.text import digest

logger = logging.getLogger(__name__)

NAME = "kubefirm-status"
INTERVAL_SECONDS = 30


class AdmissionPolicy:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self.on_change: Callable[[], None] = lambda: None
        # Changes whenever the policy is removed or unbound, even while no controller runs. None while it is missing.
        self.epoch: str | None = None
        self.known = asyncio.Event()

    async def refresh(self) -> None:
        policy, binding = await asyncio.gather(
            *(self._kube.get(kind, None, NAME) for kind in (POLICIES, POLICY_BINDINGS))
        )
        epoch = None
        if (
            policy
            and binding
            and binding["spec"].get("policyName") == NAME
            and "Deny" in binding["spec"]["validationActions"]
        ):
            epoch = digest([policy["metadata"]["uid"], binding["metadata"]["uid"], binding["metadata"]["generation"]])
        if epoch != self.epoch:
            self.epoch = epoch
            if self.known.is_set():
                self.on_change()
        self.known.set()

    async def run(self) -> None:
        while True:
            try:
                await self.refresh()
            except Exception as error:
                tasks.log_retry(logger, "checking the admission policy", error)
            await asyncio.sleep(INTERVAL_SECONDS if self.epoch else 3)
