"""The request_approval tool. A tool call that is put under review is requested in the same way, with `ask`."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any, Literal, NamedTuple

import orjson
from pydantic import Field

from kubefirm.api.fields import Line, Name, Prose
from kubefirm.api.oversight import Action
from kubefirm.gateway.tools import authorization
from kubefirm.gateway.tools.tool import Arguments, Dollars, ToolContext, ToolError, ToolResult
from kubefirm.rules.approvals import requests as rules
from kubefirm.rules.text import decimal
from kubefirm.rules.work import delegation
from kubefirm.store.approvals import requests
from kubefirm.store.database import Transaction
from kubefirm.store.work import agents

COMPANY = ("Company", "-")

PENDING_PER_ISSUE = 10
PER_ISSUE = 200
PAYLOAD_BYTES = 2**17


class ApprovalRequest(NamedTuple):
    payload: dict[str, Any]
    target: tuple[str, str] | None = None
    check: Callable[[Transaction], Awaitable[None]] | None = None  # skipped for a repeated request


async def ask(context: ToolContext, action: Action, request: ApprovalRequest, *, reason: str) -> rules.Approval:
    """Stores a request. Repeating it returns the same one, until a run has been told its outcome."""
    if (size := len(orjson.dumps(request.payload))) > PAYLOAD_BYTES:
        raise ToolError(f"The request is {size} bytes. A person has to read it, so it may be {PAYLOAD_BYTES} at most.")
    async with context.transaction() as tx:
        if earlier := await requests.undelivered(tx, context.run, action, request.payload):
            return earlier
        if request.check:
            await request.check(tx)
        pending, total = await requests.counts(tx, context.run)
        if pending >= PENDING_PER_ISSUE:
            raise ToolError(
                f"This Issue has {pending} requests pending, which is the limit. End your run to await them."
            )
        if total >= PER_ISSUE:
            raise ToolError(f"This Issue has made {total} requests, which is the limit. Finish, and say what is left.")
        approval = rules.new(
            action,
            await requests.as_stored(tx, request.payload | {"reason": reason}),
            subject=("Issue", context.run.issue),
            target=request.target,
            by=context.agent.slug,
            run_id=context.run.id,
        )
        await requests.insert(tx, [approval], by=context.actor)
        tx.notify_controller("Issue", context.run.issue)
        return approval


def describe(approval: rules.Approval) -> ToolResult:
    details = {"decidedBy": approval.decided_by, "note": approval.note, "outcome": approval.outcome}
    answer = {"status": approval.status, "request": approval.request}
    answer |= {key: value for key, value in details.items() if value}
    if approval.settled_at is None:
        return answer | {"next": "It is not done yet. End your run now: you are woken with the decision and outcome."}
    return answer


# One flat object, since model providers take no union at the top of a schema.
class RequestApproval(Arguments):
    """Asks a person to approve something, which is then done for you. End your run after asking: you are woken with
    the decision. hire_agent needs name, role and monthlyBudgetUSD; the hire works as you do. terminate_agent needs
    name. strategy_change needs strategy. budget_increase needs kind and extraUSD. tool_call takes tool and arguments,
    or only the reason if you will act by yourself."""

    action: Action
    reason: Annotated[str, Field(min_length=1, max_length=2000)]
    """Why, for the person who decides."""
    name: Name | None = None
    """The agent to hire or terminate, or the Agent or Issue whose budget it is (default: yours)."""
    role: Line | None = None
    system_prompt: Prose | None = None
    display_name: Line | None = None
    monthly_budget_usd: Dollars | None = None
    reports_to: Name | None = None
    """The hire's manager: you (the default), or an agent below you."""
    strategy: Prose | None = None
    """The company's whole new strategy."""
    kind: Literal["Company", "Agent", "Issue"] | None = None
    extra_usd: Dollars | None = None
    """How much to add: for this month, or for an Issue's life."""
    tool: Line | None = None
    arguments: dict[str, Any] | None = None


def _hire(context: ToolContext, arguments: RequestApproval) -> ApprovalRequest:
    name, manager = arguments.name or "", arguments.reports_to or context.agent.slug
    if not delegation.is_object_name(name):
        raise ToolError("name: each dot must stand between two letters or digits.")
    own = arguments.model_dump(include={"role", "system_prompt", "display_name", "monthly_budget_usd"}, by_alias=False)
    spec = delegation.hire(context.agent.spec, **own, reports_to=manager)

    async def check(tx: Transaction) -> None:
        await authorization.require_manages(tx, context, manager)
        if await agents.load(tx, [name]) or await requests.is_being_hired(tx, name):
            raise ToolError(f"The name {name} is taken, by a current, former or requested agent. Choose another.")

    return ApprovalRequest({"name": name, "spec": spec.to_json()}, ("Agent", name), check)


