"""A pod in a temporary folder, and a loopback server that fakes its gateway."""

import base64
import json
import os
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from kubefirm_adapters import wire
from kubefirm_adapters.heartbeat import PodPaths
from kubefirm_adapters.results import TERMINATION_LIMIT

RUNNER = """
import json, os, pathlib, sys
from kubefirm_adapters import runner
for name in ("START_SECONDS", "REPORT_SECONDS", "LATE_REPORT_SECONDS"):
    setattr(runner, name, float(os.environ.get(name, getattr(runner, name))))
sys.exit(runner.main(runner.PodPaths(*map(pathlib.Path, json.loads(os.environ["POD_PATHS"])))))
"""


class FakeServer(ThreadingHTTPServer):
    """Answers each path with its replies in turn, and then with the last one again.

    A reply is (status, body[, headers]), None to hang up, or a function from the request to either.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.replies, self.requests = {}, []
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def requests_to(self, path):
        return [request for request in self.requests if request.path == path]

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        if not isinstance(sys.exception(), ConnectionError):  # the runner may hang up
            super().handle_error(request, address)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = SimpleNamespace(
            method=self.command, path=self.path, headers=self.headers, body=body, at=time.monotonic()
        )
        self.server.requests.append(request)
        replies = self.server.replies.get(self.path) or self.server.replies.get("*", [(404, b"")])
        reply = replies.pop(0) if len(replies) > 1 else replies[0]
        if reply := reply(request) if callable(reply) else reply:
            self.answer(*reply)

    def do_GET(self):
        self.do_POST()

    def answer(self, status, body, headers=()):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class FakePod:
    token = "run-token-0123456789"

    def __init__(self, folder, gateway, brief):
        self.gateway, self.brief = gateway, brief
        self.paths = PodPaths(*(folder / name for name in PodPaths._fields))
        self.home = folder / "home"
        for path in (self.home, self.paths.workspace, self.paths.git_secret, self.paths.scratch):
            path.mkdir(parents=True)
        self.paths.identity.write_text("pod-identity\n")
        self.paths.termination.touch()
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "PYTHONPATH": str(Path(wire.__file__).parents[1]),
            "KUBEFIRM_URL": gateway.url,
            "POD_PATHS": json.dumps([str(path) for path in self.paths]),
        }
        self.argv = [sys.executable, "-S", "-c", RUNNER]  # -S: the standard library must be enough
        gateway.replies = {wire.START: [lambda _: (200, self.start)], wire.LOG: [(200, {})], wire.RESULT: [(200, {})]}
        self.serve_tools()

    def serve_tools(self, **answers):
        """Has the gateway serve tools with these answers. One that starts with "No " is an error."""

        def serve(request):
            if (name := json.loads(request.body)["params"].get("name")) is None:
                return 200, {"result": {"tools": [{"name": n, "inputSchema": {"type": "object"}} for n in answers]}}
            return 200, {"result": {"content": [{"text": answers[name]}], "isError": answers[name].startswith("No ")}}

        self.gateway.replies[wire.MCP] = [serve]

    def tool_calls(self):
        calls = (json.loads(request.body)["params"] for request in self.gateway.requests_to(wire.MCP))
        return [(params["name"], params["arguments"]) for params in calls if params]

    def spawn(self, adapter, *, timeout=20, git=None, model=None, log=subprocess.PIPE):
        self.start = {
            "token": self.token,
            "brief": self.brief,
            "adapter": adapter,
            "workspace": git and {"git": git},
            "timeoutSeconds": timeout,
            **({"model": model} if model else {}),  # a gateway of the last release leaves it out
        }
        return subprocess.Popen(self.argv, env=self.env, stdout=log, stderr=subprocess.STDOUT)

    def run(self, adapter, **options):
        """Returns the Result, once it has passed the checks that every Result must."""
        with self.spawn(adapter, **options) as runner:
            self.log = (runner.communicate(timeout=30)[0] or b"").decode(errors="replace")
        left = self.paths.termination.read_bytes()
        assert 0 < len(left) <= TERMINATION_LIMIT, self.log
        posted = self.gateway.requests_to(wire.RESULT)
        result = json.loads(posted[-1].body if posted else left)
        self.stored_log = result.pop("log", None)
        assert self.token not in (self.stored_log or "")
        assert json.loads(left).keys() == result.keys()
        assert runner.returncode == {"completed": 0, "failed": 1}[result["outcome"]]
        assert len(result["summary"]) <= wire.SUMMARY_LIMIT
        assert len(result.get("message", "")) <= wire.MESSAGE_LIMIT
        assert b"\0" not in (result["summary"] + result.get("message", "")).encode()
        assert self.token not in f"{self.log} {result} {left}"
        return result

    def shell(self, command, **options):
        return self.run({"type": "shell", "command": command}, **options)

    def terminate(self, command, **options):
        """Sends SIGTERM once the command has printed "ready", and returns the exit code."""
        with self.spawn({"type": "shell", "command": command}, **options) as runner:
            assert b"ready\n" in iter(runner.stdout.readline, b"")
            runner.terminate()
            runner.communicate(timeout=10)
        return runner.returncode


@pytest.fixture
def serve():
    servers = []
    yield lambda: servers.append(FakeServer()) or servers[-1]
    for server in servers:
        server.close()


@pytest.fixture
def brief():
    return {
        "run": {"id": "run-1", "attempt": 1, "triggeredBy": "assignment"},
        "company": {"name": "acme", "displayName": "Acme", "strategy": "Keep the docs true.", "metadata": {}},
        "agent": {"name": "writer", "displayName": "Wren", "role": "Writer", "systemPrompt": "Be brief."},
        "issue": {"name": "fix-page", "title": "Fix the page", "description": "It is wrong: naïve ✓"},
        **{part: [] for part in ("ancestors", "blockers", "subtasks", "attempts", "conversation")},
        "omitted": {},
    }


@pytest.fixture
def new_pod(tmp_path_factory, serve, brief):
    return lambda: FakePod(tmp_path_factory.mktemp("pod"), serve(), brief)


@pytest.fixture
def pod(new_pod):
    return new_pod()


HISTORY = """
git init -q -b main work; cd work; git config user.name A; git config user.email a@example.test
version() { echo $1 > version; git add .; git commit -qm $1; }
version tagged; git tag -a -m v1 v1; version main
git checkout -qb release; version release
git checkout -q --detach main; version proposed; git update-ref refs/pull/1/head HEAD
git checkout -q main; git clone -q --mirror . ../repo.git
"""


class Remote:
    """A repository whose branches differ in the file `version`, and a person's clone of it."""

    branch = "kubefirm/fix-page"

    def __init__(self, folder):
        self.path = folder / "repo.git"
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder)}
        self.spec = {"url": self.path.as_uri()}
        subprocess.run(["sh", "-ec", HISTORY], cwd=folder, env=self.env, check=True)

    def git(self, *arguments):
        return os.fsdecode(subprocess.check_output(["git", *arguments], cwd=self.path, env=self.env)).strip()

    def file(self, name):
        return self.git("show", f"{self.branch}:{name}")

    def files(self, branch=branch):
        return set(self.git("ls-tree", "-r", "-z", "--name-only", branch).split("\0")[:-1])

    def saved_branches(self):
        return self.git("branch", "--list", "--format=%(refname:short)", "*_saved-*").split()

    def everything(self):
        """The content of every object, including those that no branch has any longer."""
        return subprocess.check_output(["git", "cat-file", "--batch-all-objects", "--batch"], cwd=self.path)

    def as_reviewer(self, script):
        """A command for an agent's script, in which `put FILE TEXT` commits and `$repo` is the remote."""
        put = 'put() { mkdir -p "$(dirname "$1")"; echo "$2" > "$1"; git add .; git commit -qm "$1"; }'
        return f"(set -e; cd {self.path.parent}/work; repo={self.path}; {put}; {script})"

    def review(self, script):
        subprocess.run(["sh", "-c", self.as_reviewer(script)], env=self.env, check=True)

    def refuse(self, script):
        hook = self.path / "hooks/pre-receive"
        hook.write_text(f"#!/bin/sh\n{script}\n")
        hook.chmod(0o755)

    def over_http(self, request):
        """Git's own server, behind a password."""
        if request.headers["Authorization"] != "Basic " + base64.b64encode(b"bot:s3 $'ame").decode():
            return 401, b"", {"WWW-Authenticate": "Basic"}
        path, _, query = request.path.partition("?")
        cgi = {
            "GIT_PROJECT_ROOT": str(self.path.parent),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "bot",
            "REQUEST_METHOD": request.method,
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "PATH_INFO": path,
            "QUERY_STRING": query,
        }
        output = subprocess.check_output(["git", "http-backend"], input=request.body, env=self.env | cgi)
        head, _, body = output.partition(b"\r\n\r\n")
        return 200, body, dict(line.split(": ", 1) for line in head.decode().splitlines())


