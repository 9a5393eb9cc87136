"""A pass's last step: queued Issues become runs, as far as there is room."""

from uuid import uuid4

from kubefirm.api.kinds import AGENT, ISSUE
from kubefirm.controller import issues as issue_step
from kubefirm.controller.passes import THE_COMPANY, Pass
from kubefirm.rules import lifecycle, status
from kubefirm.rules.facts import Company, Issue
from kubefirm.rules.issues import QUEUED, Situation
from kubefirm.store import agents, briefs, issues, memories, runs

MOST_AT_ONCE = 100


async def dispatch(this: Pass, company: Company) -> None:
    if company.wait:
        return
    tx = this.tx
    names = await issues.next_in_line(tx, company_limit=company.spec.max_concurrent_runs, most=MOST_AT_ONCE)
    if not names:
        return
    # Queued is what was true when each was last looked at. Money has been spent since, or it has been edited.
    found = await issue_step.reconcile(this, company, names)
    by_name = {issue.slug: issue for issue in found.issues if issue.assignee == names[issue.slug]}
    ready = [issue for name in names if (issue := by_name.get(name)) and issue.wait and issue.wait.reason == QUEUED]
    dispatches = [await _prepare(this, issue, found.situation) for issue in ready]
    moves = [
        (issue, lifecycle.rehearsed(issue, agent) if brief else lifecycle.started(issue))
        for issue, agent, _, brief, _ in dispatches
    ]
    await runs.insert(tx, dispatches)
    await issues.save(tx, moves)

    new_runs = {run.issue_id: run for run in await runs.load(tx, [dispatch.id for dispatch in dispatches])}
    for _, issue in moves:
        run = new_runs[issue.id]
        this.refreshes.append((AGENT.name, run.agent))
        if run.live:
            this.new_runs.append(run.id)
            this.report(
                ISSUE,
                issue,
                status.of_issue(issue, found.situation.accounts, last_run=run),
                found.docket.conditions(issue.slug),
            )
        else:
            this.revisit([(ISSUE.name, issue.slug)])

    # What stopped one of an agent's Issues has likely stopped the rest; and others may take their place.
    held_up = {issue.assignee for issue in found.issues if issue.assignee and issue.id not in new_runs}
    this.revisit(await agents.dependents(tx, held_up))
    if len(ready) < len(names) or len(names) == MOST_AT_ONCE:
        this.revisit([THE_COMPANY])


async def _prepare(this: Pass, issue: Issue, situation: Situation) -> runs.Dispatch:
    agent, run_id, brief = situation.agents[issue.assignee or ""], uuid4(), None
    if agent.spec.dry_run:
        brief = await briefs.compose(
            this.tx,
            run_id=run_id,
            attempt=issue.attempts + 1,
            trigger=issue.trigger,
            agent_id=agent.id,
            spec=agent.spec,
            issue_id=issue.id,
            memories=await memories.for_brief(this.tx, memories.Cue(agent.id, None), {}),
        )
    return runs.Dispatch(issue, agent, situation.relatives.lineage(issue), brief, run_id)
