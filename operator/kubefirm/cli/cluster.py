"""The Kubernetes API, and the gateway's read API behind it, as the user. Safe to share between threads."""

import json
import os
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from kubefirm.api import names
from kubefirm.cli.kubectl import Kubectl
from kubefirm.cli.problems import Problem, Refusal

if TYPE_CHECKING:
    from http.client import HTTPResponse

    from kubefirm.cli.proxy import Proxy

Json = dict[str, Any]

TOKEN_SECONDS = 600  # the shortest that Kubernetes issues
PAGE = 500


def url(*segments: str, **query: object) -> str:
    """Each segment stays one, whatever is in it. Parameters that are None or False are left out."""
    given = {key: "true" if value is True else value for key, value in query.items() if value not in (None, False)}
    path = "".join(f"/{quote(segment, safe=':')}" for segment in segments)
    return f"{path}?{urlencode(given)}" if given else path


class Cluster:
    def __init__(self, namespace: str | None, kubectl: Kubectl) -> None:
        self._namespace, self.kubectl = namespace, kubectl
        self._tokens: dict[tuple[str, str], tuple[float, str]] = {}

    @cached_property
    def _proxy(self) -> "Proxy":
        self.kubectl.proxy()
        from kubefirm.cli.proxy import Proxy

        return Proxy(self.kubectl)

    @cached_property
    def namespace(self) -> str:
        if self._namespace:
            return self._namespace
        view = self.kubectl.namespace()
        _ = self._proxy  # so that the two start side by side
        with os.fdopen(view.stdout) as out, os.fdopen(view.stderr) as err:
            complaint, name = err.read(), out.read()
        if os.waitpid(view.pid, 0)[1] and "current-context must exist" not in complaint:
            raise Problem(complaint.strip().removeprefix("error: "))
        return name or "default"

    @cached_property
    def user(self) -> str:
        review = self.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
        return str(review["status"]["userInfo"]["username"])

    @property
    def release_namespace(self) -> str:
        return self._release[names.RELEASE_ANNOTATION]

    @cached_property
    def _release(self) -> dict[str, str]:
        try:
            role = self.request("GET", f"/apis/rbac.authorization.k8s.io/v1/clusterroles/{names.DISCOVERY_ROLE}")
        except Refusal as error:
            if error.status not in (403, 404):
                raise
            message = "Kubefirm is not installed in this cluster, or you are in none of its chart's plugin.groups."
            raise Refusal(error.status, message, "NotInstalled") from error
        return dict(role["metadata"]["annotations"])

    def open(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        headers: Mapping[str, str] = {},
        timeout: float | None = 60,
    ) -> "HTTPResponse":
        """A body is bytes, or goes as JSON; that of a PATCH is a JSON patch."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        content_type = "application/json-patch+json" if method == "PATCH" else "application/json"
        response = self._proxy.open(method, path, data, {"Content-Type": content_type, **headers}, timeout=timeout)
        if response.status < 300:
            return response
        with response:
            text = response.read().decode(errors="replace").strip()
        if not text and response.status in (500, 502):
            raise self._proxy.unreachable()
        try:
            said = json.loads(text)
            said = said.get("error", said)
            message, reason = said["message"], said.get("reason") or said.get("code")
        except (ValueError, KeyError, AttributeError, TypeError):
            message, reason = text[:500] or response.reason, ""
        raise Refusal(response.status, message, str(reason))

    def request(self, method: str, path: str, body: object = None, **options: Any) -> Json:
        with self.open(method, path, body, **options) as response:
            return dict(json.load(response))

    def objects(self, path: str, **selectors: object) -> Iterator[Json]:
        """All of a Kubernetes list."""
        token = None
        while True:
            page = self.request("GET", path + url(limit=PAGE, **selectors, **{"continue": token}))
            yield from page["items"]
            if not (token := page["metadata"].get("continue")):
                return

    def path(self, kind: str, *rest: str, namespace: str | None = None) -> str:
        """Of the Companies, Agents or Issues; then a name and a subresource."""
        return f"/apis/{names.API_VERSION}" + url("namespaces", namespace or self.namespace, names.PLURALS[kind], *rest)

    def can(self, verb: str, resource: str, **attributes: str) -> bool:
        spec = {"resourceAttributes": {"verb": verb, "resource": resource, **attributes}}
        review = self.request("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", {"spec": spec})
        return bool(review["status"]["allowed"])

    def read(self, route: str, /, *, namespace: str | None = None, **query: object) -> Json:
        """One answer of the read API; gateway/reading has the routes."""
        return self.call("GET", route, query=query, namespace=namespace)

    def items(self, route: str, /, *, limit: int | None = None, **query: Any) -> Iterator[Json]:
        """The first `limit` items of a list, or all, a page at a time."""
        after, left = None, limit or float("inf")
        while left > 0:
            page = self.read(route, limit=min(left, PAGE), after=after, **query)
            yield from page["items"]
            left -= len(page["items"])
            if not (after := page["next"]):
                return

    def namespaces(self) -> list[str]:
        """Of every company, deleted ones too."""
        try:
            token = self._token(self.release_namespace, names.READER_ACCOUNT)
        except Refusal as error:
            if error.reason != "Forbidden":
                raise
            message = f"To see every company you need the role kubefirm-viewer in {self.release_namespace}."
            raise Refusal(403, message, error.reason) from error
        return list(self._gateway("GET", "/namespaces", token)["items"])

    def call(
        self,
        method: str,
        route: str,
        body: object = None,
        *,
        query: Mapping[str, object] = {},
        namespace: str | None = None,
        account: str = names.READER_ACCOUNT,
        timeout: float = 60,
    ) -> Json:
        namespace = namespace or self.namespace
        if not self._tokens:
            self._prepare(namespace, account)
        path = url(namespace, *route.split("/"), **query)
        return self._gateway(method, path, self._pass(namespace, account), body, timeout)

    def _prepare(self, namespace: str, account: str) -> None:
        """Asks for the gateway's address and a token at once, which saves a round trip."""

        def ask() -> None:
            with suppress(Problem):  # _pass meets it again, and knows what to do
                self._token(namespace, account)

        _, asking = self._proxy, threading.Thread(target=ask, daemon=True)
        asking.start()
        _ = self._release
        asking.join()

    def ping(self) -> None:
        self.open("GET", f"{self._service}/healthz", timeout=15).close()

    @property
    def _service(self) -> str:
        name = self._release[names.GATEWAY_ANNOTATION]
        return url("api", "v1", "namespaces", self.release_namespace, "services", name, "proxy")

    def _gateway(self, method: str, path: str, token: str, body: object = None, timeout: float = 60) -> Json:
        try:
            headers = {names.READ_HEADER: token}
            return self.request(method, self._service + names.READ_ROOT + path, body, headers=headers, timeout=timeout)
        except Refusal as error:
            if error.status == 401:
                self._tokens.clear()
            if error.reason == "ServiceUnavailable":
                raise Refusal(503, f"The gateway does not answer: {error}. Try `kubectl firm doctor`.") from error
            raise

    def _pass(self, namespace: str, account: str) -> str:
        """A token that opens the namespace: its own account's, or else the platform reader's."""
        release, reads = self.release_namespace, account == names.READER_ACCOUNT
        try:
            return self._token(release if reads and (release, account) in self._tokens else namespace, account)
        except Refusal as error:
            if error.status not in (403, 404):
                raise
            refusal = error
        try:
            if reads:
                return self._token(release, account)
        except Refusal:
            pass
        if refusal.status == 404:
            raise Refusal(404, f"No Company has been accepted in the namespace {namespace}.", "NoCompany")
        wish, role = ("read the history of", "viewer") if reads else ("add knowledge to", "editor")
        message = f"{self.user} may not {wish} the namespace {namespace}. That takes the role kubefirm-{role} there."
        raise Refusal(403, message, "Forbidden")

    def _token(self, namespace: str, account: str) -> str:
        good_until, token = self._tokens.get((namespace, account), (0, ""))
        if time.time() > good_until:  # not the monotonic clock, which stops while a laptop sleeps
            path = url("api", "v1", "namespaces", namespace, "serviceaccounts", account, "token")
            spec = {"audiences": [names.READ_AUDIENCE], "expirationSeconds": TOKEN_SECONDS}
            token = self.request("POST", path, {"spec": spec})["status"]["token"]
            self._tokens[namespace, account] = (time.time() + TOKEN_SECONDS / 2, token)
        return token


def reference(text: str, *, default: str | None = None) -> tuple[str, str]:
    """The kind and name in KIND/NAME, with the kind spelled in any way that kubectl takes."""
    given, slash, name = text.rpartition("/")
    word = given.lower().removesuffix(f".{names.GROUP}")
    kinds = (kind for kind, plural in names.PLURALS.items() if word in (kind.lower(), plural))
    if name and (kind := next(kinds, None) if slash else default):
        return kind, name
    raise Problem(f"{text!r} should be company/NAME, agent/NAME or issue/NAME.")