def _terminate(context: ToolContext, arguments: RequestApproval) -> ApprovalRequest:
    name = arguments.name or ""

    async def check(tx: Transaction) -> None:
        if name == context.agent.slug or not await authorization.manages(tx, context, name):
            raise ToolError(f"{name} is not an agent below you. list_agents shows who reports to whom.")
        if (await agents.load(tx, [name]))[name].spec.state == "terminated":
            raise ToolError(f"{name} is terminated already.")

    return ApprovalRequest({"name": name}, ("Agent", name), check)


def _change_strategy(context: ToolContext, arguments: RequestApproval) -> ApprovalRequest:
    return ApprovalRequest({"strategy": arguments.strategy}, COMPANY)


def _increase_budget(context: ToolContext, arguments: RequestApproval) -> ApprovalRequest:
    if not arguments.extra_usd:
        raise ToolError("extraUSD must be more than 0.")
    kind = arguments.kind or ""
    name = (
        arguments.name
        or {"Company": context.company.slug, "Agent": context.agent.slug, "Issue": context.run.issue}[kind]
    )

    async def check(tx: Transaction) -> None:
        if kind == "Company":
            if name != context.company.slug:
                raise ToolError(f"Your Company is {context.company.slug}, not {name}.")
        elif kind == "Agent":
            await authorization.require_manages(tx, context, name)
            if (await agents.load(tx, [name]))[name].spec.monthly_budget_usd is None:
                raise ToolError(f"Agent {name} has no budget of its own to raise. The Company's applies.")
        else:
            funded = [
                issue.slug
                for issue in await authorization.lineage(tx, context.run.issue)
                if issue.budget_usd is not None
            ]
            if name not in funded:
                choice = ", ".join(funded) or "none"
                raise ToolError(f"Name your Issue or an ancestor that has a budget, not {name}. Those are: {choice}.")

    payload = {"kind": kind, "name": name, "extraUSD": decimal(arguments.extra_usd)}
    return ApprovalRequest(payload, COMPANY if kind == "Company" else (kind, name), check)


def _call_tool(context: ToolContext, arguments: RequestApproval) -> ApprovalRequest:
    if arguments.tool is None:
        if arguments.arguments is not None:
            raise ToolError("With arguments, name the tool too.")
        return ApprovalRequest({"reason": arguments.reason})
    if (own := context.tools.get(arguments.tool)) and not own.guarded:
        raise ToolError(f"{arguments.tool} needs no approval. Call it yourself.")
    context.resolve(arguments.tool, arguments.arguments or {})
    if blocking := next((found for found in context.findings(arguments.tool) if found.verdict == "block"), None):
        raise ToolError(f"No approval can allow that. {blocking.explanation}")
    return ApprovalRequest({"tool": arguments.tool, "arguments": arguments.arguments or {}})


class _ActionFields(NamedTuple):
    build: Callable[[ToolContext, RequestApproval], ApprovalRequest]
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()


_ACTIONS: dict[Action, _ActionFields] = {
    "hire_agent": _ActionFields(
        _hire, ("name", "role", "monthlyBudgetUSD"), ("systemPrompt", "displayName", "reportsTo")
    ),
    "terminate_agent": _ActionFields(_terminate, ("name",)),
    "strategy_change": _ActionFields(_change_strategy, ("strategy",)),
    "budget_increase": _ActionFields(_increase_budget, ("kind", "extraUSD"), ("name",)),
    "tool_call": _ActionFields(_call_tool, (), ("tool", "arguments")),
}


async def handle(context: ToolContext, arguments: RequestApproval) -> ToolResult:
    action, fields = arguments.action, _ACTIONS[arguments.action]
    given = arguments.model_dump(exclude_none=True, exclude={"action", "reason"})
    if missing := [field for field in fields.required if field not in given]:
        raise ToolError(f"{action} needs {', '.join(missing)}.")
    allowed = fields.required + fields.optional
    if unexpected := [field for field in given if field not in allowed]:
        raise ToolError(f"{action} takes no {', '.join(unexpected)}. It takes: {', '.join(allowed)}.")
    approval = await ask(context, action, fields.build(context, arguments), reason=arguments.reason)
    return describe(approval)
