"""What a volume, a real repository or an interrupted agent leaves in the working folder."""

import json
import os
import random
import subprocess

import pytest

from kubefirm_adapters import wire

BRANCH = "kubefirm/fix-page"
DIVERGE = "echo mine > version; git commit -qam mine; touch notes"


def on_volume_of(first, pod, issue):
    pod.paths = pod.paths._replace(workspace=first.paths.workspace)
    pod.env["POD_PATHS"] = json.dumps([str(path) for path in pod.paths])
    pod.brief = pod.brief | {"issue": {"name": issue, "title": issue}}
    return pod


def test_two_issues_on_one_volume_each_start_clean_and_other_files_stay(new_pod, remote):
    remote.review("put docs/page 1; put .gitignore build; git push -q $repo main")
    first = new_pod()
    volume = first.paths.workspace
    for folder in ("lost+found", "docs"):
        (volume / folder).mkdir()
    (volume / "docs/not [ours]").touch()
    assert first.shell("mkdir build; touch one docs/new build/out", git=remote.spec)["outcome"] == "completed"
    assert 'Git ignores it: "build/"' in first.log
    (volume / "added since").touch()
    second = on_volume_of(first, new_pod(), "second").shell("git status -s; ls . docs; touch two", git=remote.spec)
    assert second["summary"] == ".:\nadded since\ndocs\nlost+found\nversion\n\ndocs:\nnot [ours]\npage"
    tracked = remote.files("main")
    assert (remote.files() - tracked, remote.files("kubefirm/second") - tracked) == ({"one", "docs/new"}, {"two"})
    assert not list(volume.glob(".kubefirm-volume/unsaved-*"))


def test_two_runs_at_once_do_not_meet_and_a_killed_runs_files_are_set_aside(new_pod, remote):
    first = new_pod()
    script = "git clean -qfdx -e last-run.json; echo paid > one; echo $$; echo ready; exec sleep 60"
    with first.spawn({"type": "shell", "command": script}, git=remote.spec) as runner:
        *_, agent = iter(runner.stdout.readline, b"ready\n")
        try:
            second = on_volume_of(first, new_pod(), "second").shell("ls; touch two", git=remote.spec)
        finally:
            runner.kill()
            os.kill(int(agent), 9)
    assert (second["summary"], remote.files("kubefirm/second")) == ("version", {"two", "version"})
    third = on_volume_of(first, new_pod(), "third")
    assert third.shell("ls", git=remote.spec)["summary"] == "version"
    (kept,) = first.paths.workspace.glob(".kubefirm-volume/unsaved-*/one")
    assert (kept.read_text(), str(kept.parent) in third.log) == ("paid\n", True)


def test_a_file_or_clone_of_someone_else_is_never_overwritten(new_pod, remote):
    pod = new_pod()
    (theirs := pod.paths.workspace / "version").write_text("theirs")
    result = pod.shell("true", git=remote.spec)
    assert (result["reason"], str(theirs) in result["message"], theirs.read_text()) == ("CloneFailed", True, "theirs")
    pod = new_pod()
    (pod.paths.workspace / ".git").mkdir()
    assert pod.shell("cat version", git=remote.spec)["summary"] == "main"
    assert not list((pod.paths.workspace / ".git").iterdir())


def test_a_mount_inside_the_last_runs_folder_is_not_deleted_with_it(new_pod, remote):
    first = new_pod()
    first.shell("mkdir -p src/mounted; touch src/old", git=remote.spec)
    (mounted := first.paths.workspace / "src/mounted/data").touch()
    second = on_volume_of(first, new_pod(), "second")
    second.env[wire.SOURCES_VARIABLE] = json.dumps({"mounts": [str(mounted.parent)]})
    assert second.shell("find src -type f", git=remote.spec)["summary"] == "src/mounted/data"


