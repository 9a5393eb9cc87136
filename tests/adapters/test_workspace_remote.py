"""What can be wrong with the remote before a run, and what can change there during one."""

import json

import pytest

from kubefirm_adapters import prompt

BRANCH = "kubefirm/fix-page"
PUSH = f"git push -q $repo HEAD:refs/heads/{BRANCH}"


@pytest.mark.parametrize("blocker", ["kubefirm", f"{BRANCH}/old"])
def test_a_branch_in_the_way_fails_the_run_before_the_agent_starts(pod, remote, blocker):
    remote.git("branch", blocker)
    result = pod.shell("touch ~/paid", git=remote.spec)
    assert (result["reason"], result["permanent"]) == ("PushFailed", True)
    assert f"rename or delete {blocker}" in result["message"]
    assert not (pod.home / "paid").exists()


def test_a_read_only_credential_fails_at_once_but_a_public_repository_can_be_read(new_pod, remote, serve):
    def read_only(request):
        request.headers["Authorization"] = "Basic Ym90OnMzICQnYW1l"
        return (403, b"") if "receive-pack" in request.path else remote.over_http(request)

    server, pod = serve(), new_pod()
    server.replies["*"] = [read_only]
    public = {"url": f"{server.url}/repo.git"}
    (pod.paths.git_secret / "token").write_text("read-only-token")
    result = pod.shell("touch ~/paid", git=public | {"secretRef": {"name": "git"}})
    assert (result["reason"], result["permanent"], (pod.home / "paid").exists()) == ("PushFailed", True, False)
    assert "secretRef does not allow a push" in result["message"]

    (reader := new_pod()).paths.git_secret.joinpath("token").write_text("read-only-token")
    result = reader.shell("touch notes", git=public | {"secretRef": {"name": "git"}, "readOnly": True})
    assert (result["outcome"], result["summary"]) == ("completed", 'kubefirm: not saved: "notes"')

    assert new_pod().shell("cat version", git=public) == {"outcome": "completed", "summary": "main"}
    result = new_pod().shell("touch notes", git=public)
    assert (result["reason"], result["permanent"], result["summary"]) == (
        "PushFailed",
        True,
        'kubefirm: not saved: "notes"',
    )


def test_a_file_that_the_server_refuses_costs_only_that_file(pod, remote):
    remote.refuse("""read old new ref; git ls-tree -rl $new | awk '$4 > 2000000 {print "too large: " $5; exit 1}'""")
    result = pod.shell("touch notes; head -c 3000000 /dev/zero > data; git add .; git commit -qm all", git=remote.spec)
    assert result["outcome"] == "completed"
    assert 'larger than 1 MiB: "data"' in result["summary"]
    assert remote.files() == {"notes", "version"}


@pytest.mark.parametrize("cause", ["protected", "blocked"])
def test_work_for_a_branch_that_is_refused_is_kept_and_not_paid_for_again(pod, remote, cause):
    if cause == "protected":
        remote.refuse(f"read old new ref; [ $ref != refs/heads/{BRANCH} ]")
    block = f"git -C {remote.path} branch kubefirm" if cause == "blocked" else ""
    result = pod.shell(f"touch notes; {block}", git=remote.spec)
    (saved,) = remote.saved_branches()
    assert (result["reason"], result["permanent"], saved in result["message"]) == ("PushFailed", True, True)
    assert "notes" in remote.files(saved)


def test_a_push_outlasts_a_server_error_and_a_second_push_by_the_reviewer(pod, remote, private_repo, serve):
    def unsteady(request):
        if request.method == "POST" and "receive-pack" in request.path and (pod.home / "done").exists() and events:
            return events.pop(0)() or remote.over_http(request)
        return remote.over_http(request)

    server, events = serve(), [lambda: (503, b""), lambda: remote.review(f"put theirs 1; {PUSH}")]
    server.replies["*"] = [unsteady]
    (pod.paths.git_secret / "username").write_text("bot")
    (pod.paths.git_secret / "token").write_text("s3 $'ame")
    result = pod.shell("touch mine ~/done", git=private_repo | {"url": f"{server.url}/repo.git"})
    assert (result["outcome"], events, remote.files()) == ("completed", [], {"mine", "theirs", "version"})


