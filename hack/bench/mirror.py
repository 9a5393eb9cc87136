"""Unassigned Issues, from creation until they are in Postgres and Ready."""

from collections.abc import Iterator

from hack.bench import scratch
from hack.bench.bulk import Goal, Object, Request, condition, creating, timed
from hack.bench.rows import Row
from hack.bench.stage import SERVER_RESOURCES, Stage, script, verify
from tests.e2e.firm import issue
from tests.e2e.servers import serve


def run(stage: Stage) -> Iterator[Row]:
    count = stage.sized(1000)
    issues = [issue(f"issue-{n}") for n in range(count)]
    copies = [scratch.copy(manifest) for manifest in issues]
    ours, textbook = stage.medians(lambda: (_controller(stage, issues), _textbook(stage, copies)))
    work = f"{count:,} unassigned Issues, until Ready"
    yield Row(work, count / ours, "/s", count / textbook, "textbook Kopf", at_least=2)


def _controller(stage: Stage, manifests: list[Object]) -> float:
    with stage.firm() as firm:
        firm.found()
        firm.wait("company/acme", "Ready")
        stage.calm()
        seconds = _until_ready(firm.path("issue"), manifests)
        verify("the number of Issues in Postgres", len(firm.rows("issues", "slug <> 'first'")), len(manifests))
        return seconds


def _until_ready(path: str, manifests: list[Object]) -> float:
    # Not timed: the API server takes seconds over the first object of a new CRD.
    timed(creating(path, [manifests[0] | {"metadata": {"name": "first"}}]), Goal(path, condition("Ready")))
    return timed(creating(path, manifests), Goal(path, condition("Ready"), len(manifests)))


def _textbook(stage: Stage, manifests: list[Object]) -> float:
    image = stage.cluster.pods_of("controller")[0]["spec"]["containers"][0]["image"]
    with scratch.kinds(stage.cluster, "issue"), stage.firm() as firm:
        resources = f"benchissues.{scratch.GROUP},benchissues.{scratch.GROUP}/status"
        firm.kubectl("create", "role", "kopf", "--verb=get,list,watch,patch", f"--resource={resources}")
        firm.kubectl("create", "rolebinding", "kopf", "--role=kopf", f"--serviceaccount={firm.namespace}:default")
        command = f"export PATH=/opt/kubefirm/bin NAMESPACE={firm.namespace}; {script('textbook.py')}"
        serve(firm, "kopf", command, 8080, image=image, resources=SERVER_RESOURCES)
        path = scratch.path(firm, "issue")
        try:
            return _until_ready(path, manifests)
        finally:
            # Its finalizers would hold the namespace for good.
            firm.kubectl("delete", "pod/kopf")
            names = [item["metadata"]["name"] for item in stage.cluster.request("GET", path)["items"]]
            timed(Request("PATCH", f"{path}/{name}", {"metadata": {"finalizers": None}}) for name in names)
