"""The real Claude Code CLI, in its pod, against the stand-in provider."""

from base64 import b64encode
from decimal import Decimal

from testkit.manifests import CLAUDE_CODE, agent, issue
from testkit.servers import GitServer


def encoded(text):
    return b64encode(text.encode()).decode()


def coder(server, model, **pod):
    return agent(
        "coder",
        adapter={"type": "claude_code", "model": model},
        workspace={"git": {"url": server.url}},
        pod={"image": CLAUDE_CODE} | pod,
    )


def test_it_edits_a_cloned_repository_and_its_branch_is_pushed(firm):
    server = GitServer(firm)
    bump = encoded("sed -i s/2.0/2.32/ requirements.txt && git commit -qam 'Update requests' && git push -q")
    steps = f"[standin edit=/workspace/NOTES.md:{encoded('Updated.')} bash={bump} say=Updated]"
    firm.setup(coder(server, "claude-sonnet-5-6"), issue("update", "coder", description=steps))

    (run,) = firm.ended("update")

    assert (run["status"], run["output_summary"]) == ("completed", "Updated"), run["error_message"]
    assert server.git("show", "kubefirm/update:requirements.txt") == "requests==2.32\n"
    assert server.git("show", "kubefirm/update:NOTES.md") == "Updated."
    assert server.git("show", "main:requirements.txt") == "requests==2.0\n"
    print("spent", firm.ledger(), "billed", firm.bill())
    assert firm.ledger() == firm.bill() > 0
    tools = firm.rows("steps", "type = 'tool'", order="sequence")
    assert [(step["name"], step["success"]) for step in tools] == [("Edit", True), ("Bash", True)]


def test_with_fifty_cents_left_it_works_though_it_asks_for_128000_tokens_and_stops_within_them(firm):
    server = GitServer(firm)
    greedy = coder(server, "standin", env=[{"name": "CLAUDE_CODE_MAX_OUTPUT_TOKENS", "value": "128000"}])
    steps = " ".join(f"bash={encoded(f'echo {number} >>progress')}" for number in range(30))
    firm.setup(
        greedy,
        issue("short", "coder", priority=1, description=f"[standin bash={encoded('echo done >short')}]"),
        issue("long", "coder", blockedBy=["short"], description=f"[standin output=8000 {steps}]"),
        monthlyBudgetUSD=0.5,
    )

    firm.wait("issue/short", "Complete", timeout=180)
    firm.wait("issue/long", "Waiting", "BudgetExhausted", timeout=180)

    # In full, its cap would cost $1.28. It was lowered to three quarters of what the money buys.
    assert 33_750 < firm.cluster.bill(firm.key)["calls"][0]["cap"] < 37_500
    print("spent", firm.ledger(), "billed", firm.bill())
    assert Decimal("0.45") < firm.ledger() == firm.bill() <= Decimal("0.5")
    assert server.git("show", "kubefirm/short:short") == "done\n"
    assert server.git("show", "kubefirm/long:progress").startswith("0\n1\n2\n")
    assert firm.status("issue/long")["attempts"] == 0
