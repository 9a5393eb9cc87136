"""Which provider a call goes to."""

import pytest

from kubefirm.api.adapters import Adapter
from kubefirm.api.platform import Platform
from kubefirm.rules.billing import routing
from tests.builders import company, route

ROUTES = {"one": route("one"), "two": route("two"), "claude": route("claude", "anthropic")}


@pytest.mark.parametrize(
    ("type_", "provider", "offered", "expected"),
    [
        ("openai", None, "one claude", ["one"]),
        ("openai", "two", "one two", ["two"]),
        ("openai", None, "one two", "ProviderAmbiguous"),
        ("openai", "claude", "one claude", "ProviderUnfit"),
        ("claude_code", None, "one", "ProviderNotFound"),
        ("shell", None, "", []),
        ("shell", "two", "one two claude", ["two", "claude"]),
        ("shell", "two", "one", "ProviderNotFound"),
    ],
)
def test_where_an_agents_calls_can_go(type_, provider, offered, expected):
    adapter, offered = Adapter(type=type_, provider=provider), [ROUTES[name] for name in offered.split()]
    try:
        outcome = [found.name for found in routing.reachable(adapter, offered)]
    except routing.NoRoute as error:
        outcome = error.reason
    assert outcome == expected


@pytest.mark.parametrize(
    ("namespace", "expected"),
    [("granted", ("https://api.openai.com/v1", True, "system")), ("other", ("http://own.example", False, "other"))],
)
def test_a_tenant_can_neither_take_nor_redirect_a_platform_provider(namespace, expected):
    platform = Platform(
        providers=[{"name": "shared", "api": "openai"}, {"name": "spare", "api": "openai"}],
        tenants={"granted": {"monthlyBudgetUSD": 5, "providers": ["shared"]}},
    )
    own = {"name": "shared", "api": "openai", "baseURL": "http://own.example", "platform": True}
    (found,) = routing.in_force(company(providers=[own]).spec, namespace, platform=platform, release_namespace="system")
    assert (found.url, found.platform, found.secret_namespace) == expected


@pytest.mark.parametrize(
    ("pattern", "model", "matches"),
    [
        ("qwen*", "qwen/3.5", True),
        ("qwen*", "my-qwen", False),
        ("gpt-5", "gpt-5-pro", False),
        ("gpt-5", "GPT-5", False),
        ("gpt-?", "gpt-5", False),
        ("gpt-4.1", "gpt-401", False),
        ("opus[1m]", "opus[1m]", True),
        ("opus[1m]", "opus1", False),
    ],
)
def test_only_the_star_is_special_in_a_plans_models(pattern, model, matches):
    assert routing.matches(pattern, model) == matches


def priced(name, *models):
    prices = [{"model": model, "inputPerMillionUSD": 1, "outputPerMillionUSD": 2} for model in models]
    return route(name, baseURL=f"http://{name}.example/v1", prices=prices)


SERVERS = [priced("chat", "qwen", "llama"), priced("vectors", "bge"), priced("spare", "qwen", "mistral")]


@pytest.mark.parametrize(
    ("adapter", "model", "expected"),
    [
        ({}, "bge", "vectors"),
        ({"provider": "chat"}, "bge", "vectors"),
        ({"provider": "spare"}, "qwen", "spare"),
        ({}, "qwen", "ProviderAmbiguous"),
        ({"fallbacks": [{"provider": "spare"}]}, "qwen", "chat"),
        ({}, "unknown", "ModelNotPriced"),
        ({"provider": "chat", "model": "mistral"}, "mistral", "chat"),  # its own model never goes elsewhere
    ],
)
def test_a_call_goes_to_the_provider_that_has_its_model(adapter, model, expected):
    try:
        outcome = routing.route(Adapter(type="shell", **adapter), "openai", SERVERS, model).name
    except routing.NoRoute as error:
        outcome = error.reason
    assert outcome == expected


@pytest.mark.parametrize(
    ("own", "model", "embeds", "expected"),
    [
        ("qwen", "qwen", False, ["chat/qwen", "spare/mistral", "spare/qwen"]),
        (None, "llama", False, ["chat/llama", "spare/mistral", "spare/llama"]),
        ("qwen", "llama", False, ["chat/llama", "spare/llama"]),
        (None, "bge", True, ["vectors/bge", "spare/bge", "chat/bge"]),
    ],
)
def test_another_model_stands_in_only_for_the_agents_own_and_never_for_vectors(own, model, embeds, expected):
    fallbacks = [{"provider": "claude"}, {"provider": "spare", "model": "mistral"}, {"provider": "spare"}]
    adapter = Adapter(type="shell", provider="chat", model=own, fallbacks=[*fallbacks, {"provider": "chat"}])
    found = routing.targets(adapter, "openai", [*SERVERS, ROUTES["claude"]], model, embeds=embeds)
    assert [f"{target.route.name}/{target.model}" for target in found] == expected
