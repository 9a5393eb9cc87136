"""Executes every tool call: validates it, applies guardrails, runs it or asks for approval, and records it."""

import asyncio
import logging
import time
from collections.abc import Awaitable
from dataclasses import replace
from typing import Any
from uuid import UUID, uuid4

import orjson
from cachetools import LRUCache
from mcp import types

from kubefirm import logs
from kubefirm.api.agent import McpServer
from kubefirm.gateway.auth.run_tokens import company_and_agent, live_run, revision_of
from kubefirm.gateway.http.errors import HttpError, run_ended
from kubefirm.gateway.mcp.servers import McpServers, Outcome
from kubefirm.gateway.mcp.sessions import RunSessions
from kubefirm.gateway.retrieval.search import Retrieval
from kubefirm.gateway.tools import TOOLS, request_approval
from kubefirm.gateway.tools.tool import Tool, ToolContext, ToolError, allows_tool, bare_name
from kubefirm.rules import graph
from kubefirm.rules.approvals.guardrails import Finding
from kubefirm.rules.entities import Run
from kubefirm.rules.text import listed, shorten
from kubefirm.rules.tokens import Bearer
from kubefirm.store.approvals import guardrails
from kubefirm.store.database import Database, Transaction, Unavailable
from kubefirm.store.work import agent_writes, transcripts

logger = logging.getLogger(__name__)

CALLS_PER_RUN = 5000
MAX_NESTING = 64
MAX_CACHED_RUNS = 128  # each has the whole spec of its Company and Agent