def test_submodules_get_their_content_and_only_the_same_host_gets_the_credential(pod, remote, private_repo, serve):
    elsewhere = serve()
    elsewhere.replies["*"] = [(401, b"", {"WWW-Authenticate": "Basic"})]
    remote.review(f"""git clone -q --bare . ../lib.git
        for each in far={elsewhere.url}/lib.git lib=../lib.git; do
            git config -f .gitmodules submodule.${{each%=*}}.path ${{each%=*}}
            git config -f .gitmodules submodule.${{each%=*}}.url ${{each#*=}}
            git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),${{each%=*}}
        done; git add .gitmodules; git commit -qm submodules; git push -q $repo main""")
    (pod.paths.git_secret / "username").write_text("bot")
    (pod.paths.git_secret / "token").write_text("s3 $'ame")
    script = """cat lib/version; cd lib; echo patched > version; git -c user.name=A -c user.email=a@b commit -qam x
        touch new; cd ..; touch notes; git add .; git commit -qm all"""
    result = pod.shell(script, git=private_repo)
    assert (result["outcome"], result["summary"].split()[0]) == ("completed", "main")
    assert 'the submodule "far" could not be fetched' in result["summary"]
    assert {request.headers["Authorization"] for request in elsewhere.requests} == {None}
    assert remote.git("diff", "--name-only", "main", BRANCH) == "notes"
    (saved,) = remote.saved_branches()
    assert (remote.git("show", f"{saved}:lib/version"), "lib/new" in remote.files(saved)) == ("patched", True)
    assert saved in result["summary"]


@pytest.mark.parametrize(
    "script",
    [
        "git merge origin/release",
        "git rebase origin/release",
        "git merge origin/release; git add .",
        "git merge origin/release; git add .; git commit -qm resolved",
    ],
)
def test_an_unresolved_merge_is_kept_but_never_on_the_issues_branch(pod, remote, script):
    result = pod.shell(f"{DIVERGE}; {script}; true", git=remote.spec)
    (saved,) = remote.saved_branches()
    assert (result["reason"], saved in result["message"], "notes" in remote.files(saved)) == (
        "MergeConflict",
        True,
        True,
    )
    if "commit" in script:
        assert not remote.git("branch", "--list", BRANCH)
    else:
        assert remote.file("version") == "mine"
        assert len(remote.git("rev-parse", f"{saved}^@").split()) == 1


def test_commits_that_a_rebase_has_not_reached_are_kept(pod, remote):
    script = f"git checkout -q --detach; {DIVERGE}; git add .; git commit -qm later; git rebase origin/release; true"
    assert pod.shell(script, git=remote.spec)["reason"] == "MergeConflict"
    assert any("notes" in remote.files(branch) for branch in remote.saved_branches())


def test_odd_names_nested_repositories_hooks_and_settings_do_not_keep_work_from_the_remote(pod, remote):
    remote.review("put folder/file 1; put file 1; git push -q $repo main")
    script = rf"""set -e
        touch -- -rf ':(top)*' "$(printf 'a\nb')" "$(printf '\377')" 'space '
        git update-index --assume-unchanged version; echo hidden > version
        rm -r folder file; ln -s /nowhere folder; mkdir file .GIT; touch file/inner .GIT/x
        git init -q app; touch app/main; git clone -q {remote.path} dependency
        git init -q added; cd added; touch a; git add a; git -c user.name=A -c user.email=a@b commit -qm a; cd ..
        git add added 2>/dev/null; git commit -qm added
        git config filter.shout.clean 'tr a-z A-Z'; echo 'loud filter=shout' > .gitattributes; echo x > loud
        for hook in pre-commit pre-push reference-transaction; do
            echo 'exit 1' > .git/hooks/$hook; chmod +x .git/hooks/$hook
        done
        git init -q --bare ~/other; git remote set-url origin ~/other; git config commit.gpgsign true
        git config --global url.$HOME/other.pushInsteadOf {remote.spec["url"]}
        touch .git/index.lock .git/refs/heads/{BRANCH}.lock"""
    result = pod.shell(script, git=remote.spec)
    assert result["outcome"] == "completed", pod.log
    odd = {"-rf", ":(top)*", "a\nb", os.fsdecode(b"\xff"), "space "}
    assert remote.files() == odd | {"version", "folder", "file/inner", "app/main", "added/a", ".gitattributes", "loud"}
    assert (remote.file("version"), remote.file("loud")) == ("hidden", "X")
    assert 'is a clone of a repository: "dependency"' in result["summary"]
    assert 'has a name that Git refuses: ".GIT/x"' in result["summary"]