@pytest.fixture
def remote(tmp_path):
    return Remote(tmp_path)


@pytest.fixture
def private_repo(remote, serve):
    server = serve()
    server.replies["*"] = [remote.over_http]
    return {"url": f"{server.url}/repo.git", "secretRef": {"name": "git"}}


class FakeModel:
    """Fakes a model behind the pod's gateway, in one wire format."""

    def __init__(self, pod, wire_format):
        self.pod, self.wire_format = pod, wire_format
        self.is_chat = wire_format == "chat"
        self.path = wire.OPENAI + ("/chat/completions" if self.is_chat else "/responses")

    def reply(self, text="", *calls, cut_off=False, tokens=(0, 0)):
        """Each call is a name, and arguments as an object or as text."""
        calls = [
            {"name": name, "arguments": given if isinstance(given, str) else json.dumps(given)} for name, given in calls
        ]
        if self.is_chat:
            made = [{"id": f"c{n}", "type": "function", "function": call} for n, call in enumerate(calls)]
            message = {"role": "assistant", "content": text or None, "tool_calls": made}
            choice = {"message": message, "finish_reason": "length" if cut_off else "stop"}
            return 200, {"choices": [choice], "usage": {"prompt_tokens": tokens[0], "completion_tokens": tokens[1]}}
        part = {"type": "output_text", "text": text, "annotations": []}
        message = {"type": "message", "id": "msg", "role": "assistant", "status": "completed", "content": [part]}
        return 200, {
            "status": "incomplete" if cut_off else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if cut_off else None,
            "output": [
                {"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "sealed", "status": None},
                *([message] if text else []),
                *({"type": "function_call", "id": f"fc{n}", "call_id": f"c{n}", **c} for n, c in enumerate(calls)),
            ],
            "usage": {"input_tokens": tokens[0], "output_tokens": tokens[1]},
        }

    def run(self, *replies, window=None, cap=None, **adapter):
        self.pod.gateway.replies[self.path] = list(replies)
        known = {"wireFormat": self.wire_format, "contextWindow": window, "maxOutputTokens": cap}
        return self.pod.run({"type": "openai", "model": "qwen3", **adapter}, model=known)

    def requests(self):
        return [json.loads(request.body) for request in self.pod.gateway.requests_to(self.path)]


@pytest.fixture(params=["chat", "responses"])
def model(pod, request):
    return FakeModel(pod, request.param)
