import subprocess

import pytest

from kubefirm_adapters.workspace.branches import branch_of

BRANCH = "kubefirm/fix-page"


def mount(pod, keys):
    for name, value in keys.items():
        (pod.paths.git_secret / name).write_text(value + "\n")


def test_a_retry_carries_on_from_what_a_failed_run_left(new_pod, remote):
    assert new_pod().shell("echo one > notes; false", git=remote.spec)["reason"] == "CommandFailed"
    assert new_pod().shell("echo two >> notes", git=remote.spec)["outcome"] == "completed"
    assert remote.file("notes") == "one\ntwo"
    assert remote.git("log", "--format=%an: %s", f"main..{BRANCH}").splitlines() == ["Wren: Fix the page"] * 2


@pytest.mark.parametrize(
    ("ref", "version"),
    [(None, "main"), ("release", "release"), ("v1", "tagged"), ("refs/pull/1/head", "proposed")],
)
def test_work_starts_from_the_ref_and_no_change_makes_no_branch(pod, remote, ref, version):
    result = pod.shell("cat version; git branch --show-current", git=remote.spec | {"ref": ref})
    assert result == {"outcome": "completed", "summary": f"{version}\n{BRANCH}"}
    assert not remote.git("branch", "--list", BRANCH)


def test_the_ref_may_be_a_commit(pod, remote):
    spec = remote.spec | {"ref": remote.git("rev-parse", "--short", "main~")}
    assert pod.shell("cat version", git=spec)["summary"] == "tagged"


@pytest.mark.parametrize(
    "wrong",
    [{"ref": "nowhere"}, {"ref": "--all"}, {"ref": "main:other"}, {"ref": "0" * 39 + "1"}, {"url": "--bare"}],
    ids=str,
)
def test_a_wrong_url_or_ref_is_permanent(pod, remote, wrong):
    result = pod.shell("true", git=remote.spec | wrong)
    assert (result["reason"], result["permanent"]) == ("CloneFailed", True)
    assert all(value in result["message"] for value in wrong.values())


def test_a_server_that_is_down_is_not_permanent(pod, serve):
    server = serve()
    server.replies["*"] = [(503, b"")]
    result = pod.shell("true", git={"url": f"{server.url}/repo.git"})
    assert (result["reason"], result["permanent"]) == ("CloneFailed", False)


def test_an_empty_repository_gets_its_first_commit(new_pod, remote):
    for ref in remote.git("for-each-ref", "--format=%(refname)").split():
        remote.git("update-ref", "-d", ref)
    assert new_pod().shell("true", git=remote.spec)["outcome"] == "completed"
    new_pod().shell("echo first > notes", git=remote.spec)
    assert remote.file("notes") == "first"


def test_a_repository_without_a_default_branch_needs_a_ref(pod, remote):
    remote.git("symbolic-ref", "HEAD", "refs/heads/gone")
    assert "set workspace.git.ref" in pod.shell("true", git=remote.spec)["message"]


def test_work_is_pushed_after_a_timeout(pod, remote):
    result = pod.shell("echo half > notes; touch .git/index.lock; sleep 60", git=remote.spec, timeout=1.5)
    assert (result["reason"], remote.file("notes")) == ("Timeout", "half")


def test_work_is_pushed_after_sigterm(pod, remote):
    assert pod.terminate("echo half > notes; echo ready; sleep 60", git=remote.spec) == 143
    assert remote.file("notes") == "half"
    assert not pod.paths.termination.read_bytes()


@pytest.mark.parametrize(
    ("command", "outcome"),
    [
        ("git checkout -qb mine; echo kept > version", "completed"),
        ("echo kept > version; git commit -qam kept; git checkout -q main", "completed"),
        ("echo kept > version; git commit -qam kept; git checkout -q main; touch stray", "failed"),
    ],
)
def test_an_agent_that_leaves_the_branch_loses_no_work_silently(pod, remote, command, outcome):
    assert pod.shell(command, git=remote.spec)["outcome"] == outcome
    assert remote.file("version") == "kept"


def test_a_volume_inside_the_working_folder_is_not_committed(pod, remote):
    (pod.paths.workspace / "mounted").write_text("private")
    pod.shell("touch notes", git=remote.spec)
    assert remote.git("ls-tree", "--name-only", BRANCH).split() == ["notes", "version"]


@pytest.mark.parametrize("key", ["password", "token"])
def test_the_agent_can_push_with_a_credential_that_shows_nowhere(pod, remote, private_repo, key):
    mount(pod, {"username": "bot", key: "s3 $'ame"})
    command = f"""set -e; echo mine > version; git commit -qam mine; git push -q
        git -C {remote.path} show {BRANCH}:version; cat {pod.paths.git_secret}/{key}"""
    assert pod.shell(command, git=private_repo) == {"outcome": "completed", "summary": "mine\n***"}
    assert "s3 $" not in pod.log + (pod.paths.workspace / ".git/config").read_text()


def test_the_credential_is_offered_to_no_other_repository(pod, private_repo):
    mount(pod, {"username": "bot", "password": "s3 $'ame"})
    result = pod.shell(f"git ls-remote {private_repo['url'].replace('repo.git', 'work')}", git=private_repo)
    assert (result["reason"], "could not read Username" in result["message"]) == ("CommandFailed", True)


@pytest.mark.parametrize(("keys", "words"), [({"token": "stale"}, "Authentication failed"), ({}, "`token`")])
def test_a_wrong_credential_is_permanent(pod, private_repo, keys, words):
    mount(pod, keys)
    result = pod.shell("true", git=private_repo)
    assert (result["reason"], result["permanent"]) == ("CloneFailed", True)
    assert words in result["message"]


def test_ssh_gets_a_private_copy_of_the_key_for_that_host(pod, remote):
    ssh = pod.home / "ssh"  # stands in for the connection, and keeps the settings that it was given
    ssh.write_text('#!/bin/sh\ncp "$2" ~/settings; for command; do :; done; exec sh -c "$command"')
    ssh.chmod(0o755)
    pod.env["PATH"] = f"{pod.home}:{pod.env['PATH']}"
    mount(pod, {"ssh-privatekey": "KEY", "known_hosts": "HOSTS"})
    pod.shell("echo mine > version", git={"url": f"git@127.0.0.1:{remote.path}", "secretRef": {"name": "git"}})
    key = pod.paths.scratch / "kubefirm-ssh-key"
    assert remote.file("version") == "mine"
    assert f'Host 127.0.0.1\nIdentityFile "{key}"' in (pod.home / "settings").read_text()
    assert (key.read_text(), key.stat().st_mode & 0o777) == ("KEY\n", 0o600)


def test_every_issue_name_has_a_valid_branch_of_its_own():
    names = ["a", "a.b", "a.lock", "a-lock", "a.lock.lock", "a..b", "a...b", "0"]
    branches = {branch_of(name) for name in names}
    assert len(branches) == len(names)
    for branch in branches:
        subprocess.run(["git", "check-ref-format", f"refs/heads/{branch}"], check=True)
