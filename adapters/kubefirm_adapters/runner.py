"""A heartbeat from inside its pod: start, work, report."""

from __future__ import annotations

import os
import signal
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import NoReturn, TypeVar, cast

from kubefirm_adapters import client, wire
from kubefirm_adapters.heartbeat import Heartbeat, PodPaths, trust_gateway_ca
from kubefirm_adapters.log import Log, LogUploader
from kubefirm_adapters.results import RunFailure, missing_from_image, sanitize, termination_message

# Each has `work(heartbeat) -> Result`. Only the one in use is imported.
ADAPTERS = {
    "claude_code": "kubefirm_adapters.claude_code",
    "http": "kubefirm_adapters.http_adapter",
    "openai": "kubefirm_adapters.openai.loop",
    "shell": "kubefirm_adapters.shell",
}

START_SECONDS = 240
REPORT_SECONDS = 30
# The controller ends a run 15 s after its timeout, and sees the termination message only once the runner has exited.
LATE_PUSH_SECONDS = 10
LATE_REPORT_SECONDS = 5
MIN_REPORT_SECONDS = 2
LAST_PUSH_SECONDS = 5  # after SIGTERM

# A failure with one of these reasons uses no attempt.
UNREACHABLE = "GatewayUnreachable"
OUTAGES = (UNREACHABLE, "DatabaseUnavailable", "KubernetesUnavailable")

DEFAULT_PATHS = PodPaths()
T = TypeVar("T")


class Terminated(BaseException):
    """The pod is being stopped. The controller knows why, so the runner gives no Result."""


def main(paths: PodPaths = DEFAULT_PATHS) -> int:
    if sys.argv[1:] == ["install"]:
        from kubefirm_adapters.install import install

        install(paths)
        return 0
    if sys.argv[1:] or not os.environ.get("KUBEFIRM_URL"):
        sys.exit("usage: kubefirm-runner [install]\nIt runs in a heartbeat's pod, where KUBEFIRM_URL is set.")
    signal.signal(signal.SIGTERM, _terminate)
    try:
        result = _run_heartbeat(os.environ["KUBEFIRM_URL"].rstrip("/"), paths, Log())
    except Terminated:
        return 128 + signal.SIGTERM
    return 0 if result["outcome"] == "completed" else 1


def _run_heartbeat(gateway: str, paths: PodPaths, log: Log) -> wire.Result:
    token, report_by = None, 0.0
    try:
        if gateway_ca := os.environ.get("KUBEFIRM_CA"):
            trust_gateway_ca(gateway_ca, paths.scratch)
        start = _start(gateway, paths)
        token = start["token"]
        report_by = time.monotonic() + start["timeoutSeconds"] + LATE_REPORT_SECONDS
        log.add_secret(token)
        with LogUploader(log, gateway, token):
            result = _work(start, Heartbeat(start, gateway=gateway, paths=paths, log=log))
    except Exception as error:
        result = _failure(error, log).result()
    result = _record(result, paths, log)
    if token:
        seconds = min(max(report_by - time.monotonic(), MIN_REPORT_SECONDS), REPORT_SECONDS)
        _report(gateway, token, result, paths, log, seconds=seconds)
    return result


def _record(result: wire.Result, paths: PodPaths, log: Log) -> wire.Result:
    """Leaves the result in the pod, and returns it sanitized."""
    result = sanitize(result, log.mask)
    if result["outcome"] == "failed":
        log.info(f"{result['reason']}: {result['message']}")
    try:
        paths.termination.write_bytes(termination_message(result))
    except OSError as error:
        log.info(f"could not write the termination message: {error}")
    return result


def _start(gateway: str, paths: PodPaths) -> wire.Start:
    def send() -> client.HttpResponse:
        identity = paths.identity.read_text().strip()  # at each try: the kubelet renews it
        return client.post(gateway + wire.START, {}, client.bearer(identity), timeout=30)

    response = client.retry(send, seconds=START_SECONDS)
    if response.ok and (start := response.json()):
        return cast(wire.Start, start)
    reason = response.reason or ("StartRefused" if 400 <= response.status < 500 else UNREACHABLE)
    raise RunFailure(reason, f"the gateway answered {response.status}: {response.error_message()}")


