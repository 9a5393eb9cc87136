"""Carries out the corrections of estimated costs in a Company's inbox."""

from decimal import Decimal
from uuid import UUID

from kubefirm.api.kinds import ISSUE
from kubefirm.controller.reconcile.approvals import ApprovalSet
from kubefirm.controller.reconcile.context import ReconcileContext
from kubefirm.controller.reconcile.effects import THE_COMPANY, Effects
from kubefirm.rules.billing import corrections as rules
from kubefirm.rules.entities import Company
from kubefirm.rules.work.inbox import Answer
from kubefirm.store import activity
from kubefirm.store.billing import corrections
from kubefirm.store.work import companies


async def apply(context: ReconcileContext, company: Company, approvals: ApprovalSet) -> Effects:
    tx, effects, booked = context.tx, Effects(), False
    # The same policy was in force when the inbox was last read, so it has checked every item that came since.
    verified = context.policy_epoch is not None and context.policy_epoch == company.policy
    for item in approvals.inbox[THE_COMPANY[1]]:
        if item.verb != "correct" or item.correction is None:
            continue
        call = await corrections.load(tx, UUID(item.correction.event))
        if refusal := rules.refusal(call, item.correction, verified=verified):
            approvals.answer(company, item, Answer(refusal, refused=True))
        elif call:
            amount, by = Decimal(item.correction.amount_usd), activity.named("human", item.by)
            effects.requeue((ISSUE.name, name) for name in await corrections.book(tx, call, amount, by=by))
            booked = True
    if booked:  # any of its work may have waited for that money
        effects.requeue(await companies.dependents(tx))
    return effects