@pytest.mark.parametrize("damage", ["rm -rf .git; git init -q", "echo [ > .git/config; echo x > .git/index"])
def test_files_outlive_a_damaged_git_folder(pod, remote, damage):
    assert pod.shell(f"{DIVERGE}; {damage}", git=remote.spec)["outcome"] == "completed"
    assert (remote.files(), remote.file("version")) == ({"notes", "version"}, "mine")
    assert remote.git("merge-base", "main", BRANCH) == remote.git("rev-parse", "main")


# In each step, NAME is a new file's name and its content.
WRITE = "echo NAME > NAME"
COMMIT = "git add .; git commit -qm NAME"
AGENT_STEPS = [
    WRITE,
    "mkdir -p deep/er; echo NAME > 'deep/er/NAME ü'",
    "echo NAME $KUBEFIRM_TOKEN > NAME",
    "echo NAME >> version",
    f"echo NAME >> version; {COMMIT}",
    f"{WRITE}; {COMMIT}",
    f"{WRITE}; {COMMIT} --amend",
    f"{WRITE}; {COMMIT}; git push -q origin {BRANCH}",
    f"{WRITE}; git stash -qu",
    f"git checkout -qb NAME; {WRITE}; {COMMIT}",
    f"git checkout -q --detach; {WRITE}; {COMMIT}",
    f"git checkout -q {BRANCH}",
    "git merge origin/release",
    f"git pull -q --rebase origin {BRANCH}",
    "git init -q NAME.d; echo NAME > NAME.d/NAME",
    "git remote set-url origin ~/nowhere",
    "touch .git/index.lock",
]
FOLLOW = f"git fetch -q $repo {BRANCH} && git reset -q --hard FETCH_HEAD || true"
PUSH = f"git push -q $repo HEAD:refs/heads/{BRANCH}"
REVIEWER_STEPS = [
    f"{FOLLOW}; put review/NAME NAME; {PUSH}",
    f"{FOLLOW}; echo theirs >> version; put review/NAME NAME; {PUSH}",
    f"{FOLLOW}; git commit -q --amend -m reworded; put review/NAME NAME; {PUSH} --force",
]


@pytest.mark.parametrize("seed", range(int(os.environ.get("WORKSPACE_SEEDS", 8))))
def test_whatever_happens_no_file_is_lost_without_a_word(pod, remote, seed):
    chance, script, written, reviewed = random.Random(seed), [], [], []
    for name in (f"file-{number}-x" for number in range(chance.randint(3, 12))):
        if chance.random() < 0.25:
            script.append(remote.as_reviewer(chance.choice(REVIEWER_STEPS).replace("NAME", name)))
            reviewed.append(name)
        else:
            script.append((step := chance.choice(AGENT_STEPS)).replace("NAME", name))
            written += [name] if "NAME" in step else []
    ending = ["true", "false", "timeout", "SIGTERM"][seed % 4]
    # The runner's timer sends SIGALRM, so the script can make its time run out at a known point.
    signal = {"timeout": "ALRM", "SIGTERM": "TERM"}.get(ending)
    script.append(f"kill -{signal} $PPID; sleep 60" if signal else ending)
    command = "exec >/dev/null 2>&1\n" + "\n".join(script)
    with pod.spawn({"type": "shell", "command": command}, git=remote.spec) as runner:
        log = runner.communicate(timeout=60)[0].decode()

    tips = remote.git("branch", "--list", "--format=%(refname)", "kubefirm*").split()
    tips += [f"{tip}^3" for tip in tips if len(remote.git("rev-parse", f"{tip}^@").split()) == 3]  # of a stash
    search = subprocess.run(["git", "grep", "-h", "file-", "main", *tips], cwd=remote.path, capture_output=True)
    words = "".join(line for line in log.splitlines() if line.startswith("kubefirm: left out"))
    story = f"{command}\n\n{log}"
    assert [name for name in written if name not in search.stdout.decode() + words] == [], story
    assert all(f"review/{name}" in remote.files() for name in reviewed), story
    assert pod.token.encode() not in remote.everything(), story
    assert f"refs/heads/{BRANCH}" not in tips or "<<<<<<<" not in remote.file("version"), story
    assert "Traceback" not in log, story
