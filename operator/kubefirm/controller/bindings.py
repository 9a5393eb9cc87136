"""A pass's gate: nothing is done to a company's rows from a cluster or namespace that is not theirs."""

import asyncio
from collections.abc import Sequence

from kubefirm.api.kinds import AGENT, ISSUE, KINDS
from kubefirm.controller import agents as agent_step
from kubefirm.controller import issues as issue_step
from kubefirm.controller.cache import Seen
from kubefirm.controller.passes import THE_COMPANY, Pass
from kubefirm.controller.runs import STRAYS
from kubefirm.kube.client import NAMESPACES, Kube
from kubefirm.rules import bindings as rules
from kubefirm.rules import lifecycle
from kubefirm.rules.bindings import Adoption, Binding, Carried, Site
from kubefirm.rules.facts import Company
from kubefirm.rules.results import cancellation
from kubefirm.rules.waits import Wait
from kubefirm.store import activity, agents, bindings, companies, issues, ledger, runs

# A namespace that is not being deleted keeps its name for longer than this: deletion takes five seconds at least.
CERTAIN_FOR = 3.0


class Sites:
    def __init__(self, kube: Kube, cluster_uid: str) -> None:
        self._kube, self._cluster_uid = kube, cluster_uid
        self._uids: dict[str, str] = {}

    async def of(self, namespace: str, declared: Sequence[Seen]) -> Site:
        """`declared` are the namespace's Companies."""
        uid = self._uids.get(namespace)
        if uid is None and (found := await self._kube.get(NAMESPACES, None, namespace)):
            uid = found["metadata"]["uid"]
            if "deletionTimestamp" not in found["metadata"]:
                self._uids[namespace] = uid
                asyncio.get_running_loop().call_later(CERTAIN_FOR, self._uids.pop, namespace)
        position = max((seen.status.get("ledgerPosition", 0) for seen in declared), default=0)
        return Site(self._cluster_uid, namespace, uid, position)


async def check(this: Pass, site: Site) -> Binding | Wait | None:
    """The binding if the pass may go on, or what fences it. None after an adoption: the next pass goes on."""
    home, stored = await bindings.load(this.tx, this.namespace)
    binding = rules.observed(stored, site)
    if site.cluster_uid == home and binding.adoption:
        await _adopt(this, site, binding, binding.adoption, fenced=bool(rules.fence(binding, site, home_cluster=home)))
        return None
    if site.cluster_uid == home and binding != stored and (stored or this.companies):
        await bindings.save(this.tx, this.namespace, binding)
    return rules.fence(binding, site, home_cluster=home) or binding


async def _adopt(this: Pass, site: Site, binding: Binding, adoption: Adoption, *, fenced: bool) -> None:
    tx = this.tx
    objects = [seen for kind in KINDS.values() for seen in this.cache.all(kind, this.namespace)]
    this.revisit([THE_COMPANY, *((seen.kind.name, seen.name) for seen in objects if seen.kind in (AGENT, ISSUE))])
    if not fenced:
        await bindings.save(tx, this.namespace, binding.but(adoption=None, outcome="There was nothing to adopt."))
        return

    outcome = "It starts anew." if adoption.fresh else "Its history is carried over."
    if company := await companies.load(tx):
        if company.archived_at and site.namespace_uid is None and not adoption.fresh:
            # Its people had left, and the next namespace of that name may be anyone's.
            site = site._replace(namespace_uid=binding.namespace_uid)
            outcome = "It was deleted. A new namespace of this name needs an adoption of its own."
        for run in await runs.live(tx):
            await runs.finish(tx, run.id, cancellation("Its namespace was adopted."))
        present = [] if adoption.fresh else [seen.uid for seen in objects]
        await bindings.unbind_objects(tx, present=present, refile=not adoption.fresh)
        if binding.stale:
            await bindings.doubt_approvals(tx)
        by = activity.named("human", adoption.by)
        activity.log(tx, "company.adopted", tx.company_id, by=by, after={"fresh": adoption.fresh})
        if adoption.fresh:
            outcome += f" The old history is kept as {await bindings.set_aside(tx)}."
        else:
            await _keep_finished(this)

    this.new_runs.append(STRAYS)
    carried = _shown(this) if binding.stale and not adoption.fresh else None
    await bindings.save(tx, this.namespace, rules.adopted(binding, site).but(outcome=outcome, carried=carried))


def _shown(this: Pass) -> Carried | None:
    staff, work = ({seen.name: seen.status for seen in this.cache.all(kind, this.namespace)} for kind in (AGENT, ISSUE))
    company = next((seen.status for seen in this.companies if "spentUSD" in seen.status), None)
    return rules.carried(company, agents=staff, issues=work) if company else None


async def book_carried(this: Pass, binding: Binding, company: Company) -> None:
    """Money that was spent after the backup was taken is spent all the same."""
    tx, shown = this.tx, binding.carried
    if shown is None:
        return
    staff, work = ([name for name, usd in spend.items() if usd] for spend in (shown.agents, shown.issues))
    # Those that came after the backup need rows to book to.
    woken = (await agent_step.reconcile(this, company, staff)).woken
    known = await issues.load(tx, work)
    await issue_step.reconcile(this, company, [name for name in work if name not in known or known[name].archived_at])
    this.revisit([*((AGENT.name, name) for name in staff), *((ISSUE.name, name) for name in (*work, *woken))])

    accounts = await ledger.accounts(
        tx,
        agents=[agent.id for agent in (await agents.load(tx, staff)).values()],
        issues=[issue.id for issue in (await issues.load(tx, work)).values()],
    )
    if amount := rules.unbooked(shown, accounts.pop(("company", company.id))):
        await ledger.book_reported(tx, None, amount, model="(since the backup)")
    await ledger.carry(tx, [(account, usd) for account in accounts.values() if (usd := rules.unbooked(shown, account))])
    await bindings.save(tx, this.namespace, binding.but(carried=None))


async def _keep_finished(this: Pass) -> None:
    """An old backup may not know of work that is done. Status does, and only the controller writes that."""
    done = {seen.name: seen for seen in this.cache.all(ISSUE, this.namespace) if seen.is_completed}
    await issues.save(
        this.tx,
        [
            (issue, lifecycle.already_completed(issue, done[name].spec(ISSUE), now=this.tx.now))
            for name, issue in (await issues.load(this.tx, done.keys())).items()
        ],
    )
