import json
import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

import jsonschema
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from kubefirm.cli.main import main
from kubefirm.cli.paperclip.manifests import to_yaml
from kubefirm.cli.paperclip.package import NameAllocator
from tests.cli.packages import HARBOUR, large_package, manager_of, write

CRDS = [yaml.safe_load(path.read_text()) for path in (Path(__file__).parents[2] / "crds").glob("*.yaml")]
SCHEMAS = {
    crd["spec"]["names"]["kind"]: jsonschema.Draft4Validator(crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"])
    for crd in CRDS
}
EDITOR = "agents/editor/AGENTS.md"


class ImportResult(NamedTuple):
    code: int
    out: str
    err: str

    def of(self, kind):
        assert self.code == 0, self.err
        found = [item for item in yaml.load_all(self.out, yaml.CSafeLoader) if item["kind"] == kind]
        for item in found if kind in SCHEMAS else ():
            SCHEMAS[kind].validate(item)
        return {item["metadata"]["name"]: item.get("spec") or item["data"] for item in found}


@pytest.fixture
def imported(tmp_path_factory, capsys):
    def run(files, *flags):
        folder = files if isinstance(files, Path) else write(tmp_path_factory.mktemp("package"), files)
        return ImportResult(main(["import", str(folder), *flags]), *capsys.readouterr())

    return run


def test_the_company_keeps_its_goals_and_may_spend_nothing(imported):
    result = imported(HARBOUR)
    company = result.of("Company")["harbour-almanac"]
    assert company["monthlyBudgetUSD"] == 0
    assert "Goals:\n- Publish every Friday\n- Be right: to the minute\n\nWe print" in company["strategy"]
    assert company["strategy"].endswith("---\n\nAsk the harbour master when in doubt.\n")
    assert [provider["api"] for provider in company["providers"]] == ["anthropic", "openai"]
    assert "kubefirm.io/license: MIT" in result.out


def test_agents_keep_their_managers_prompts_adapters_and_limits(imported):
    result = imported(HARBOUR, "--image=example.com/claude:1")
    agents = result.of("Agent")
    lines = {name: spec.get("reportsTo") for name, spec in agents.items()}
    assert lines == {"publisher": None, "editor": "publisher", "proofreader": "editor", "surveyor": "editor"}
    assert agents["publisher"] == {
        "displayName": "Publisher",
        "role": "Publisher & Owner",
        "adapter": {"type": "claude_code", "model": "claude-opus-5-6", "maxTurns": 40},
        "monthlyBudgetUSD": 12.5,
        "timeout": "600s",
        "pod": {"image": "example.com/claude:1"},
        "systemPrompt": "You decide what is printed.  \nKeep it short:\n\n\t- one page a port\n",
    }
    assert agents["surveyor"]["adapter"] == {"type": "openai", "model": "gpt-6.1-terra"}
    assert "You doubt round numbers." in agents["editor"]["systemPrompt"]
    assert result.out.count("systemPrompt: |\n") == 4


def test_a_short_skill_is_in_the_prompt_and_one_with_files_is_mounted_where_files_can_be_read(imported):
    result = imported(HARBOUR)
    editor, surveyor = result.of("Agent")["editor"], result.of("Agent")["surveyor"]
    assert "24-hour clock.\n\nSource: example/styles/SKILL.md, commit 1234567, MIT" in editor["systemPrompt"]
    assert "read /skills/harmonics/SKILL.md" in editor["systemPrompt"]
    (volume,) = editor["pod"]["volumes"]
    data = result.of("ConfigMap")[volume["configMap"]["name"]]
    assert {item["path"]: data[item["key"]] for item in volume["configMap"]["items"]} == {
        "SKILL.md": "Predict a tide\n\nSum the constituents.\n",
        "references/m2.md": "M2 has a period of 12.42 hours.\n",
    }
    assert "Sum the constituents." in surveyor["systemPrompt"]


def test_an_example_inside_a_skill_is_not_an_agent(imported):
    files = {"skills/harmonics/AGENTS.md": "An example.", "agents/editor/SKILL.md": "---\nname: edit\n---\nEdit."}
    assert imported(HARBOUR | files).of("Agent").keys() == imported(HARBOUR).of("Agent").keys()


def test_tasks_become_issues_and_routines(imported):
    result = imported(HARBOUR)
    ((name, issue),) = result.of("Issue").items()
    assert (name, issue["title"], issue["assignee"], issue["priority"]) == ("check-porto", "Check Porto", "editor", 1)
    assert re.fullmatch("Compare March.*Spring Issue.*publisher.*equinox.\n", issue["description"], re.DOTALL)
    proofreader = result.of("Agent")["proofreader"]
    assert (proofreader["schedule"], proofreader["routine"]["title"]) == ("0 9 * * 5", "Friday Proof")
    assert result.of("Company")["harbour-almanac"]["timezone"] == "Europe/Lisbon"


def test_what_is_not_imported_is_listed_with_its_file(imported):
    extra = {"assets/logo.svg": "<svg/>", "agents/lost/AGENTS.md": "---\nreportsTo: board\nskills: [magic]\n---\nHi"}
    notices = imported(HARBOUR | extra).err
    for what, where in {
        "agents.permissions": ".paperclip.yaml",
        "agents.adapter.config.cwd": ".paperclip.yaml",
        "codex_local": "agents/surveyor/AGENTS.md",
        "webhook trigger": "tasks/friday-proof/TASK.md",
        "another repository": "skills/house-style/SKILL.md",
        "reportsTo names board": "agents/lost/AGENTS.md",
        "skill magic": "agents/lost/AGENTS.md",
        "no place": "assets/logo.svg\n",
    }.items():
        assert re.search(f"{what}.*\n +{where}", notices), what


def routine(recurrence):
    schedule = f"{{timezone: Europe/Lisbon, startsAt: 2026-07-15T07:30:00Z, recurrence: {{{recurrence}}}}}"
    return {"tasks/sweep/TASK.md": f"---\nassignee: editor\nschedule: {schedule}\n---\nSweep.\n"}


@pytest.mark.parametrize(
    ("recurrence", "cron"),
    [
        ("frequency: hourly, interval: 6", "30 2,8,14,20 * * *"),
        ("frequency: daily, time: {hour: 09, minute: 0}", "0 9 * * *"),
        ("frequency: weekly", "30 8 * * wed"),
        ("frequency: Weekly, weekdays: [Monday, friday]", "30 8 * * mon,fri"),
        ("frequency: monthly, interval: 3, monthDays: [1]", "30 8 1 1,4,7,10 *"),
        ("frequency: yearly", "30 8 15 7 *"),
        ("frequency: weekly, interval: 2", None),
        ("frequency: monthly, ordinalWeekdays: [{weekday: monday, ordinal: 1}]", None),
        ("frequency: monthly, monthDays: [-1]", None),
    ],
)
def test_a_recurrence_becomes_cron_or_else_a_suspended_issue(imported, recurrence, cron):
    result = imported(HARBOUR | routine(recurrence))
    assert result.of("Agent")["editor"].get("schedule") == cron
    assert result.of("Issue").get("sweep", {}).get("suspend") == (None if cron else True)


def test_a_second_routine_goes_to_a_copy_of_the_agent(imported):
    second = {name: text.replace("editor", "proofreader") for name, text in routine("frequency: daily").items()}
    agents = imported(HARBOUR | second).of("Agent")
    copy = agents["proofreader-sweep"]
    assert (copy["reportsTo"], copy["schedule"], copy["routine"]["title"]) == ("proofreader", "30 8 * * *", "sweep")
    assert copy["systemPrompt"] == agents["proofreader"]["systemPrompt"]


def test_no_secret_value_is_copied(imported):
    more = """  proofreader:
    adapter: {type: http, config: {url: "https://me:hunter2@example.com/run?k=hunter2", headers: {X-Key: hunter2}}}
    inputs: {env: {DB_PASSWORD: {default: hunter2}, DB: {default: "postgres://me:hunter2@db"}}}
  lost:
    adapter: {type: process, config: {command: run, args: [--token, hunter2], env: {PLAIN: hunter2}}}
routines:"""
    files = {
        ".paperclip.yaml": HARBOUR[".paperclip.yaml"].replace("routines:", more),
        "agents/lost/AGENTS.md": "Hello.",
        "skills/harmonics/.env": "KEY=hunter2",
        "skills/harmonics/server.key": "hunter2",
    }
    result = imported(HARBOUR | files)
    assert "hunter2" not in result.out + result.err
    assert result.of("Agent")["proofreader"]["adapter"]["url"] == "https://example.com/run"
    assert result.of("Agent")["editor"]["pod"]["env"] == [
        {"name": "GH_TOKEN", "valueFrom": {"secretKeyRef": {"name": "agent-env", "key": "GH_TOKEN", "optional": True}}},
        {"name": "UNITS", "value": "17:00"},
    ]


def test_nothing_outside_the_package_is_read(imported, tmp_path):
    outside = write(tmp_path / "outside", {"AGENTS.md": "private", "SKILL.md": "private"})
    docs = f"docs: [../../../outside/AGENTS.md, {outside}/AGENTS.md]"
    escaping = f"---\n{docs}\nskills: [../../../outside/SKILL.md]\n---\nHi"
    package = write(tmp_path / "package", HARBOUR | {"agents/nosy/AGENTS.md": escaping, ".env": "private"})
    (package / "agents/linked").symlink_to(outside)
    (package / "agents/editor/TOOLS.md").symlink_to(outside / "AGENTS.md")
    (package / "agents/editor/ENV.md").symlink_to(package / ".env")
    os.mkfifo(package / "agents/editor/PIPE.md")
    result = imported(package)
    assert "nosy" in result.of("Agent")
    assert "private" not in result.out
    assert re.search("outside the package.*\n.*agents/linked, agents/editor/TOOLS.md", result.err)


def windows(name, text):
    text = re.sub(r"\.\./\S+", lambda path: path[0].upper().replace("/", "\\"), text)
    text = text.replace("reportsTo: publisher", "ReportsTo: Publisher")
    name = name if "references" in name else name.title()
    return name, "\ufeff" + text.replace("\n", "\r\n")


@pytest.mark.parametrize("separator", ["/", "\\"])
def test_a_package_saved_on_windows_gives_the_same_manifests(imported, separator):
    saved = {name.replace("/", separator): text for name, text in map(windows, HARBOUR, HARBOUR.values())}
    assert imported(saved).out == imported(HARBOUR).out != ""


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))
BROKEN = {
    "bad YAML": (EDITOR, "---\nname: Editor\ntitle: a: b\n---\n", "line 3: mapping values are not allowed"),
    "unclosed": (EDITOR, "---\nname: Editor\nYou edit.", "no closing ---"),
    "empty": (EDITOR, "", "is empty"),
    "a list": (EDITOR, "---\n- name\n---\n", "must hold YAML fields"),
    "wrong type": (EDITOR, "---\nreportsTo: [a, b]\n---\n", "reportsTo: Input should be a valid string"),
    "twice": (EDITOR, "---\nname: a\nname: b\n---\n", "line 3: name is given twice"),
    "no-break space": (EDITOR, "---\nname: a\ntitle:\xa0b\n---\n", "no-break space"),
    "Windows-1252": (EDITOR, "---\nname: José\n---\n".encode("cp1252"), "line 2 is not UTF-8"),
    "UTF-16": (EDITOR, "---\nname: Editor\n---\n".encode("utf-16"), "line 1 is not UTF-8"),
    "cycle": (EDITOR, "---\nreportsTo: surveyor\n---\n", "cycle: editor → surveyor → editor"),
    "long title": (EDITOR, f"---\ntitle: {'x' * 501}\n---\n", "at most 500 characters"),
    "long prompt": (EDITOR, "x" * 100_000, "100,000 fit"),
    "large file": (EDITOR, "x" * 2**21, "larger than 1 MiB"),
    "aliases": (".paperclip.yaml", BOMB, "with its aliases written out"),
    "alias of itself": (".paperclip.yaml", "a: &a [*a]", "nests deeper"),
    "depth": (".paperclip.yaml", "a: " + "[" * 600, "nests deeper"),
    "zone": (".paperclip.yaml", HARBOUR[".paperclip.yaml"].replace("Lisbon", "Porto"), "not an IANA time zone"),
    "later format": ("COMPANY.md", "---\nname: A\nschema: agentcompanies/v2\n---\n", "only agentcompanies/v1"),
    "no name": ("COMPANY.md", "# Harbour\n", "has no name"),
}