@pytest.mark.parametrize(
    ("review", "files"),
    [
        (f"put theirs 1; {PUSH}", {"earlier", "theirs"}),
        (f"git reset -q --hard HEAD~; put theirs 1; {PUSH} --force", {"theirs"}),
        (f"git reset -q --hard HEAD~; {PUSH} --force", set()),
        (f"git push -q $repo :{BRANCH}", {"earlier"}),
    ],
    ids=["push", "force-push", "rewind", "delete"],
)
def test_a_reviewers_change_and_the_agents_are_both_kept(pod, remote, review, files):
    remote.review(f"put earlier 1; {PUSH}")
    result = pod.shell(f"touch mine; {remote.as_reviewer(review)}", git=remote.spec)
    assert (result["outcome"], remote.files()) == ("completed", {"mine", "version", *files})
    remote.review(f"git -C $repo merge-base --is-ancestor $(git rev-parse HEAD) {BRANCH}")


@pytest.mark.parametrize("version", ["2.39.5", "2.34.1"])
def test_changes_to_one_file_are_merged_if_git_can_and_kept_apart_if_not(pod, remote, version):
    git = pod.home / "git"
    path = pod.env["PATH"]
    git.write_text(f'#!/bin/sh\ncase "$*" in *=0\\ version) echo git version {version};; *) PATH={path} git "$@"; esac')
    git.chmod(0o755)
    pod.env["PATH"] = f"{pod.home}:{path}"
    remote.review(f'put list "$(seq 9)"; {PUSH}')
    pod.shell("sed -i s/1/one/ list; " + remote.as_reviewer(f'put list "$(seq 8)"; {PUSH}'), git=remote.spec)
    tips = [remote.git("show", f"{branch}:list").split() for branch in (BRANCH, *remote.saved_branches())]
    assert [(lines[0], lines[-1]) for lines in tips] == (
        [("one", "8")] if version == "2.39.5" else [("1", "8"), ("one", "9")]
    )


def test_a_conflict_keeps_both_sides_and_the_next_run_is_told(new_pod, remote):
    review = remote.as_reviewer(f"put version theirs; {PUSH}")
    result = new_pod().shell(f"echo mine > version; {review}; echo done", git=remote.spec)
    (saved,) = remote.saved_branches()
    assert (result["reason"], result["permanent"], result["summary"]) == ("MergeConflict", False, "done")
    assert saved in result["message"]
    assert (remote.file("version"), remote.git("show", f"{saved}:version")) == ("theirs", "mine")

    resolve = f"cat; git merge origin/{saved} >&2; echo both > version; git add version"
    assert f"origin/{saved}" in prompt.user(json.loads(new_pod().shell(resolve, git=remote.spec)["summary"]))
    assert (remote.file("version"), remote.git("branch", "--no-merged", BRANCH, saved)) == ("both", "")


@pytest.mark.parametrize(
    ("merge", "seen"),
    [
        ("git merge -q --squash old; git commit -qm squashed; put version today", "today"),
        ("git merge -q --no-ff -m merged old; put version today", "today"),
        ("put other 1", "old"),
    ],
    ids=["squashed", "merged", "open"],
)
def test_new_work_under_an_old_name_starts_from_main_if_the_old_work_is_there(pod, remote, merge, seen):
    remote.review(f"git checkout -qb old; put a 1; put version old; {PUSH}; git checkout -q main; {merge}")
    remote.review("git push -q $repo main")
    old = remote.git("rev-parse", BRANCH)
    assert pod.shell("cat version; touch new", git=remote.spec) == {"outcome": "completed", "summary": seen}
    assert remote.git("merge-base", old, BRANCH) == old
    assert remote.git("diff", "--name-only", f"main...{BRANCH}").split() == (
        ["new"] if seen == "today" else ["a", "new", "version"]
    )