def _work(start: wire.Start, heartbeat: Heartbeat) -> wire.Result:
    kind, seconds = heartbeat.adapter["type"], start["timeoutSeconds"]
    if kind not in ADAPTERS:
        raise missing_from_image(f"{kind} adapter", "build it again from this version of Kubefirm")
    work: Callable[[], wire.Result] = partial(import_module(ADAPTERS[kind]).work, heartbeat)
    timeout = RunFailure("Timeout", f"the run did not end within its timeout of {seconds:g}s")
    if not (spec := start.get("workspace")):
        return _with_timeout(seconds, timeout, work)

    from kubefirm_adapters.workspace import GitWorkspace

    deadline = time.monotonic() + seconds
    push_timeout = RunFailure("PushFailed", "work was not saved: the push did not end in time")
    workspace = _with_timeout(seconds, timeout, partial(GitWorkspace, heartbeat, spec["git"]))
    try:
        try:
            result = _with_timeout(deadline - time.monotonic(), timeout, work)
        except Exception as error:
            result = _failure(error, heartbeat.log).result()
        try:
            _with_timeout(deadline + LATE_PUSH_SECONDS - time.monotonic(), push_timeout, workspace.save)
        except Exception as error:
            result = _with_push_failure(result, _failure(error, heartbeat.log))
    except Terminated:
        try:
            _with_timeout(LAST_PUSH_SECONDS, push_timeout, workspace.save)
        except Exception as error:
            heartbeat.log.info(str(error))
        raise
    if notes := "\n".join(f"kubefirm: {line}" for line in workspace.notes.lines):
        result["summary"] = f"{result.get('summary', '')}\n\n{notes}"
    return result


def _with_push_failure(result: wire.Result, failure: RunFailure) -> wire.Result:
    if result["outcome"] == "completed":
        return failure.result(summary=result.get("summary", ""))
    result["message"] += f"\nThen {failure.message}"
    result["permanent"] |= failure.permanent
    return result


def _report(gateway: str, token: str, result: wire.Result, paths: PodPaths, log: Log, *, seconds: float) -> None:
    """A failure that meets an outage here was probably caused by it. No adapter has to tell that for itself."""
    deadline = time.monotonic() + seconds

    def blame(outage: str) -> None:
        nonlocal result
        if result["outcome"] == "failed" and not result["permanent"] and result["reason"] not in OUTAGES:
            message = f"it failed during an outage, with {result['reason']}: {result['message']}"
            result = _record({**result, "reason": outage, "message": message}, paths, log)

    def send() -> client.HttpResponse:
        report, timeout = {**result, "log": log.tail()}, min(max(deadline - time.monotonic(), 1), 10)
        try:
            response = client.post(gateway + wire.RESULT, report, client.bearer(token), timeout=timeout)
        except client.NoResponse:
            blame(UNREACHABLE)
            raise
        # An error with no reason is from a proxy in front of the gateway, such as a service mesh.
        if response.status in (502, 503, 504) and (reason := response.reason or UNREACHABLE) in OUTAGES:
            blame(reason)
        return response

    try:
        response = client.retry(send, seconds=seconds)
        if not response.ok:
            log.info(f"the gateway answered the result with {response.status}: {response.error_message()}")
    except RunFailure as error:
        log.info(f"the result is only in the termination message: {error}")


def _failure(error: Exception, log: Log) -> RunFailure:
    if isinstance(error, RunFailure):
        return error
    import traceback

    log.write_line(traceback.format_exc())
    return RunFailure("RunnerError", f"{type(error).__name__}: {error}")


def _with_timeout(seconds: float, failure: RunFailure, step: Callable[[], T]) -> T:
    """Raises the failure inside the step when its time is up, wherever it is blocked."""

    def expire(*_: object) -> NoReturn:
        raise failure

    signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, max(seconds, 0.001))  # zero would mean never
    try:
        return step()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _terminate(*_: object) -> NoReturn:
    # Neither the timeout nor a second SIGTERM may interrupt the clean-up.
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGTERM, lambda *_: None)
    raise Terminated
