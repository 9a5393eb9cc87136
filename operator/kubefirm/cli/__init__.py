'''`kubectl firm`.

A verb is one module and one line in VERBS. The module is imported only when its verb is used, and has:

    """What it does. This is its --help.

    Examples:
      kubectl firm greet ada
    """

    def arguments(parser: ArgumentParser) -> None: ...  # if it has any
    def run(options: Namespace, client: Client) -> int | None: ...  # the exit code

Set FORMATS if -o takes other formats than json and yaml. If the verb does not use `client`, list it in
`kubectl.process.start_early`. To fail, raise `UserError`. Print with `terminal.output`, which escapes untrusted text.

The plugin must start fast, and pydantic and PyYAML each take longer to import than `kubectl get` takes to run.
Import them only where they are needed, and take names from `kubefirm.api.names`.
'''

VERBS = {
    "status": ("verbs.status", "Show the budget, the month's forecast, and what is stuck"),
    "org": ("verbs.org", "Show who reports to whom"),
    "dashboard": ("verbs.dashboard", "Open the company in a browser"),
    "run": ("verbs.run", "File an Issue for an Agent, and follow it to its end"),
    "issues": ("verbs.issues", "List Issues, or show one with its comments"),
    "runs": ("verbs.runs", "List runs"),
    "logs": ("verbs.logs", "Print or follow a run's output"),
    "trace": ("verbs.trace", "Show a run's steps, tokens, latency and cost"),
    "costs": ("verbs.costs", "Sum costs by agent, model, Issue or day"),
    "activity": ("verbs.activity", "Show who did what"),
    "approvals": ("verbs.approvals", "Show what awaits a decision"),
    "approve": ("verbs.decide", "Approve a pending request"),
    "reject": ("verbs.decide", "Reject a pending request"),
    "comment": ("verbs.comment", "Comment on an Issue, or answer its question"),
    "wake": ("verbs.wake", "Start an Agent or an Issue now"),
    "retry": ("verbs.retry", "Open a finished Issue or all failed ones again, or ask again for an approval"),
    "stop": ("verbs.stop", "Stop a Company, an Agent or an Issue, without editing its spec"),
    "resume": ("verbs.resume", "Let what was stopped go on"),
    "correct": ("verbs.correct", "List estimated costs, or replace one with the real charge"),
    "models": ("verbs.models", "List the models and their prices"),
    "plans": ("verbs.plans", "Show usage plans, and today's use"),
    "revisions": ("verbs.revisions", "List the versions of an Agent's spec"),
    "verdicts": ("verbs.verdicts", "List the guardrails' verdicts"),
    "notifications": ("verbs.notifications", "List notifications, and whether they arrived"),
    "doctor": ("verbs.doctor", "Check the install and each Company"),
    "completion": ("verbs.completion", "Print a script for shell completion"),
    "adopt": ("verbs.adopt", "Bind a company's history to this cluster, after a rebuild or a restore"),
    "erase": ("verbs.erase", "Erase the text of a company that has been deleted"),
    "import": ("verbs.import_", "Turn a Paperclip company package into manifests"),
    "memory": ("verbs.memory", "Show what agents remember, now or as of a past time"),
    "search": ("verbs.search", "Search the company's documents"),
    "ingest": ("verbs.ingest", "Add files to the company's knowledge"),
    "documents": ("verbs.documents", "List the company's documents, or remove some"),
}
