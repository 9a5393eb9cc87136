"""Whatever a call does, the ledger equals the provider's own bill, or is higher."""

import http.client
from decimal import Decimal
from urllib.parse import urlsplit

from testkit.manifests import PRICES, TESTBED, agent, issue, provider, token_holder
from testkit.servers import serve

SDKS = """python - <<'END'
import anthropic, openai

gpt, claude = openai.OpenAI(), anthropic.Anthropic()
text = "[standin say=hello cached=2000 reasoning=50]"
ask = {"model": "gpt-6.1-sol", "messages": [{"role": "user", "content": text}]}
print(gpt.chat.completions.create(**ask).choices[0].message.content)
print("".join(chunk.choices[0].delta.content or "" for chunk in gpt.chat.completions.create(**ask, stream=True)))
print(gpt.responses.create(model="gpt-6.1-sol", input=text).output_text)
with gpt.responses.stream(model="gpt-6.1-sol", input=text) as stream:
    print(stream.get_final_response().output_text)
print(len(gpt.embeddings.create(model="text-embedding-3-small", input=["a", "b"], dimensions=4).data))

text = "[standin say=hello cached=2000 cache_write=1000]"
ask = {"model": "claude-sonnet-5-6", "messages": [{"role": "user", "content": text}]}
print(claude.messages.create(**ask, max_tokens=100).content[0].text)
with claude.messages.stream(**ask, max_tokens=100) as stream:
    print(stream.get_final_text())
print(claude.messages.count_tokens(**ask).input_tokens > 0)
print("gpt-6.1-sol" in [model.id for model in gpt.models.list()])
print("standin" in [model.id for model in claude.models.list()])
END"""


def test_the_official_sdks_are_metered_unchanged_on_every_endpoint(firm):
    firm.setup(agent("coder", SDKS, pod={"image": TESTBED}), issue("call", "coder"))

    (run,) = firm.ended("call")

    assert run["status"] == "completed", run["error_message"]
    assert run["output_summary"].split() == [*["hello"] * 4, "2", "hello", "hello", "True", "True", "True"]
    events, calls = firm.rows("cost_events"), firm.cluster.bill(firm.key)["calls"]
    print("spent", firm.ledger(), "billed", firm.bill())
    # Calls that are settled together are booked in any order.
    assert sorted(event["amount_usd"] for event in events) == sorted(Decimal(call["amountUSD"]) for call in calls)
    assert sorted((e["cache_read_tokens"], e["cache_write_tokens"], e["reasoning_tokens"]) for e in events) == [
        (0, 0, 0),
        *[(2000, 0, 50)] * 4,
        *[(2000, 1000, 0)] * 2,
    ]
    assert not any(event["estimated"] for event in events)


def test_calls_that_go_wrong_leave_the_ledger_correct(firm):
    firm.setup(token_holder("caller"), issue("call", "caller"))
    caller = firm.caller("call")

    for call in (caller.chat, caller.message):
        for status in (429, 500):
            reply = call(f"status={status}")
            assert (reply.status, reply.reason) == (status, None)
            assert "as the directive says" in reply.text
    assert firm.cost_events() == []

    # The client hangs up, and the true cost is booked all the same.
    caller.stream("output=200 pause=0.3").close()
    (event,) = firm.cost_events()
    assert (event["amount_usd"], event["estimated"]) == (firm.bill(), False)

    for call in (caller.chat, caller.message):
        assert "ProviderFailed" in call("cut=2", stream=True).text
        assert call("cut=0")[:2] == (502, "ProviderFailed")
        assert call("usage=none").status == call("usage=none", stream=True).status == 200
    unknown = firm.cost_events()[1:]
    assert [event["estimated"] for event in unknown] == [True] * 8
    # The cap, unless the vendor's top speed rules that out: a call that is cut and not streamed may go on.
    assert [event["output_tokens"] == 1000 for event in unknown] == [True] * 4 + [False, True, False, False]
    print("spent", firm.ledger(), "billed", firm.bill())
    assert firm.ledger() > firm.bill()
    (balance,) = firm.rows("balances", "scope = 'company'", order="id")
    assert (balance["spent"], balance["held"]) == (firm.ledger(), 0)


def test_a_model_is_called_only_once_it_has_a_price(firm):
    firm.setup(
        token_holder("caller"),
        agent("writer", adapter={"type": "openai", "model": "my-deployment"}),
        issue("call", "caller"),
    )
    caller = firm.caller("call")

    refused = caller.chat(model="my-deployment")

    assert refused[:2] == (400, "ModelNotPriced")
    for words in (refused.text, firm.wait("agent/writer", "Stalled", "ModelNotPriced")["message"]):
        assert "my-deployment has no price" in words
        assert "spec.providers" in words
    assert firm.bill() == 0

    prices = [*PRICES, {"model": "my-deployment", "pricedAs": "gpt-6.1-sol"}]
    firm.edit("company/acme", providers=[provider(prices=prices, apiKeyHeader="api-key"), provider("anthropic")])
    firm.wait("agent/writer", "Ready")
    assert caller.chat("output=100", model="my-deployment").status == 200
    (event,), (call,) = firm.cost_events(), firm.cluster.bill(firm.key)["calls"]
    assert event["amount_usd"] == Decimal(event["input_tokens"] * 2 + 100 * 10) / 10**6
    assert call["key_header"] == "api-key"
    assert {"standin", "my-deployment", "gpt-6.1-sol"} <= {
        row["model"] for row in firm.rows("model_catalogue", "provider = 'openai'", order="model")
    }

    # Above 100,000 tokens this model costs $0.50 a million, in place of $0.10.
    long = [{"role": "user", "content": "word " * 96_000}]
    assert caller.message(model="claude-haiku-5-5", messages=long).status == 200
    event, call = firm.cost_events()[-1], firm.cluster.bill(firm.key)["calls"][-1]
    assert event["amount_usd"] == Decimal(call["amountUSD"]) > Decimal("0.06")


def test_an_oversized_request_and_an_unreachable_provider_get_clear_errors_and_cost_nothing(firm):
    host = serve(firm, "empty", "exec python -m http.server 8000", 8000).partition(":")[0]
    firm.setup(token_holder("caller"), issue("call", "caller"), providers=[provider(baseURL=f"http://{host}:8001/v1")])
    caller = firm.caller("call")

    unreachable = caller.chat()
    assert unreachable[:2] == (502, "ProviderUnreachable")
    assert f"provider openai at http://{host}:8001/v1" in unreachable.text
    assert caller.message()[:2] == (400, "ProviderNotFound")

    # The length alone is enough to refuse it.
    connection = http.client.HTTPConnection(urlsplit(firm.cluster.gateway_url).netloc, timeout=60)
    headers = {"Authorization": f"Bearer {caller.token}", "Content-Length": str(33 * 2**20)}
    connection.request("POST", "/openai/v1/chat/completions", b"{", headers)
    oversized = connection.getresponse()
    assert (oversized.status, b"32 MiB at most" in oversized.read()) == (413, True)
    connection.close()
    assert firm.cost_events() == []