class ToolExecutor:
    def __init__(self, database: Database, servers: McpServers, sessions: RunSessions, retrieval: Retrieval) -> None:
        self._database, self._servers, self._sessions, self._retrieval = database, servers, sessions, retrieval
        self._contexts: LRUCache[UUID, ToolContext] = LRUCache(MAX_CACHED_RUNS)  # by run

    async def context_for(self, bearer: Bearer) -> ToolContext:
        """The run's Company and Agent are read again only when either has changed."""
        usage = await agent_writes.tool_usage(self._database, bearer)
        context = self._contexts.pop(bearer.run_id, None)
        if usage is None:
            raise run_ended()
        if context is None or revision_of(context.company, context.agent) != usage.revision:
            async with self._database.transaction(bearer.company_id, lock=False) as tx:
                context = await self.load_context(tx, await live_run(tx, bearer))
        self._contexts[bearer.run_id] = context
        logs.set_run(context.company.namespace, bearer.run_id)
        return replace(context, calls_so_far=usage.calls)

    async def load_context(self, tx: Transaction, run: Run, *, approved: bool = False) -> ToolContext:
        """Uses the Agent's current spec, so removing an MCP server takes effect at once."""
        company, agent = await company_and_agent(tx, run)
        return ToolContext(self._database, TOOLS, self._retrieval, company, agent, run, approved=approved)

    async def list_tools(self, context: ToolContext) -> list[types.Tool]:
        found = [
            types.Tool(name=name, description=tool.description, input_schema=tool.schema)
            for name, tool in context.tools.items()
        ]
        servers = context.servers
        lists = await asyncio.gather(*(self._servers.tools(context.company.namespace, server) for server in servers))
        for server, tools in zip(servers, lists, strict=True):
            if isinstance(tools, str):  # a list of tools has no other place for a remark that a model will see
                note = f"Not a tool. {tools}. Its tools are missing from this list."
                found.append(
                    types.Tool(name=f"{server.name}__unavailable", description=note, input_schema={"type": "object"})
                )
            else:
                allowed = (tool for tool in tools.values() if allows_tool(server, tool.name))
                found += (tool.model_copy(update={"name": f"{server.name}__{tool.name}"}) for tool in allowed)
        return found

    async def call_tool(self, context: ToolContext, name: str, arguments: dict[str, Any]) -> Outcome:
        """Past the limit nothing is recorded, and only `finish` still works."""
        if fault := _arguments_error(arguments):
            return Outcome(fault, failed=True)
        if (over_limit := context.calls_so_far >= CALLS_PER_RUN) and name != "finish":
            limit = f"A run may make {CALLS_PER_RUN} tool calls. Call finish; continue gives a new run."
            return Outcome(limit, failed=True)
        began = time.monotonic()
        outcome = await as_outcome(name, self._call_tool(context, name, arguments))
        if not over_limit:
            await self.record(context, name, arguments, outcome, began=began)
        return outcome

    async def _call_tool(self, context: ToolContext, name: str, arguments: dict[str, Any]) -> Outcome:
        found = context.resolve(name, arguments)
        verdict = await self.apply_guardrails(context, name)
        reason = verdict.explanation if verdict and verdict.verdict == "review" else None
        if isinstance(found, McpServer):
            if "tool_call" in context.company.spec.approvals.require_for:
                reason = reason or "The Company has every call to an MCP server reviewed."
            tools = await self._servers.tools(context.company.namespace, found)
            if isinstance(tools, dict):
                require_listed(found, name, tools)
        if reason:
            request = request_approval.ApprovalRequest({"tool": name, "arguments": arguments})
            approval = await request_approval.ask(context, "tool_call", request, reason=reason)
            refused = approval.status in ("rejected", "expired")
            return Outcome(_json(request_approval.describe(approval)), failed=refused)
        if isinstance(found, Tool):
            return await run_builtin(context, found, arguments)
        return await self._sessions.call_tool(context, found, bare_name(name), arguments)

    async def apply_guardrails(self, context: ToolContext, name: str) -> Finding | None:
        """Records what the guardrails say, and raises if they block. Otherwise returns their last finding, if any."""
        if not (findings := context.findings(name)):
            return None
        if not context.approved or findings[-1].verdict == "block":
            async with context.transaction(lock=False) as tx:
                await guardrails.record(tx, context.run.id, "tool", shorten(name, 200), findings)
        if findings[-1].verdict == "block":
            raise ToolError(findings[-1].explanation)
        return findings[-1]

    async def record(
        self, context: ToolContext, name: str, arguments: dict[str, Any], outcome: Outcome, *, began: float
    ) -> None:
        """The step is stored before the agent has its answer, so it is not recorded again from the conversation."""
        key, run = str(uuid4()), {"run_id": context.run.id}
        # Roles of their own keep these out of the conversation, which has the model's side of the same call.
        contents = {"call": _json(arguments), "result": outcome.text}
        step = {
            "key": key,
            "type": "tool",
            "served": True,
            "name": shorten(name, 200),
            "input": [f"{key}-call"],
            "output": [f"{key}-result"],
            "latency_ms": round((time.monotonic() - began) * 1000),
            "success": not outcome.failed,
            "error": shorten(outcome.text, 1000) if outcome.failed else None,
        }
        messages = [run | {"digest": f"{key}-{role}", "role": role, "content": text} for role, text in contents.items()]
        try:
            await transcripts.record(self._database, context.company.id, messages=messages, steps=[run | step])
        except Exception as error:  # the call has been made, and its answer must not be lost for its record
            logger.warning("cannot record a call of tool %r: %r", step["name"], error)


async def run_builtin(context: ToolContext, tool: Tool[Any], arguments: dict[str, Any]) -> Outcome:
    return Outcome(_json(await tool.handle(context, tool.arguments.parse(arguments))))


def require_listed(server: McpServer, name: str, tools: dict[str, types.Tool]) -> None:
    if bare_name(name) not in tools:
        known = listed([f"{server.name}__{tool}" for tool in tools if allows_tool(server, tool)], 50)
        raise ToolError(f"There is no tool {shorten(name, 100)}. That server has: {known or 'none'}.")


async def as_outcome(name: str, work: Awaitable[Outcome]) -> Outcome:
    try:
        return await work
    except (ToolError, HttpError) as error:
        return Outcome(str(error), failed=True)
    except Unavailable:
        return Outcome("The gateway cannot reach its database. Try again shortly.", failed=True)
    except Exception:
        logger.exception("tool %r failed", shorten(name, 200))
        return Outcome("The gateway failed with an internal error. Your call was not the cause.", failed=True)


def _arguments_error(arguments: dict[str, Any]) -> str | None:
    if graph.nests_deeper(arguments, MAX_NESTING):
        return f"Arguments may nest {MAX_NESTING} deep at most."
    try:
        orjson.dumps(arguments)
    except TypeError as error:
        return f"The arguments cannot be stored: {error}."
    return None


def _json(value: object) -> str:
    return orjson.dumps(value).decode()
