"""Records the start or end of an outage, and whether a run's latest call failed. No ordinary call comes here."""

from collections.abc import Sequence

from kubefirm.rules.billing import outages as rules
from kubefirm.rules.billing.outages import Fault
from kubefirm.rules.billing.routing import Target
from kubefirm.rules.entities import FailedCall, Run
from kubefirm.store import activity
from kubefirm.store.billing import outages
from kubefirm.store.database import Transaction
from kubefirm.store.work import companies, runs


async def record_outage(
    tx: Transaction,
    run: Run,
    *,
    faults: Sequence[Fault],
    answered: Target | None,
    failure: FailedCall | None,
    fallback_refused: bool = False,
) -> None:
    await runs.set_failed_call(tx, run.id, failure)
    if failure is None:
        await runs.set_call_wait(tx, run.id, None)
    if not (faults or answered) or (company := await companies.load(tx)) is None:
        return
    faults = [fault for fault in faults if fault.target.route in company.providers]  # unless it was edited meanwhile
    old = company.outages
    # A fallback may refuse a conversation that another provider began, and still take a new run.
    agent_waits = not (fallback_refused and await outages.had_answer(tx, run.id))
    new = rules.after_call(
        old, faults, answered, agent=(run.agent, run.agent_version), agent_waits=agent_waits, now=tx.now
    )
    if new == old:
        return
    await outages.save(tx, company, new, by=activity.GATEWAY)
    tx.notify_controller("Company", "-")
    # A new outage wakes no Issue. Each one learns of it when it would have started.
    if answered:
        for name in await outages.waiting_issues(tx):
            tx.notify_controller("Issue", name)
