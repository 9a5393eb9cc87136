"""Reads and decisions for one user. The plugin and the dashboard are both built on it, and it prints nothing."""

import json
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol
from urllib.parse import quote, urlencode

from kubefirm.api import names

if TYPE_CHECKING:  # slow to import
    from http.client import HTTPResponse

Json = dict[str, Any]

PAGE_SIZE = 500
TOKEN_SECONDS = 600  # the shortest that Kubernetes issues


class UserError(Exception):
    """An expected failure. The user sees the message, and no traceback."""


class StatusError(UserError):
    """A failure with an HTTP status, usually from the API server or the gateway."""

    def __init__(self, status: int, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.status, self.reason = status, reason


class ApiTransport(Protocol):
    """Carries requests to the API server, with the user's credentials. Several threads may call it at once."""

    def send(
        self, method: str, path: str, body: bytes | None, headers: Mapping[str, str], timeout: float | None
    ) -> "HTTPResponse":
        """Returns the response, whatever its status. Raises UserError if the cluster cannot be reached."""

    def default_namespace(self) -> str: ...


def url(*segments: str, **query: object) -> str:
    """Escapes each segment. Parameters that are None or False are left out."""
    given = {key: "true" if value is True else value for key, value in query.items() if value not in (None, False)}
    path = "".join(f"/{quote(segment, safe=':')}" for segment in segments)
    return f"{path}?{urlencode(given)}" if given else path


class Client:
    """The Kubernetes API, and the gateway's history API, which is reached through the API server."""

    def __init__(self, namespace: str | None, transport: ApiTransport) -> None:
        self._namespace, self._transport = namespace, transport
        self._tokens: dict[tuple[str, str], tuple[float, str]] = {}

    @cached_property
    def namespace(self) -> str:
        return self._namespace or self._transport.default_namespace()

    @cached_property
    def user(self) -> str:
        review = self.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
        return str(review["status"]["userInfo"]["username"])

    def open(
        self, method: str, path: str, body: object = None, headers: Mapping[str, str] = {}, timeout: float | None = 60
    ) -> "HTTPResponse":
        """A body that is not bytes is sent as JSON. The body of a PATCH is a JSON patch."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        content_type = "application/json-patch+json" if method == "PATCH" else "application/json"
        response = self._transport.send(method, path, data, {"Content-Type": content_type, **headers}, timeout)
        if response.status < 300:
            return response
        with response:
            text = response.read().decode(errors="replace").strip()
        try:
            error = json.loads(text)
            error = error.get("error", error)
            message, reason = error["message"], error.get("reason") or error.get("code")
        except (ValueError, KeyError, AttributeError, TypeError):
            message, reason = text[:500] or response.reason, ""
        raise StatusError(response.status, message, str(reason))

    def request(self, method: str, path: str, body: object = None, **options: Any) -> Json:
        with self.open(method, path, body, **options) as response:
            return dict(json.load(response))

    def list_objects(self, path: str, **selectors: object) -> Iterator[Json]:
        token = None
        while True:
            page = self.request("GET", path + url(limit=PAGE_SIZE, **selectors, **{"continue": token}))
            yield from page["items"]
            if not (token := page["metadata"].get("continue")):
                return

    def path(self, kind: str, *rest: str, namespace: str | None = None) -> str:
        """The path of the Companies, Agents or Issues. `rest` is a name, and then a subresource."""
        return f"/apis/{names.API_VERSION}" + url("namespaces", namespace or self.namespace, names.PLURALS[kind], *rest)

    def get(self, kind: str, name: str) -> Json:
        return self.request("GET", self.path(kind, name))

    def is_allowed(self, verb: str, resource: str, **attributes: str) -> bool:
        spec = {"resourceAttributes": {"verb": verb, "resource": resource, **attributes}}
        review = self.request("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", {"spec": spec})
        return bool(review["status"]["allowed"])

    @property
    def release_namespace(self) -> str:
        return self._release_annotations[names.RELEASE_ANNOTATION]

    @cached_property
    def _release_annotations(self) -> dict[str, str]:
        try:
            role = self.request("GET", f"/apis/rbac.authorization.k8s.io/v1/clusterroles/{names.DISCOVERY_ROLE}")
        except StatusError as error:
            if error.status not in (403, 404):
                raise
            message = "Kubefirm is not installed in this cluster, or you are in none of its chart's plugin.groups."
            raise StatusError(error.status, message, "NotInstalled") from error
        return dict(role["metadata"]["annotations"])

    def read(self, route: str, /, *, namespace: str | None = None, **query: object) -> Json:
        """One response of the history API. Its routes are in gateway/history."""
        return self.call_gateway("GET", route, query=query, namespace=namespace)

    def read_items(self, route: str, /, *, limit: int | None = None, **query: Any) -> Iterator[Json]:
        """The first `limit` items of a list, or all of them. It fetches a page at a time."""
        after, remaining = None, limit or float("inf")
        while remaining > 0:
            page = self.read(route, limit=min(remaining, PAGE_SIZE), after=after, **query)
            yield from page["items"]
            remaining -= len(page["items"])
            if not (after := page["next"]):
                return

    def namespaces(self) -> list[str]:
        """The namespace of every company, including deleted companies."""
        try:
            token = self._account_token(self.release_namespace, names.READER_ACCOUNT)
        except StatusError as error:
            if error.reason != "Forbidden":
                raise
            message = f"To see every company you need the role kubefirm-viewer in {self.release_namespace}."
            raise StatusError(403, message, error.reason) from error
        return list(self._request_gateway("GET", "/namespaces", token)["items"])

    def call_gateway(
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
            self._prefetch(namespace, account)
        path = url(namespace, *route.split("/"), **query)
        return self._request_gateway(method, path, self._token_for(namespace, account), body, timeout)

    def _prefetch(self, namespace: str, account: str) -> None:
        """Fetches the gateway's address and a token in parallel, which saves a round trip."""

        def fetch_token() -> None:
            with suppress(UserError):  # _token_for gets the same error, and handles it
                self._account_token(namespace, account)

        thread = threading.Thread(target=fetch_token, daemon=True)
        thread.start()
        _ = self._release_annotations
        thread.join()

    def ping_gateway(self) -> None:
        self.open("GET", f"{self._gateway_path}/healthz", timeout=15).close()

    @property
    def _gateway_path(self) -> str:
        name = self._release_annotations[names.GATEWAY_ANNOTATION]
        return url("api", "v1", "namespaces", self.release_namespace, "services", name, "proxy")

    def _request_gateway(self, method: str, path: str, token: str, body: object = None, timeout: float = 60) -> Json:
        try:
            full_path = self._gateway_path + names.READ_ROOT + path
            return self.request(method, full_path, body, headers={names.READ_HEADER: token}, timeout=timeout)
        except StatusError as error:
            if error.status == 401:
                self._tokens.clear()
            if error.reason == "ServiceUnavailable":
                raise StatusError(503, f"The gateway does not answer: {error}. Try `kubectl firm doctor`.") from error
            raise

    def _token_for(self, namespace: str, account: str) -> str:
        """A token of the namespace's account. For a read, the release namespace's reader is the fallback."""
        release, is_read = self.release_namespace, account == names.READER_ACCOUNT
        reads_everywhere = is_read and (release, account) in self._tokens
        try:
            return self._account_token(release if reads_everywhere else namespace, account)
        except StatusError as error:
            if error.status not in (403, 404):
                raise
            status = error.status
        if is_read:
            with suppress(StatusError):
                return self._account_token(release, account)
        if status == 404:
            raise StatusError(404, f"No Company has been accepted in the namespace {namespace}.", "NoCompany")
        action, role = ("read the history of", "viewer") if is_read else ("add knowledge to", "editor")
        message = f"{self.user} may not {action} the namespace {namespace}. That needs the role kubefirm-{role} there."
        raise StatusError(403, message, "Forbidden")

    def _account_token(self, namespace: str, account: str) -> str:
        renew_at, token = self._tokens.get((namespace, account), (0, ""))
        if time.time() > renew_at:  # not the monotonic clock, which stops while a laptop sleeps
            path = url("api", "v1", "namespaces", namespace, "serviceaccounts", account, "token")
            spec = {"audiences": [names.READ_AUDIENCE], "expirationSeconds": TOKEN_SECONDS}
            token = self.request("POST", path, {"spec": spec})["status"]["token"]
            self._tokens[namespace, account] = (time.time() + TOKEN_SECONDS / 2, token)
        return token
