"""Thousands of scheduled Agents and their Issues: the cost of keeping them, and how late their ticks are."""

import math
import re
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from statistics import median

from hack.bench import scratch
from hack.bench.bulk import Goal, Object, Request, condition, creating, moments, timed
from hack.bench.heartbeats import beside_a_bare_job, one_issue, warm_up
from hack.bench.rows import Row
from hack.bench.stage import Stage, verify
from tests.e2e.cluster import eventually
from tests.e2e.firm import Firm, agent, issue

AGENTS, ISSUES = 5000, 20_000
SLOWEST_CREATION = 90  # Agents a second; the herd's minute is chosen before they are made
_STILL_DUE = """select id from agents
                where company_id = company_in(%s) and (ticks ->> 'next')::timestamptz <= clock() limit 1"""
_WRITES = re.compile(r'^apiserver_request_total\{(.*verb="(?:POST|PUT|PATCH|APPLY|DELETE)".*)\} (\S+)$', re.MULTILINE)


def spread(stage: Stage) -> Iterator[Row]:
    count, samples = stage.sized(AGENTS, least=60), range(stage.sized(3))
    agents = [agent(f"agent-{n}", schedule=f"{n % 60} * * * *") for n in range(count)]
    # Suspended, since one node could not run the pods that so many ticks would start.
    issues = [issue(f"issue-{n}", f"agent-{n % count}", suspend=True) for n in range(stage.sized(ISSUES))]
    # The pool is left last: if this is interrupted, deleting the namespace is what stops its thread.
    with ThreadPoolExecutor() as pool, stage.firm() as quiet, stage.firm() as big:
        warm_up(quiet)
        empty = median(one_issue(quiet) for _ in samples)
        big.found(agent("solo"))
        loading = pool.submit(lambda: _load(big, "agent", agents) + _load(big, "issue", issues))
        ours, theirs = beside_a_bare_job(quiet, samples=stage.sized(5))
        verify("the other company's state", "idle" if loading.done() else "busy", "busy")
        yield Row("One Issue, while another company is created", ours, "s", theirs, "a bare Job then", at_most=0.5)
        work = f"{count:,} Agents and {len(issues):,} Issues"
        yield Row(f"{work}, until Ready", (count + len(issues)) / loading.result(), "/s")
        stage.calm()

        minute = _minute_after(2)
        due = [manifest for manifest in agents if manifest["spec"]["schedule"] == _hourly_at(minute)]
        yield Row(f"{work}: ticks spread over the hour, p99 late", _lateness(big, due, minute), "s", at_most=1)
        stage.calm()  # nothing is due until the next minute
        writes, cpu = _api_writes(stage), stage.controller_cpu(stage.sized(15, least=3))
        yield Row(f"{work}: idle API writes", _api_writes(stage) - writes, "writes", at_most=0)
        yield Row(f"{work}: idle controller CPU", 100 * cpu, "% of a core", at_most=1)
        full = median(one_issue(big) for _ in samples)
        yield Row(f"{work}: one Issue", full, "s", empty, "an empty cluster", at_most=1.5)
        yield Row(f"{work}: controller CPU over a sweep, with its ticks", 100 * stage.cpu_over_a_sweep(), "% of a core")
        yield Row(f"{work}: controller memory", stage.memory("controller"), "MiB", at_most=300)


def herd(stage: Stage) -> Iterator[Row]:
    count = stage.sized(AGENTS)
    with stage.firm() as firm, stage.firm() as quiet:
        warm_up(quiet)
        empty = median(one_issue(quiet) for _ in range(3))
        firm.found()
        minute = _minute_after(5 + count / SLOWEST_CREATION)
        agents = [agent(f"agent-{n}", schedule=_hourly_at(minute)) for n in range(count)]
        _load(firm, "agent", agents)
        if time.time() > minute - 1:
            raise RuntimeError(f"fewer than {SLOWEST_CREATION} Agents a second were made, so they missed their minute")
        work = f"{count:,} Agents that tick on the same minute"
        with ThreadPoolExecutor() as pool:
            shown = pool.submit(_lateness, firm, agents, minute)
            time.sleep(minute - time.time())
            meanwhile = pool.submit(one_issue, quiet)
            eventually(lambda: not firm.cluster.sql(_STILL_DUE, firm.namespace), what="the ticks")
            yield Row(f"{work}: until all have fired", time.time() - minute, "s")
            yield Row(f"{work}: another company's Issue", meanwhile.result(), "s", empty, "an empty cluster")
            late = shown.result()
        status = firm.status("agent/agent-0")
    yield Row(f"{work}: until 99% show it", late, "s", _raw_statuses(stage, agents, status), "a raw client")


def _raw_statuses(stage: Stage, agents: list[Object], status: Object) -> float:
    with scratch.kinds(stage.cluster, "agent"), stage.firm() as firm:
        path = scratch.path(firm, "agent")
        timed(creating(path, map(scratch.copy, agents)))
        patches = (Request("PATCH", f"{path}/{one['metadata']['name']}/status", {"status": status}) for one in agents)
        seconds = timed(patches, Goal(path, condition("Ready"), len(agents)))
        timed(Request("DELETE", f"{path}/{one['metadata']['name']}") for one in agents)
        return seconds


def _load(firm: Firm, kind: str, manifests: list[Object]) -> float:
    path = firm.path(kind)
    seconds = timed(creating(path, manifests), Goal(path, condition("Ready"), len(manifests)))
    query = f"select count(*) from {kind}s where company_id = company_in(%s) and starts_with(slug, '{kind}-')"
    verify(f"the number of {kind}s in Postgres", firm.cluster.sql(query, firm.namespace)[0]["count"], len(manifests))
    return seconds


def _minute_after(seconds: float) -> int:
    return 60 * math.ceil((time.time() + seconds) / 60)


def _hourly_at(minute: int) -> str:
    return f"{minute // 60 % 60} * * * *"


def _lateness(firm: Firm, due: list[Object], minute: int) -> float:
    """Until each Agent's status shows that its tick has fired."""

    def fired(found: Object) -> bool:
        ours = found["spec"].get("schedule") == _hourly_at(minute)
        return ours and datetime.fromisoformat(found["status"]["nextHeartbeat"]).timestamp() > minute

    _, *ticks, _ = moments([], Goal(firm.path("agent"), fired, len(due)))
    return ticks[math.ceil(0.99 * len(ticks)) - 1] - minute


def _api_writes(stage: Stage) -> float:
    """By the API server's own count, to the kinds that the controller writes."""
    counts = _WRITES.findall(stage.cluster.kubectl("get", "--raw", "/metrics"))
    kinds = ('group="kubefirm.io"', 'resource="jobs"', 'resource="events"')
    return sum(float(count) for labels, count in counts if any(kind in labels for kind in kinds))
