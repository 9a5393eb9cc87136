import json
import subprocess
import sys

import pytest

from kubefirm_adapters import wire


def test_it_exchanges_its_identity_for_a_run_token_and_reports_with_that(pod):
    left = []
    pod.gateway.replies[wire.RESULT] = [lambda _: left.append(pod.paths.termination.read_text()) or (200, {})]
    result = pod.shell("echo done")
    start, *_, report = pod.gateway.requests
    assert start.headers["Authorization"] == "Bearer pod-identity"
    assert report.headers["Authorization"] == f"Bearer {pod.token}"
    assert [json.loads(text) for text in left] == [result]  # written before it was posted


@pytest.mark.parametrize("route", [wire.START, wire.RESULT])
def test_it_waits_for_an_unavailable_gateway(pod, route):
    pod.gateway.replies[route][:0] = [None, (503, b"")]
    assert pod.shell("true")["outcome"] == "completed"
    assert len(pod.gateway.requests_to(route)) == 3


def test_a_gateway_that_stays_unavailable_is_named_in_the_termination_message(pod):
    pod.gateway.replies[wire.START] = [None]
    pod.env["START_SECONDS"] = "0.15"
    assert pod.shell("true")["reason"] == "GatewayUnreachable"


def test_a_refused_start_is_final_and_gives_the_gateways_reason(pod):
    refusal = 409, {"error": {"message": "another pod has it"}}, {wire.REASON_HEADER: "RunTaken"}
    pod.gateway.replies[wire.START] = [refusal]
    result = pod.shell("true")
    assert (result["reason"], len(pod.gateway.requests)) == ("RunTaken", 1)
    assert "another pod has it" in result["message"]


def test_a_refused_result_is_not_posted_again(pod):
    pod.gateway.replies[wire.RESULT] = [(401, {"error": {"message": "the run has ended"}})]
    pod.shell("true")
    assert len(pod.gateway.requests_to(wire.RESULT)) == 1
    assert "the run has ended" in pod.log


@pytest.mark.parametrize("hangs", [False, True])
def test_the_runner_exits_with_its_result_before_the_controller_calls_it_a_timeout(pod, hangs):
    pod.gateway.replies[wire.RESULT] = [lambda _: hangs and pod.gateway.closing.wait() and None]
    pod.env.update(REPORT_SECONDS="3600", LATE_REPORT_SECONDS="0")

    assert pod.shell("true", timeout=3)["outcome"] == "completed"

    assert "only in the termination message" in pod.log


def unavailable(reason, status=503):
    return status, {}, {wire.REASON_HEADER: reason}


@pytest.mark.parametrize("comes_back", [False, True])
@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (None, "GatewayUnreachable"),
        ((503, b"no healthy upstream"), "GatewayUnreachable"),
        (unavailable("DatabaseUnavailable"), "DatabaseUnavailable"),
        (unavailable("KubernetesUnavailable"), "KubernetesUnavailable"),
    ],
)
def test_a_failure_during_an_outage_is_put_down_to_the_outage(pod, new_pod, reply, reason, comes_back):
    usual = new_pod().shell("echo oops; exit 3")
    pod.gateway.replies[wire.RESULT] = [reply, (200, {})] if comes_back else [reply]
    pod.env["REPORT_SECONDS"] = "20" if comes_back else "0"

    pod.shell("echo oops; exit 3")

    left = json.loads(pod.paths.termination.read_text())
    message = f"it failed during an outage, with {usual['reason']}: {usual['message']}"
    assert left == usual | {"reason": reason, "message": message}
    if comes_back:
        assert json.loads(pod.gateway.requests_to(wire.RESULT)[-1].body).items() >= left.items()


@pytest.mark.parametrize(
    ("adapter", "reply", "reason"),
    [
        ({"type": "telepathy"}, None, "ImageUnfit"),
        ({"type": "shell"}, unavailable("GatewayFault", 500), "RunnerError"),
        ({"type": "shell"}, unavailable("GatewayBusy"), "RunnerError"),
    ],
)
def test_a_permanent_failure_keeps_its_reason_and_so_does_one_that_meets_no_outage(pod, adapter, reply, reason):
    pod.gateway.replies[wire.RESULT][:0] = [reply]
    assert pod.run(adapter)["reason"] == reason


def test_the_gateway_is_reached_without_the_pods_proxy(pod, serve):
    proxy = serve()
    pod.env.update(http_proxy=proxy.url, NO_PROXY="example.test")
    assert pod.shell("echo $no_proxy")["summary"] == "example.test,127.0.0.1"
    assert not proxy.requests


def test_an_unexpected_exception_is_a_failed_result(pod):
    result = pod.run({"type": "shell"})
    assert (result["reason"], result["message"]) == ("RunnerError", "KeyError: 'command'")


@pytest.mark.parametrize(
    ("adapter", "git", "words"),
    [
        ({"type": "shell", "command": "true"}, None, "`sh`"),
        ({"type": "shell", "command": "true"}, {"url": "unused"}, "`git`"),
        ({"type": "claude_code", "model": "m"}, None, "docker build --target claude-code"),
        ({"type": "telepathy"}, None, "telepathy adapter"),
    ],
)
def test_the_failure_names_what_the_image_lacks(pod, adapter, git, words):
    pod.env["PATH"] = str(pod.home)
    result = pod.run(adapter, git=git)
    assert (result["reason"], result["permanent"]) == ("ImageUnfit", True)
    assert words in result["message"]


def test_a_heartbeat_imports_only_its_own_adapter(pod):
    pod.env["PYTHONPROFILEIMPORTTIME"] = "1"
    pod.shell("true")
    imported = {line.rpartition("|")[2].strip() for line in pod.log.splitlines()}
    assert "kubefirm_adapters.process" in imported
    assert not imported & {"kubefirm_adapters.prompt", "kubefirm_adapters.workspace", "decimal"}


def test_the_installed_copy_runs_without_site_packages(pod):
    subprocess.run([*pod.argv, "install"], env=pod.env, check=True)
    copy = subprocess.run([sys.executable, "-I", "-S", pod.paths.runner_copy], env={}, capture_output=True)
    assert copy.stderr.startswith(b"usage: kubefirm-runner")


def test_the_installed_copy_says_when_python_is_too_old(pod):
    subprocess.run([*pod.argv, "install"], env=pod.env, check=True)
    pretend = "import runpy, sys; sys.version_info, sys.version = (3, 8), '3.8.1'; runpy.run_path(sys.argv[1])"
    pod.argv = [sys.executable, "-c", pretend, pod.paths.runner_copy / "__main__.py"]
    result = pod.shell("true")
    assert (result["reason"], result["permanent"]) == ("ImageUnfit", True)
    assert "3.8.1" in result["message"]
