"""The check before each reconcile that a company's rows belong to this cluster and namespace, and adoption."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal

from cachetools import TTLCache

from kubefirm.api.fields import Model
from kubefirm.api.kinds import AGENT, ISSUE, KINDS, Kind
from kubefirm.controller.execution.runs import UNKNOWN_RUNS
from kubefirm.controller.reconcile.context import ReconcileContext
from kubefirm.controller.reconcile.effects import THE_COMPANY, Effects, Subject
from kubefirm.controller.runtime.cache import CachedObject
from kubefirm.kube.client import NAMESPACES, Kube
from kubefirm.rules.waits import Wait
from kubefirm.rules.work import bindings as rules
from kubefirm.rules.work import lifecycle
from kubefirm.rules.work.bindings import Adoption, Binding, CarriedSpend, Location
from kubefirm.rules.work.results import cancellation
from kubefirm.store import activity, bindings
from kubefirm.store.billing import ledger
from kubefirm.store.work import agents, companies, issues, runs
from kubefirm.usecases.end_run import end_run

# A namespace that is not being deleted keeps its name for longer than this: deletion takes five seconds at least.
UID_CACHE_SECONDS = 3.0


class Locations:
    def __init__(self, kube: Kube, cluster_uid: str) -> None:
        self._kube, self._cluster_uid = kube, cluster_uid
        self._uids: TTLCache[str, str] = TTLCache(100_000, UID_CACHE_SECONDS)

    async def of(self, namespace: str, declared: Sequence[CachedObject]) -> Location:
        """`declared` are the namespace's Companies."""
        uid = self._uids.get(namespace)
        if uid is None and (found := await self._kube.get(NAMESPACES, None, namespace)):
            uid = found["metadata"]["uid"]
            if "deletionTimestamp" not in found["metadata"]:
                self._uids[namespace] = uid
        position = max((cached.status.get("ledgerPosition", 0) for cached in declared), default=0)
        return Location(self._cluster_uid, namespace, uid, position)


async def check(context: ReconcileContext, location: Location) -> Binding | Wait | Effects:
    """The binding if the steps may run, or the reason why not. After an adoption, its effects: it goes alone."""
    home, stored = await bindings.load(context.tx, context.namespace)
    binding = rules.observed(stored, location)
    fence = rules.fence(binding, location, home_cluster=home)
    if location.cluster_uid == home and binding.adoption:
        return await _adopt(context, location, binding, binding.adoption, fenced=bool(fence))
    if location.cluster_uid == home and binding != stored and (stored or context.companies):
        await bindings.save(context.tx, context.namespace, binding)
    return fence or binding


async def _adopt(
    context: ReconcileContext, location: Location, binding: Binding, adoption: Adoption, *, fenced: bool
) -> Effects:
    tx, effects = context.tx, Effects()
    objects = [cached for kind in KINDS.values() for cached in context.cache.all(kind, context.namespace)]
    effects.requeue(
        [THE_COMPANY, *((cached.kind.name, cached.name) for cached in objects if cached.kind in (AGENT, ISSUE))]
    )
    if not fenced:
        await bindings.save(
            tx, context.namespace, replace(binding, adoption=None, outcome="There was nothing to adopt.")
        )
        return effects

    outcome = "It starts anew." if adoption.fresh else "Its history is carried over."
    if company := await companies.load(tx):
        if company.archived_at and location.namespace_uid is None and not adoption.fresh:
            # The company was deleted, and a new namespace of that name could belong to anyone.
            location = location._replace(namespace_uid=binding.namespace_uid)
            outcome = "It was deleted. A new namespace of this name needs an adoption of its own."
        for run in await runs.live(tx):
            await end_run(tx, run.id, cancellation("Its namespace was adopted."))
        present = [] if adoption.fresh else [cached.uid for cached in objects]
        await bindings.unbind_objects(tx, present=present, refile=not adoption.fresh)
        if binding.stale:
            await bindings.void_restored_approvals(tx)
        by = activity.named("human", adoption.by)
        restored = {"restored": True} if binding.stale else {}  # corrections of earlier costs depend on it
        activity.log(tx, "company.adopted", tx.company_id, by=by, after={"fresh": adoption.fresh, **restored})
        if adoption.fresh:
            outcome += f" The old history is kept as {await bindings.rename_history(tx)}."
        else:
            await _keep_finished(context)

    effects.runs.append(UNKNOWN_RUNS)
    carried = _spend_in_status(context) if binding.stale and not adoption.fresh else None
    await bindings.save(
        tx, context.namespace, replace(rules.adopted(binding, location), outcome=outcome, carried=carried)
    )
    return effects


def _spend_in_status(context: ReconcileContext) -> CarriedSpend | None:
    def statuses(kind: Kind[Model]) -> dict[str, rules.Status]:
        return {cached.name: cached.status for cached in context.cache.all(kind, context.namespace)}

    company = next((cached.status for cached in context.companies if "spentUSD" in cached.status), None)
    return rules.carried(company, agents=statuses(AGENT), issues=statuses(ISSUE)) if company else None


async def spenders(context: ReconcileContext, spend: CarriedSpend) -> list[Subject]:
    """What to reconcile before `book_carried`: objects that are newer than the backup need rows to book to."""
    known = await issues.load(context.tx, _spent(spend.issues))
    without_rows = [name for name in _spent(spend.issues) if name not in known or known[name].archived_at]
    return [*((AGENT.name, name) for name in _spent(spend.agents)), *((ISSUE.name, name) for name in without_rows)]


async def book_carried(context: ReconcileContext, binding: Binding, spend: CarriedSpend) -> Effects:
    """Books the money that was spent after the backup was taken."""
    tx, agent_names, issue_names = context.tx, _spent(spend.agents), _spent(spend.issues)
    accounts = await ledger.accounts(
        tx,
        agents=[agent.id for agent in (await agents.load(tx, agent_names)).values()],
        issues=[issue.id for issue in (await issues.load(tx, issue_names)).values()],
    )
    if amount := rules.unbooked(spend, accounts.pop(("company", tx.company_id))):
        await ledger.book_reported(tx, None, amount, model="(since the backup)")
    await ledger.carry(tx, [(account, usd) for account in accounts.values() if (usd := rules.unbooked(spend, account))])
    await bindings.save(tx, context.namespace, replace(binding, carried=None))

    effects = Effects()
    effects.requeue([THE_COMPANY, *((AGENT.name, name) for name in agent_names)])
    effects.requeue((ISSUE.name, name) for name in issue_names)
    return effects


def _spent(spend: Mapping[str, Decimal]) -> list[str]:
    return [name for name, usd in spend.items() if usd]


async def _keep_finished(context: ReconcileContext) -> None:
    """An old backup may lack completed work. Status has it, and can be trusted: only the controller writes it."""
    done = {cached.name: cached for cached in context.cache.all(ISSUE, context.namespace) if cached.is_completed}
    await issues.save(
        context.tx,
        [
            (issue, lifecycle.already_completed(issue, done[name].spec(ISSUE), now=context.tx.now))
            for name, issue in (await issues.load(context.tx, done.keys())).items()
        ],
    )
