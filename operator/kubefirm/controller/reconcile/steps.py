"""The steps of one reconcile, in order: the Company, each other kind, the dispatch of runs, and then status."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence

from kubefirm.api.kinds import AGENT, ISSUE
from kubefirm.controller.reconcile import agents, bindings, companies, dispatch, issues
from kubefirm.controller.reconcile.context import ReconcileContext
from kubefirm.controller.reconcile.effects import THE_COMPANY, Effects, Subject
from kubefirm.rules.entities import Company
from kubefirm.rules.work.bindings import Binding

Step = Callable[[ReconcileContext, Company, Collection[str]], Awaitable[Effects]]

# The kinds that belong to a Company. Each comes after those that it depends on.
STEPS: dict[str, Step] = {
    AGENT.name: agents.reconcile,
    ISSUE.name: issues.reconcile,
}


async def run(context: ReconcileContext, subjects: Sequence[Subject], binding: Binding) -> tuple[bool, Effects]:
    """Also returns whether the namespace has a Company. That step always runs, so nothing starts on a stale budget."""
    company, effects = await companies.reconcile(context, full=THE_COMPANY in subjects)
    if company is None:
        return False, effects

    if binding.carried:  # nothing may start until the money spent since the backup is booked
        effects += await _reconcile_kinds(context, company, await bindings.spenders(context, binding.carried))
        effects += await bindings.book_carried(context, binding, binding.carried)
        effects.requeue(subjects)
        return True, effects

    effects += await _reconcile_kinds(context, company, subjects)
    if candidates := await dispatch.candidates(context, company):
        # Money may have been spent since they were queued, or they may have been edited.
        checked = await _reconcile_kinds(context, company, [(ISSUE.name, name) for name in candidates])
        effects += checked
        effects += await dispatch.start(context, company, candidates, checked.queued)
    for report in effects.reports:
        effects += await report()
    # The Company's counters may have changed, and its ledger position does when activity is committed.
    if THE_COMPANY not in subjects or context.tx.activity:
        effects.refreshes.append(THE_COMPANY)
    return True, effects


async def _reconcile_kinds(context: ReconcileContext, company: Company, subjects: Iterable[Subject]) -> Effects:
    """The only caller of STEPS."""
    effects = Effects(reconcile_next=list(subjects))
    for kind, step in STEPS.items():
        while names := dict.fromkeys(name for of, name in effects.reconcile_next if of == kind):
            effects.reconcile_next = [subject for subject in effects.reconcile_next if subject[0] != kind]
            effects += await step(context, company, names)
    return effects
