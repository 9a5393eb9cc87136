"""The Kubernetes API, as the user. Once it has made a request, threads may share it."""

import json
import os
from collections.abc import Iterator, Mapping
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

PAGE = 500


def url(*segments: str, **query: object) -> str:
    """Each segment stays one, whatever is in it. Parameters that are None or False are left out."""
    given = {key: "true" if value is True else value for key, value in query.items() if value not in (None, False)}
    path = "".join(f"/{quote(segment, safe=':')}" for segment in segments)
    return f"{path}?{urlencode(given)}" if given else path


class ApiServer:
    def __init__(self, namespace: str | None, kubectl: Kubectl) -> None:
        self._namespace, self.kubectl = namespace, kubectl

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
