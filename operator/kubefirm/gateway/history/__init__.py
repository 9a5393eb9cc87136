"""The read API, which the plugin reaches through the API server's service proxy.

A route is `/read/NAMESPACE/NAME`, and one line below. Most are a query in store/history and the pydantic model of its
URL parameters: `view(query, Model)`. One that does more is an `Endpoint(handler, Model, method, account)`, whose
`handler` takes a `RequestContext` and the parameters, and returns what goes out as JSON. Either is called only once the
token is known to be that of `account` in that namespace. A list is `{"items": […], "next": …}`, and takes `limit` and
`after`. Money is a decimal string.
"""

from kubefirm.api.names import INGESTER_ACCOUNT
from kubefirm.gateway.history import documents
from kubefirm.gateway.history.api import Endpoint, view
from kubefirm.store.history import agents, audit, company, costs, issues, knowledge, runs
from kubefirm.store.history.pages import PagedQuery, Query

ROUTES: dict[str, Endpoint] = {
    "activity": view(audit.activity, audit.ActivityQuery),
    "agents": view(agents.list_agents, PagedQuery),
    "approvals": view(audit.approvals, audit.ApprovalsQuery),
    "calls": view(costs.calls, costs.CallsQuery),
    "comments": view(issues.comments, issues.IssueItemsQuery),
    "conversations": view(runs.conversations, issues.IssueItemsQuery),
    "costs": view(costs.totals, costs.CostsQuery),
    "documents": Endpoint(documents.list_documents, knowledge.DocumentsQuery),
    "estimates": view(costs.estimates, costs.EstimatesQuery),
    "ingest": Endpoint(documents.ingest, documents.DocumentQuery, "POST", INGESTER_ACCOUNT),
    "ingested": Endpoint(documents.remove, documents.DocumentQuery, "DELETE", INGESTER_ACCOUNT),
    "issue": view(issues.get_issue, issues.IssueQuery),
    "issues": view(issues.list_issues, issues.IssuesQuery),
    "log": view(runs.log, runs.RunQuery),
    "memories": view(knowledge.memories, knowledge.MemoriesQuery),
    "messages": view(runs.messages, runs.RunItemsQuery),
    "models": view(company.models, company.ModelsQuery),
    "notifications": view(company.notifications, PagedQuery),
    "overview": view(company.overview, Query),
    "plans": view(company.plans, PagedQuery),
    "revisions": view(agents.revisions, agents.RevisionsQuery),
    "run": view(runs.get_run, runs.RunQuery),
    "runs": view(runs.list_runs, runs.RunsQuery),
    "search": Endpoint(documents.search, documents.SearchQuery),
    "steps": view(runs.steps, runs.StepsQuery),
    "verdicts": view(runs.verdicts, runs.VerdictsQuery),
}
