"""What the runner keeps out of the repository."""

import json
import random
import string

from kubefirm_adapters import wire

RANDOM = "".join(random.Random(0).choices(string.ascii_letters, k=64))


def give_secrets(pod, variables, files=()):
    folder = pod.home / "secret"
    folder.mkdir()
    for name, value in dict(files).items():
        (folder / name).write_text(value)
    sources = {"secretVariables": list(variables), "secretPaths": [str(folder), str(pod.home / "optional")]}
    pod.env |= {**variables, wire.SOURCES_VARIABLE: json.dumps(sources)}


def test_secrets_credentials_core_dumps_and_huge_files_are_left_out_and_named(pod, remote):
    give_secrets(pod, {"DB_PASSWORD": "hunter-2-b"}, {"app.yaml": "host: db\npassword: in-a-file-7\n"})
    (pod.paths.git_secret / "token").write_text("git-token-77\n")
    bad = {
        ".env": "echo DB=$DB_PASSWORD",
        "encoded.yaml": "printf $DB_PASSWORD | base64",
        "copied": "echo in-a-file-7",
        "remote": "echo git-token-77",
        "run": "echo $KUBEFIRM_TOKEN",
        "deploy.pem": f"echo -----BEGIN RSA PRIVATE KEY-----; echo {RANDOM}",
        "script": f"echo ghp_{RANDOM}",
        ".env.local": "echo API_KEY=found-elsewhere",
        "core": "head -c 3000000 /dev/zero",
        "crash": r"printf '\177ELF\2\1\1\0\0\0\0\0\0\0\0\0\4\0'",
        "huge": "truncate -s 51M huge",
        "version": "echo $DB_PASSWORD",
    }
    script = "".join(f"({command}) > {name}; " for name, command in bad.items())
    result = pod.shell(f"{script} touch notes named-$DB_PASSWORD", git=remote.spec)
    assert (result["outcome"], remote.files(), remote.file("version")) == ("completed", {"notes", "version"}, "main")
    for name in [*bad, "named-***"]:
        assert f'"{name}"' in result["summary"]
        assert f'"{name}"' in pod.log
    assert b"hunter" not in remote.everything() + pod.log.encode()


def test_the_agents_own_commits_and_pushes_are_looked_at_too(pod, remote):
    give_secrets(pod, {"TOKEN": "hunter-2-b"})
    script = """set -e
        echo $TOKEN > gone; touch a; git add .; git commit -qm first
        git rm -q gone; echo $TOKEN > fixed; git add .; git commit -qm "second $TOKEN"
        echo safe > fixed; git commit -qam third
        git push -q 2>&1 || echo refused
        echo $TOKEN > stashed; touch wanted; git stash -qu"""
    result = pod.shell(script, git=remote.spec)
    assert 'not pushed: "gone" holds the value of a Secret (TOKEN)' in result["summary"]
    assert "\nrefused\n" in result["summary"]
    assert b"hunter" not in remote.everything()
    assert remote.git("log", "--format=%s", f"main..{remote.branch}").split("\n") == ["third", "second ***", "first"]
    assert (remote.files(), remote.file("fixed")) == ({"a", "fixed", "version"}, "safe")
    assert remote.files(f"{remote.saved_branches()[0]}^3") == {"wanted"}


def test_what_is_innocent_or_was_tracked_before_raises_no_alarm(pod, remote):
    innocent = {"PASSWORD": "postgres", "KEY": "abc", "ZONE": "us-east-1", "DB_HOST": "db.acme.svc.cluster.local"}
    give_secrets(pod, innocent | {"TEST_TOKEN": "known-to-all"})
    remote.review(f"put .env TOKEN=known-to-all; put tests/id_rsa ghp_{RANDOM}; git push -q $repo main")
    script = f"""echo MORE=1 >> .env; git mv tests/id_rsa id_rsa; mkdir core; touch core/core
        echo {" ".join(innocent.values())} known-to-all AKIAIOSFODNN7EXAMPLE ghp_{"x" * 36} > notes
        echo API_KEY=your-key-here > .env.example; echo PORT=3000 > .env.test
        printf '<<<<<<< ours\\na\\n=======\\nb\\n>>>>>>> theirs\\n' > conflicts.md"""
    assert pod.shell(script, git=remote.spec) == {"outcome": "completed", "summary": ""}
    added = {"id_rsa", "core/core", "notes", ".env.example", ".env.test", "conflicts.md"}
    assert (remote.files(), "MORE" in remote.file(".env")) == ({"version", ".env", *added}, True)


def test_a_run_that_left_only_a_secret_makes_no_branch(pod, remote):
    assert '"run"' in pod.shell("echo $KUBEFIRM_TOKEN > run", git=remote.spec)["summary"]
    assert not remote.git("branch", "--list", "kubefirm*")
