"""The checks of `kubectl firm doctor`, each with its remedy."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Literal, NamedTuple

from kubefirm.api.names import API_VERSION, GROUP, PLURALS
from kubefirm.client import Client, Json, StatusError, UserError, approvals, url
from kubefirm.client.formatting import describe_cause, pluralize, seconds_between

Level = Literal["ok", "skipped", "warning", "fault"]

CONTROLLER_LAG_SECONDS = 30
_INSTALL_CHART = "Install or upgrade the chart: helm upgrade --install kubefirm charts/kubefirm -n kubefirm-system"
_CHECK_CONTROLLER = "Check that the controller is running, and read its log."
_EDIT_SPEC = "Correct the spec as the message says: kubectl edit -n {namespace} {object}"
_REMEDIES = {
    "AgentNotFound": "Apply that Agent, or assign the Issue to another.",
    "BlockerNotFound": "Apply that Issue, or remove it from spec.blockedBy.",
    "CompanyNotFound": "Apply a Company in {namespace}.",
    "CostOverrun": "Do as the message says, under the provider: kubectl edit -n {namespace} company",
    "GatewayUnavailable": "Check that the gateway is running, and read its log.",
    "ManagerNotFound": "Apply that Agent, or correct spec.reportsTo.",
    "ModelNotPriced": "Do as the message says, or choose one of: kubectl firm models -n {namespace}",
    "NeedsAdoption": "Read what it would do: kubectl firm adopt --help",
    "ParentNotFound": "Apply that Issue.",
    "ReservedNamespace": "Delete it here, and apply it in a namespace of its own.",
    "SecondCompany": "Delete it here, and apply it in a namespace of its own.",
    "SecretNotFound": "Create it with that key: kubectl create secret generic -n {namespace} NAME --from-file=KEY=FILE",
    "UsagePlanNotFound": "Add the plan to the Company's spec.usagePlans, or correct the Agent's spec.usagePlan.",
}


class CheckResult(NamedTuple):
    level: Level
    subject: str
    message: str
    remedy: str = ""


def run_checks(client: Client, namespace: str | None) -> Iterator[CheckResult]:
    prerequisites: list[tuple[str, str, Callable[[], str]]] = [
        ("cluster", "Check your kubeconfig: kubectl cluster-info", partial(_check_cluster, client)),
        ("CRDs", _INSTALL_CHART, partial(_check_crds, client)),
        ("release", _INSTALL_CHART, lambda: f"in the namespace {client.release_namespace}"),
    ]
    for subject, remedy, check in prerequisites:
        yield (result := _run_check(subject, remedy, check))
        if result.level != "ok":
            return
    release = client.release_namespace
    for component in ("controller", "gateway", "embedder"):
        remedy = f"kubectl describe pods -n {release} -l app.kubernetes.io/component={component}"
        yield _run_check(component, remedy, partial(_check_deployment, client, component))
    remedy = f"Approvals do not work without it. {_INSTALL_CHART}"
    yield _run_check("admission policy", remedy, partial(_check_policy, client))
    remedy = "The API server must reach the gateway's pods on port 8080: check firewalls and NetworkPolicies."
    yield _run_check("connection to the gateway", remedy, partial(_check_connection, client))
    try:
        namespaces = _objects_by_namespace(client, namespace)
    except StatusError as error:
        yield CheckResult("skipped" if error.status == 403 else "fault", "companies", str(error))
        return
    for name, objects in sorted(namespaces.items()):
        yield from _check_company(client, name, objects)
    if not namespaces:
        yield CheckResult("warning", "companies", "there are none here", "Apply one, or name its namespace with -n.")


def _run_check(subject: str, remedy: str, check: Callable[[], str]) -> CheckResult:
    try:
        return CheckResult("ok", subject, check())
    except UserError as error:
        if isinstance(error, StatusError) and error.reason == "Forbidden":
            return CheckResult("skipped", subject, "you do not have permission to check this")
        return CheckResult("fault", subject, str(error), remedy)


def _check_cluster(client: Client) -> str:
    return f"Kubernetes {client.request('GET', '/version')['gitVersion']}, as {client.user}"


def _check_crds(client: Client) -> str:
    try:
        served = {resource["name"] for resource in client.request("GET", f"/apis/{API_VERSION}")["resources"]}
    except StatusError as error:
        raise UserError(f"{API_VERSION} is not served") from error
    if missing := set(PLURALS.values()) - served:
        raise UserError(f"{API_VERSION} lacks {', '.join(sorted(missing))}")
    return API_VERSION


def _check_deployment(client: Client, component: str) -> str:
    path = url("apis", "apps", "v1", "namespaces", client.release_namespace, "deployments", f"kubefirm-{component}")
    deployment = client.request("GET", path)
    ready = deployment["status"].get("readyReplicas", 0)
    message = f"{ready} of {deployment['spec']['replicas']} ready"
    if not ready:
        raise UserError(message)
    return message


def _check_policy(client: Client) -> str:
    root = "/apis/admissionregistration.k8s.io/v1"
    client.request("GET", f"{root}/validatingadmissionpolicies/kubefirm-status")
    binding = client.request("GET", f"{root}/validatingadmissionpolicybindings/kubefirm-status")
    if "Deny" not in binding["spec"]["validationActions"]:
        raise UserError("its binding denies nothing")
    return "in force"


def _check_connection(client: Client) -> str:
    client.ping_gateway()
    return "open, through the API server"


def _objects_by_namespace(client: Client, namespace: str | None) -> dict[str, list[Json]]:
    if namespace is None and not client.is_allowed("list", "companies", group=GROUP):
        namespace = client.namespace
    objects = defaultdict(list)
    for kind, plural in PLURALS.items():
        path = client.path(kind, namespace=namespace) if namespace else f"/apis/{API_VERSION}/{plural}"
        for resource in client.list_objects(path):
            objects[resource["metadata"]["namespace"]].append(resource)
    return objects


def _problems(resource: Json) -> Iterator[tuple[Level, str, str]]:
    metadata, status = resource["metadata"], resource.get("status", {})
    conditions = {each["type"]: each for each in status.get("conditions", ()) if each["status"] == "True"}
    write_times = (entry.get("time", "") for entry in metadata.get("managedFields", ()))
    behind = status.get("observedGeneration") != metadata["generation"] or status.get("inbox")
    if behind and seconds_between(max([metadata["creationTimestamp"], *write_times]), None) > CONTROLLER_LAG_SECONDS:
        yield "fault", "The controller has not processed the latest change.", _CHECK_CONTROLLER
    if condition := conditions.get("Stalled") or conditions.get("Reconciling"):
        yield "fault", describe_cause(condition), _REMEDIES.get(condition["reason"], _EDIT_SPEC)
    elif condition := conditions.get("BudgetExhausted"):
        yield "warning", describe_cause(condition), "Raise the budget, or wait for the next month."
    elif condition := conditions.get("Failed"):
        remedy = "Read kubectl firm logs -n {namespace} {object}; then kubectl firm retry."
        yield "warning", describe_cause(condition), remedy
    elif (condition := conditions.get("Waiting")) and status.get("lastRun", {}).get("status") == "pending":
        yield "warning", describe_cause(condition), "Its pod has not started: kubectl get events -n {namespace}"
    if condition := conditions.get("CostOverrun"):
        remedy = "Fix the server or its prices, then give the provider's resetOverruns a new value."
        yield "warning", describe_cause(condition), remedy
    if condition := conditions.get("ProviderUnavailable"):
        remedy = "Wait, or fix the account, or give its Agents fallbacks. kubectl firm wake tries it again now."
        yield "warning", describe_cause(condition), remedy
    if condition := conditions.get("ModelRetiring"):
        level: Level = "fault" if condition["reason"] == "ModelRetired" else "warning"
        yield level, describe_cause(condition), "kubectl edit -n {namespace} {object}"
    if approvals.pending(resource):
        yield "warning", "An approval is pending.", "kubectl firm approvals -n {namespace}"


def _check_company(client: Client, namespace: str, objects: Iterable[Json]) -> Iterator[CheckResult]:
    by_problem: dict[tuple[Level, str, str], list[str]] = defaultdict(list)  # one cause may affect many objects
    accepted = False
    for resource in objects:
        accepted |= resource["kind"] == "Company" and "month" in resource.get("status", {})
        for problem in _problems(resource):
            by_problem[problem].append(f"{resource['kind'].lower()}/{resource['metadata']['name']}")
    if accepted:
        yield _check_history(client, namespace)
    for (level, message, remedy), (first, *others) in by_problem.items():
        subject = f"{namespace} {first}" + (f" and {len(others)} more" if others else "")
        yield CheckResult(level, subject, message, remedy.format(namespace=namespace, object=first))


def _check_history(client: Client, namespace: str) -> CheckResult:
    latest: list[Json] = []

    def check() -> str:
        company = client.read("overview", namespace=namespace)
        latest.extend(client.read_items("notifications", namespace=namespace, limit=1))
        return f"company/{company['name']} is in the database, with {pluralize(company['agents'], 'agent')}"

    remedy = f"Read the logs: kubectl logs -n {client.release_namespace} -l app.kubernetes.io/name=kubefirm"
    result = _run_check(namespace, remedy, check)
    if latest and latest[0]["error"] and not latest[0]["deliveredAt"]:
        message = f"The last notification was not delivered: {latest[0]['error']}"
        return CheckResult("warning", namespace, message, f"Check the URL in Secret {latest[0]['secret']}.")
    return result
