"""Makes the tool calls that people have approved: with the stored arguments, and at most once."""

import asyncio
import logging
import time
from datetime import timedelta
from uuid import UUID

from kubefirm import tasks
from kubefirm.gateway.background import BackgroundTasks, retry
from kubefirm.gateway.mcp.executor import ToolExecutor, as_outcome, require_listed, run_builtin
from kubefirm.gateway.mcp.servers import McpServerError, McpServers, Outcome, SessionLost
from kubefirm.gateway.mcp.sessions import RunSessions
from kubefirm.gateway.tools.tool import Tool, ToolContext, ToolError, bare_name
from kubefirm.rules.approvals.requests import Approval
from kubefirm.store.approvals import requests
from kubefirm.store.database import Database, Transaction
from kubefirm.store.work import issues, runs

logger = logging.getLogger(__name__)

GIVE_UP_AFTER = timedelta(minutes=10)  # with a server that cannot be reached, from the approval or the last pause
RETRY_SECONDS = 3.0
OUTCOME_UNKNOWN = "Outcome unknown: {} It may have taken effect, so it is not made again. Check before you ask again."
IN_NEW_SESSION = "The run's session with MCP server {} was lost, with its state, so this call was made in a new one."


class ApprovedCalls:
    def __init__(
        self,
        database: Database,
        executor: ToolExecutor,
        servers: McpServers,
        sessions: RunSessions,
        background: BackgroundTasks,
    ) -> None:
        self._database, self._executor, self._background = database, executor, background
        self._servers, self._sessions = servers, sessions
        self._in_progress: set[UUID] = set()

    async def run_due(self, company_id: UUID) -> None:
        """Each call is a background task, so a slow one holds up no other, and a stopping gateway finishes it."""
        async with self._database.transaction(company_id) as tx:
            for approval in await requests.approved_calls(tx):
                if approval.abandoned:
                    lost = OUTCOME_UNKNOWN.format("the gateway stopped during the call.")
                    await requests.report(tx, approval, lost, claimed=True, final=True)
                elif not approval.claimed and approval.id not in self._in_progress and approval.run_id:
                    (run,) = await runs.load(tx, [approval.run_id])
                    context = await self._executor.load_context(tx, run, approved=True)
                    await self._start(tx, context, approval)

    async def _start(self, tx: Transaction, context: ToolContext, approval: requests.ApprovedCall) -> None:
        company, agent = context.company, context.agent
        issue = (await issues.load(tx, [approval.subject]))[approval.subject]
        if any(row.archived_at for row in (company, agent, issue)) or agent.spec.state == "terminated":
            message = f"The call was not made. Issue {issue.slug} was deleted, or {agent.slug} no longer works here."
            await requests.report(tx, approval, message, claimed=False, final=True)
        elif any(row.wait and row.wait.stops_runs for row in (company, agent, issue)):
            await requests.pause(tx, approval)
        else:
            self._in_progress.add(approval.id)
            self._background.start(
                self._attempt(context, approval, last_try=tx.now - (approval.due_since or tx.now) >= GIVE_UP_AFTER)
            )

    async def _attempt(self, context: ToolContext, approval: Approval, *, last_try: bool) -> None:
        try:
            await self._execute(context, approval)
        except ToolError as error:
            final = last_try or not isinstance(error, McpServerError)
            outcome = f"The call was not made. {error}" if final else f"{error}. It is tried again."
            await self._report(context, approval, outcome, claimed=False, final=final)
        except Exception as error:
            tasks.log_retry(logger, f"approved call {approval.id}", error)
        finally:
            asyncio.get_running_loop().call_later(RETRY_SECONDS, self._in_progress.discard, approval.id)

    async def _execute(self, context: ToolContext, approval: Approval) -> None:
        """Every step that is safe to retry comes before the claim."""
        name, arguments = approval.payload["tool"], approval.payload["arguments"]
        found = context.resolve(name, arguments)
        await self._executor.apply_guardrails(context, name)
        began, note = time.monotonic(), ""
        if isinstance(found, Tool):
            if not await self._claim(context, approval):
                return
            outcome = await as_outcome(name, run_builtin(context, found, arguments))
        else:
            target, session, tools = await self._sessions.prepare(context, found)
            require_listed(found, name, tools)
            if not await self._claim(context, approval):
                return
            try:
                outcome = await self._servers.call_tool(target, session, bare_name(name), arguments)
            except SessionLost as fault:
                outcome = Outcome(f"{fault}, and refused the call.", failed=True)
            except McpServerError as fault:
                outcome = Outcome(OUTCOME_UNKNOWN.format(f"{fault}."), failed=True)
            if session.state_lost:
                note = IN_NEW_SESSION.format(found.name) + "\n"
        await self._executor.record(context, name, arguments, outcome, began=began)
        text = f"The call failed. {outcome.text}" if outcome.failed else outcome.text or "Done, with no output."
        await self._report(context, approval, note + text, claimed=True, final=True)

    async def _claim(self, context: ToolContext, approval: Approval) -> bool:
        async with context.transaction() as tx:
            return await requests.claim(tx, approval)

    async def _report(
        self, context: ToolContext, approval: Approval, outcome: str, *, claimed: bool, final: bool
    ) -> None:
        async def write() -> None:
            async with context.transaction() as tx:
                await requests.report(tx, approval, outcome, claimed=claimed, final=final)

        await retry(write, what="storing a tool call's outcome")
