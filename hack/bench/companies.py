"""A thousand small companies, beside one company with as many objects."""

from collections.abc import Iterator
from statistics import median

from hack.bench.bulk import Goal, Object, Request, condition, creating, timed
from hack.bench.heartbeats import one_issue, warm_up
from hack.bench.rows import Row
from hack.bench.stage import NEW_YEAR, Stage, everywhere, verify
from tests.e2e.firm import Firm, agent, company, issue, secret

AGENTS, ISSUES = 2, 4  # of each company


def run(stage: Stage) -> Iterator[Row]:
    count, samples = stage.sized(1000, least=2), range(3)
    with stage.firm() as quiet:
        warm_up(quiet)
        empty = median(one_issue(quiet) for _ in samples)
        with stage.firm() as firm:
            together = _rate([firm], agents=count * AGENTS, issues=count * ISSUES)
        with stage.firms(count) as firms:
            work = f"{count:,} companies of {AGENTS} Agents and {ISSUES} Issues"
            yield Row(f"{work}: until Ready", _rate(firms, agents=AGENTS, issues=ISSUES), "/s", together, "one company")
            stage.calm()
            full = median(one_issue(quiet) for _ in samples)
            yield Row(f"{work}: one Issue", full, "s", empty, "an empty cluster", at_most=1.5)
            yield Row(f"{work}: controller CPU over a sweep", 100 * stage.cpu_over_a_sweep(), "% of a core")
            yield Row(f"{work}: controller memory", stage.memory("controller"), "MiB", at_most=300)


def _rate(firms: list[Firm], *, agents: int, issues: int) -> float:
    """Objects a second, when each company's are applied together."""
    manifests: dict[str, list[Object]] = {
        "company": [company()],
        "agent": [agent(f"agent-{n}", schedule=NEW_YEAR) for n in range(agents)],
        "issue": [issue(f"issue-{n}", f"agent-{n % agents}") for n in range(issues)],
    }
    timed(Request("POST", f"/api/v1/namespaces/{f.namespace}/secrets", secret("llm", apiKey=f.key)) for f in firms)
    requests = [request for f in firms for kind, some in manifests.items() for request in creating(f.path(kind), some)]
    goals = (Goal(everywhere(kind), condition("Ready"), len(firms) * len(some)) for kind, some in manifests.items())
    seconds = timed(requests, *goals)
    query = "select count(*) from issues i join companies c on c.id = i.company_id where c.namespace = any (%s)"
    (stored,) = firms[0].cluster.sql(query, [firm.namespace for firm in firms])
    verify("the number of Issues in Postgres", stored["count"], len(firms) * issues)
    return len(requests) / seconds
