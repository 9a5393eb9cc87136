"""Untrusted text is escaped, and amounts and tables are formatted correctly."""

import csv
import io
import json
import random
import unicodedata

import pytest
import yaml

from kubefirm.cli.terminal import output
from kubefirm.cli.verbs.approvals import show_approval
from kubefirm.client import formatting
from kubefirm.client.formatting import org_tree

BIDI = "\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
CONTROLS = ["\x1b[2J", "\x1b]8;;x\x07", "\x9b", "\r", "\n", "\t", "\b", "\x7f", "\u2028", *BIDI]
PIECES = [*CONTROLS, "[b]", "é", "語", "=", " "]


def texts():
    rng = random.Random(1)
    return ["".join(rng.choices(PIECES, k=rng.randint(1, 8))) for _ in range(200)]


def control_characters(text):
    return [c for c in text if c in BIDI or (unicodedata.category(c) in ("Cc", "Zl") and c not in "\n\t")]


def approval(payload):
    fields = {"kind": "Issue", "name": "deploy", "action": "tool_call", "status": "pending", "request": "r"}
    blank = dict.fromkeys(("decidedBy", "expiresAt", "note", "outcome"))
    return fields | blank | {"requestedBy": "ops", "createdAt": "2030-01-01T00:00:00Z", "payload": payload}


@pytest.mark.parametrize(
    "show",
    [
        output.echo,
        output.notice,
        output.indented,
        lambda text: output.table(["A", "B"], [[text, formatting.Styled(text, "red")]]),
        lambda text: output.csv_table(["A"], [[text]]),
        lambda text: output.structured({text: text}, "json"),
        lambda text: output.structured({text: text}, "yaml"),
        lambda text: show_approval(approval({"arguments": {text: text}})),
        lambda text: show_approval(approval({"changes": [{"field": "f", "from": None, "to": text}]})),
    ],
)
def test_no_output_has_control_characters(show, capsys):
    for text in texts():
        show(text)
    printed = "".join(capsys.readouterr())
    assert "[b]" in printed
    assert control_characters(printed) == []


@pytest.mark.parametrize(("output_format", "load"), [("json", json.loads), ("yaml", yaml.safe_load)])
def test_formats_for_programs_lose_nothing(output_format, load, capsys):
    output.structured(texts(), output_format)
    assert load(capsys.readouterr().out) == texts()


def test_other_scripts_are_left_alone():
    text = "می\u200cروم 👩\u200d💻 日本語\u3000é"
    assert formatting.escape_controls(text) == text


def test_a_table_has_one_aligned_line_a_row(capsys):
    output.table(["NAME", "N", "LAST"], [["日本", 1, "a\nb"], ["e\u0301", 100, None]], right=["N"])
    assert capsys.readouterr().out.splitlines() == ["NAME    N  LAST", "日本    1  a b", "e\u0301     100  -"]


def test_a_long_line_is_wrapped_to_the_terminal_and_loses_nothing(monkeypatch):
    monkeypatch.setattr(output, "_terminal_width", lambda: 14)
    parts = output.wrap("one two three 日本語日本語日本語", 4)
    assert list(parts) == ["one two ", "three ", "日本語日本", "語日本語"]
    assert list(output.wrap("", 4)) == [""]


def test_no_cell_of_a_csv_is_a_formula(capsys):
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t1", "\n=1", "\uff1d1"]
    output.csv_table(["name"], [[cell] for cell in [*formulas, 'a,"=1"', "0.5"]])
    _, *cells = (cell for (cell,) in csv.reader(io.StringIO(capsys.readouterr().out)))
    assert cells == [*(f"'{cell}" for cell in formulas), 'a,"=1"', "0.5"]


def test_a_request_is_shown_whole_and_cannot_forge_a_line(capsys):
    arguments = {"sql": "x" * 50_000 + "\nRequest forged", "to": "a\u200db\ufe0f\U000e0041\u3164", "n": "1", "m": 1}
    show_approval(approval({"tool": "query", "arguments": arguments}))
    _, _, _, *lines = capsys.readouterr().out.splitlines()
    body = "\n".join(lines)
    assert body.isascii()
    assert all(line.startswith("  ") for line in lines if line)
    assert yaml.safe_load(body) == {"tool": "query", "arguments": arguments}


@pytest.mark.parametrize(
    ("amount", "shown"),
    [("0", "$0.00"), ("1234.5", "$1,234.50"), ("0.5", "$0.50"), ("0.01234", "$0.0123"), ("0.00004", "$0.00004")],
)
def test_no_amount_is_rounded_to_nothing(amount, shown):
    assert formatting.usd(amount) == shown


def test_the_org_chart_shows_each_agent_once_despite_cycles_orphans_and_depth():
    managers = {"a": "b", "b": "a", "ceo": None, "cto": "ceo", "dev": "cto", "lost": "gone", "pm": "ceo"}
    lines = org_tree([{"name": name, "reportsTo": manager} for name, manager in managers.items()])
    expected = ["ceo", "├─ cto", "│  └─ dev", "└─ pm", "lost", "a", "└─ b"]
    assert [branch + agent["name"] for branch, agent in lines] == expected
    assert len(list(org_tree([{"name": n, "reportsTo": n - 1} for n in range(2000)]))) == 2000


def test_an_activity_entry_does_not_repeat_its_object():
    entry = {"action": "approval.requested", "before": None, "after": {"action": "hire_agent", "subject": "Company/-"}}
    assert formatting.describe_changes(entry) == "action: hire_agent"
