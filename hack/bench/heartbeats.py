"""Issues that run as real pods, beside bare Jobs of the same image."""

import secrets
from collections.abc import Iterator
from statistics import median

from hack.bench.bulk import Goal, Object, condition, creating, timed
from hack.bench.rows import Row
from hack.bench.stage import Stage, await_jobs, verify
from tests.e2e.firm import Firm, agent, issue
from tests.e2e.servers import RESTRICTED


def one(stage: Stage) -> Iterator[Row]:
    with stage.firm() as firm:
        warm_up(firm)
        ours, theirs = beside_a_bare_job(firm, samples=stage.sized(5, least=2))
        yield Row("One Issue, until Complete", ours, "s", theirs, "a bare Job", at_most=0.5)


def burst(stage: Stage) -> Iterator[Row]:
    count, team = stage.sized(100), stage.sized(20)
    with stage.firm() as firm:
        warm_up(firm, *(agent(f"agent-{n}") for n in range(team)), maxConcurrentRuns=team)
        bare = _bare_job(firm)
        stage.calm()
        ours = _complete(firm, "issue", [issue(f"issue-{n}", f"agent-{n % team}") for n in range(count)])
        verify("the number of runs", [run["status"] for run in firm.runs()].count("completed") - 1, count)
        theirs = _complete(firm, "job", [bare] * count)
        work = f"{count} Issues over {team} agents, until Complete"
        yield Row(work, count / ours, "/s", count / theirs, "bare Jobs", at_least=0.9)


def warm_up(firm: Firm, *others: Object, **company: object) -> None:
    """Founds a company in which `one_issue` has run once."""
    firm.found(agent("solo"), *others, **company)
    one_issue(firm)


def one_issue(firm: Firm) -> float:
    return _complete(firm, "issue", [issue("one", "solo")])


def beside_a_bare_job(firm: Firm, *, samples: int) -> tuple[float, float]:
    bare = _bare_job(firm)
    pairs = [(one_issue(firm), _complete(firm, "job", [bare])) for _ in range(samples)]
    ours, theirs = map(median, zip(*pairs, strict=True))
    return ours, theirs


def _complete(firm: Firm, kind: str, manifests: list[Object]) -> float:
    """By name, since an earlier run's Job is complete too when it gets its TTL."""
    path, prefix = firm.path(kind), f"{kind}-{secrets.token_hex(4)}-"
    named = [manifest | {"metadata": {"name": f"{prefix}{n}"}} for n, manifest in enumerate(manifests)]

    def is_done(found: Object) -> bool:
        return found["metadata"]["name"].startswith(prefix) and condition("Complete")(found)

    seconds = timed(creating(path, named), Goal(path, is_done, len(named)))
    await_jobs(firm)
    return seconds


def _bare_job(firm: Firm) -> Object:
    (ours,) = firm.get("job")[0]["spec"]["template"]["spec"]["containers"]
    container = {key: ours[key] for key in ("name", "image", "imagePullPolicy", "resources")}
    container |= {"command": ["sh", "-c", "echo done"], "securityContext": RESTRICTED}
    spec = {"backoffLimit": 0, "template": {"spec": {"restartPolicy": "Never", "containers": [container]}}}
    return {"spec": spec}