@pytest.mark.parametrize(("file", "content", "cause"), BROKEN.values(), ids=BROKEN)
def test_a_broken_package_gets_its_file_and_the_cause_and_no_manifests(imported, file, content, cause):
    code, out, err = imported(HARBOUR | {file: content})
    assert (code, out) == (1, "")
    assert err.startswith(f"error: {file}")
    assert cause in err


def test_a_folder_that_is_not_a_package_is_an_error(imported, tmp_path):
    assert "COMPANY.md: is missing" in imported(tmp_path).err
    assert "is not a folder" in imported(tmp_path / "absent").err


def test_167_agents_keep_their_managers_who_come_first(imported):
    agents = imported(large_package(167)).of("Agent")
    assert {name: spec.get("reportsTo") for name, spec in agents.items()} == {
        f"agent-{n}": manager_of(n) for n in range(167)
    }
    order = list(agents)
    assert all(order.index(manager_of(n)) < order.index(f"agent-{n}") for n in range(1, 167))


def test_references_follow_a_renamed_agent(imported):
    bosses = ["QA Lead", "qa-lead", "qa_lead", "編集長", "x" * 80]
    files = {"COMPANY.md": HARBOUR["COMPANY.md"]}
    for n, boss in enumerate(bosses):
        files[f"agents/{boss}/AGENTS.md"] = f"---\ntitle: Boss {n}\n---\n"
        files[f"agents/report-{n}/AGENTS.md"] = f"---\nreportsTo: {boss}\n---\n"
    agents = imported(files).of("Agent")
    assert [agents[agents[f"report-{n}"]["reportsTo"]]["role"] for n in range(5)] == [f"Boss {n}" for n in range(5)]
    assert agents["report-1"]["reportsTo"] == "qa-lead"


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text(max_size=80) | st.sampled_from(["a-b", "A b", "a_b", "é", "e"]), max_size=12))
def test_any_slugs_get_valid_and_distinct_names(slugs):
    names = NameAllocator("agent", slugs)
    given_out = [names.allocate(slug, identity=f"agents/{n}") for n, slug in enumerate(slugs)]
    assert len(set(given_out)) == len(slugs)
    assert all(re.fullmatch("[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", name) for name in given_out)


TRICKY_SCALARS = ["17:00", "1e3", "0o17", "y", "No", "~", "1_000", "a: b", "a #b"]
TRICKY_TEXTS = [*TRICKY_SCALARS, "a\n---\nb", "a\tb \n\tc\n", "a\u2028b", "é👩‍💻\n"]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text() | st.text(" \t\n-#:a\x85"))
def test_any_text_survives_being_written(text):
    assert yaml.safe_load(to_yaml([{"text": text}])) == {"text": text}


def test_kubectl_reads_tricky_text_unchanged():
    data = {f"k{n}": text for n, text in enumerate(TRICKY_TEXTS)}
    written = to_yaml([{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": data}])
    command = ["kubectl", "label", "--local", "--filename=-", "--output=json", "a=b"]
    assert json.loads(subprocess.check_output(command, input=written.encode()))["data"] == data
