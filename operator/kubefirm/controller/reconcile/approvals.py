"""The approvals and inbox items of the objects that one step reconciles."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, Self, TypeVar
from uuid import UUID

from kubefirm.api.fields import Model, span
from kubefirm.api.kinds import ISSUE, Kind
from kubefirm.api.oversight import Action
from kubefirm.api.status import Condition, InboxItem
from kubefirm.controller.reconcile.context import ReconcileContext
from kubefirm.controller.reconcile.effects import Effects
from kubefirm.rules.approvals import grants
from kubefirm.rules.approvals import requests as rules
from kubefirm.rules.approvals.requests import Approval
from kubefirm.rules.approvals.status_inputs import StatusInputs
from kubefirm.rules.entities import Company, Mirror
from kubefirm.rules.notifications import messages
from kubefirm.rules.text import outline
from kubefirm.rules.work import stops
from kubefirm.rules.work.inbox import Answer
from kubefirm.store import activity, outbox
from kubefirm.store.approvals import requests
from kubefirm.store.work import comments

Row = TypeVar("Row", bound=Mirror)


class ApprovalSet:
    """`open` loads the approvals and applies people's decisions. The step then changes them, and `close` saves them."""

    def __init__(self, context: ReconcileContext, kind: Kind[Model]) -> None:
        self._context, self._kind, self._now = context, kind, context.tx.now
        self._stored: dict[UUID, Approval] = {}
        self._current: dict[UUID, Approval] = {}
        self._effects = Effects()
        self.inbox: dict[str, list[InboxItem]] = defaultdict(list)
        self.received: dict[str, StatusInputs] = defaultdict(StatusInputs)  # also what status showed at the time

    async def open(self, names: Collection[str], rows: Mapping[str, Mirror]) -> Self:
        decisions = {name: await self._receive(name, row) for name, row in rows.items()}
        stored = await requests.open_for(self._context.tx, self._kind.name, names)
        self._stored = {approval.id: approval for approval in stored}
        self._put(*stored)
        for name in rows:
            self._decide(name, decisions[name])
        return self

    async def _receive(self, name: str, row: Mirror) -> Collection[Condition]:
        """Stores the inbox items in the object's status, and returns the decisions there."""
        tx = self._context.tx
        if row.source is None or row.archived_at:
            return ()
        if (inputs := self._context.status_inputs.pop(row.source.uid, None)) is None:
            return ()
        self._effects.stored_inputs[row.source.uid] = inputs.keys
        self.received[name] = inputs
        for item in await comments.receive(tx, row.source.uid, inputs.inbox):
            if self._context.policy_epoch is None:
                item = item.model_copy(update={"by": f"unverified:{item.by}"})
            self.inbox[name].append(item)
            if item.verb == "note":
                await requests.annotate(tx, item, subject=(self._kind.name, name))
            elif item.verb != "comment":
                action = f"{self._kind.name.lower()}.{item.verb}_requested"
                reason = outline({"reason": item.text}) if item.text else None
                activity.log(tx, action, row.id, by=activity.named("human", item.by), after=reason)
        return inputs.decisions

    def answer(self, row: Mirror, item: InboxItem, answer: Answer) -> None:
        """Records why an item changed nothing. The plugin reads it there, and prints it."""
        after = {"item": item.id, "verb": item.verb, "by": item.by, **answer._asdict()}
        activity.log(self._context.tx, f"{self._kind.name.lower()}.request_answered", row.id, after=after)

    def stop_or_resume(self, name: str, row: Row) -> Row:
        for item in self.inbox.get(name, ()):
            if item.verb == "resume" and row.stop is None:
                self.answer(row, item, Answer(f"Nobody has stopped this {self._kind.name}."))
            row = replace(row, stop=stops.after(row.stop, item, now=self._now))
        return row

    def _decide(self, name: str, decisions: Collection[Condition]) -> None:
        """A decision counts only if the admission policy has been in force ever since the request was shown."""
        policy, by_request = self._context.policy_epoch, {condition.request: condition for condition in decisions}
        for approval in self.of(name):
            if approval.status == "pending" and approval.expires_at:
                decision = by_request.get(approval.request)
                if approval.policy != policy or (decision and decision.decided_by and policy is None):
                    self._put(*rules.reissued(approval, now=self._now))
                elif decision:
                    self._put(rules.decided(approval, decision, now=self._now))

    def _put(self, *changed: Approval) -> None:
        self._current.update((approval.id, approval) for approval in changed)

    def was_woken(self, name: str) -> bool:
        return any(item.verb in ("wake", "retry") for item in self.inbox.get(name, ()))

    def of(self, name: str) -> list[Approval]:
        """The approvals that the object waits for, or has waited for."""
        return [a for a in self._current.values() if (a.subject_kind, a.subject) == (self._kind.name, name)]

    def approved_for(self, name: str) -> list[Approval]:
        """The approved requests that have yet to change the object."""
        target = (self._kind.name, name)
        return [a for a in self._current.values() if (a.target_kind, a.target) == target and a.to_carry_out]

    def settle(self, approval: Approval, outcome: str) -> None:
        self._put(replace(approval, settled_at=self._now, outcome=outcome))
        if approval.run_id:
            self._effects.requeue([(approval.subject_kind, approval.subject)])

    def carry_out(self, name: str, row: Row) -> Row:
        for approval in self.approved_for(name):
            row, outcome = grants.carried_out(approval, row, today=self._context.tx.today)
            self.settle(approval, outcome)
        return row

    def ask(self, name: str, row: Mirror, asks: Mapping[Action, dict[str, Any]]) -> None:
        """Sets the requests for the row's own edits. A rejected request stays rejected until someone retries."""
        wanted = {} if row.archived_at else dict(asks)
        again = [item for item in self.inbox.get(name, ()) if item.verb == "retry"]
        if self._kind is not ISSUE and not any(a.status in ("rejected", "expired") for a in self.of(name)):
            for item in again:
                self.answer(row, item, Answer("It has no rejected or expired request to ask again."))
        for approval in self.of(name):
            if approval.run_id or approval.closed:
                continue
            stands = approval.status == "pending" or (approval.status != "approved" and not again)
            if stands and wanted.get(approval.action_type) == approval.payload:
                del wanted[approval.action_type]
            elif approval.status != "approved" or approval.action_type in wanted:
                self._put(rules.withdrawn(approval, now=self._now))
        subject, by = (self._kind.name, name), activity.author(row).name
        self._put(
            *(rules.new(action, payload, subject=subject, target=subject, by=by) for action, payload in wanted.items())
        )

    def withdraw_agents_requests(self, name: str) -> None:
        self._put(*(rules.withdrawn(a, now=self._now) for a in self.of(name) if a.run_id and a.status == "pending"))

    def conditions(self, name: str) -> list[Condition]:
        return rules.conditions(self.of(name), now=self._now)

    async def close(self, company: Company) -> Effects:
        context, newly_shown = self._context, []
        for name in {a.subject for a in self._current.values() if a.subject_kind == self._kind.name}:
            for approval in rules.shown(self.of(name)):
                if approval.status == "pending" and approval.expires_at is None:
                    expiry = self._now + span(company.spec.approvals.expire_after)
                    approval = replace(approval, expires_at=expiry, policy=context.policy_epoch)
                    self._put(approval)
                    newly_shown.append(approval)
                if approval.status == "pending" and approval.expires_at and approval.expires_at > self._now:
                    self._effects.requeue([(self._kind.name, name)], at=approval.expires_at)
        for approval in self._current.values():
            if approval.to_carry_out and approval.target_kind and approval.target:
                self._effects.requeue([(approval.target_kind, approval.target)])
        current = self._current.values()
        await requests.save(context.tx, [(self._stored[a.id], a) for a in current if a.id in self._stored])
        await requests.insert(context.tx, [a for a in current if a.id not in self._stored])
        await outbox.post(context.tx, (messages.of_approval(approval, context.namespace) for approval in newly_shown))
        return self._effects
