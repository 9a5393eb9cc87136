import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal

import genai_prices
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from kubefirm.api.providers import Provider
from kubefirm.rules.billing.prices import catalogue, tariff_for, unknown_priced_as, vendor_of
from kubefirm.rules.billing.tariffs import Demand, Unbounded, Usage, WorstCase

NOW = datetime(2027, 1, 1, 12, tzinfo=UTC)
QWEN = {"model": "qwen3", "inputPerMillionUSD": "0.2", "outputPerMillionUSD": "0.6"}
VENDORS = {
    "https://api.openai.com/v1": "openai",
    "https://api.anthropic.com": "anthropic",
    "https://acme.openai.azure.com/openai/v1": "openai",
    "https://api.deepseek.com": "openai",
    "https://api.perplexity.ai": "openai",
    "https://api.x.ai/v1": "openai",
    "https://generativelanguage.googleapis.com/v1beta/openai": "openai",
}


def provider(*prices, api="openai", url=None, vendor=None):
    return Provider(name="p", api=api, base_url=url, vendor=vendor, prices=list(prices))


def tariff(model, *prices, **fields):
    api = "anthropic" if model.startswith("claude") else "openai"
    return tariff_for(provider(*prices, api=api, **fields), model, now=NOW)


@pytest.fixture(scope="module")
def listed():
    return [
        (url, model, tariff_for(provider(api=api, url=url), model, now=NOW))
        for url, api in VENDORS.items()
        for model in catalogue(provider(api=api, url=url), now=NOW)
    ]


def split(data, total, parts):
    """So many counts that add up to no more than `total`."""
    counts = []
    for _ in range(parts):
        counts.append(data.draw(st.integers(0, total - sum(counts))))
    return counts


@pytest.mark.parametrize(
    ("model", "usage", "usd"),
    [
        ("gpt-5", Usage(1000, 100), "0.00225"),
        ("gpt-5-2025-08-07", Usage(1000, 100, cache_read_tokens=800, reasoning_tokens=60), "0.00135"),
        ("gpt-5", Usage(1000, 100, service_tier="priority"), "0.0045"),
        ("gpt-5", Usage(1000, 100, service_tier="flex"), "0.001125"),
        ("gpt-5.6-sol", Usage(1000, 0, cache_write_tokens=1000, long_cache_write_tokens=1000), "0.01"),
        ("gpt-audio", Usage(1000, 100, audio_input_tokens=1000, audio_output_tokens=100), "0.0384"),
        ("text-embedding-3-small", Usage(1, 0), "0.00000002"),
        ("claude-sonnet-4-5", Usage(200_000, 1000), "0.615"),
        ("claude-sonnet-4-5", Usage(200_001, 1000), "1.222506"),
        ("claude-haiku-4-5", Usage(1000, 0, 100, 900, long_cache_write_tokens=500), "0.00151"),
        ("qwen3", Usage(1000, 100, cache_read_tokens=500, cache_write_tokens=100), "0.000265"),
    ],
)
def test_a_call_costs_exactly_its_tokens(model, usage, usd):
    assert tariff(model, QWEN).cost(usage) == Decimal(usd)


@pytest.mark.parametrize(
    ("model", "demand", "tokens", "fixed", "per_token"),
    [
        ("gpt-5", Demand(1000, 50, 16), 1000, "0.00125", "0.00001"),
        ("gpt-5", Demand(1000, 50, 16, choices=3), 1000, "0.00125", "0.00003"),
        ("gpt-5", Demand(1000, 50, 16, uncapped_output_tokens=100), 1000, "0.00225", "0.00001"),
        ("gpt-5", Demand(1000, 50, 16, service_tier="fast"), 1000, "0.0025", "0.00002"),
        ("gpt-5", Demand(1000, 50, 16, service_tier="flex"), 1000, "0.00125", "0.00001"),
        ("gpt-5", Demand(None, 50, 16), 420_000, "0.525", "0.00001"),
        ("claude-sonnet-4-5", Demand(1000, 50, 16), 1000, "0.00375", "0.000015"),
        ("claude-sonnet-4-5", Demand(1000, 50, 16, long_cache=True), 1000, "0.006", "0.000015"),
        ("claude-sonnet-4-5", Demand(400_000, 50, 16), 400_000, "3", "0.0000225"),
        ("claude-sonnet-4-5", Demand(None, 50, 16, extended_window=10**6), 10**6, "7.5", "0.0000225"),
        ("claude-sonnet-5-6", Demand(1000, 50, 16, region=None), 1000, "0.00275", "0.000011"),
        ("claude-sonnet-5-6", Demand(1000, 50, 16, region="us"), 1000, "0.00275", "0.000011"),
        ("text-embedding-3-small", Demand(10**6, 0, 0), 10**6, "0.02", "0"),
    ],
)
def test_the_worst_case_takes_the_dearest_rates_within_reach(model, demand, tokens, fixed, per_token):
    expected = WorstCase(tokens, Decimal(fixed), Decimal(per_token), demand.uncapped_output_tokens, demand.choices)
    assert tariff(model).worst_case(demand) == expected


@pytest.mark.parametrize(
    ("model", "demand", "remedy"),
    [
        ("qwen3", Demand(None, 50, 16), "Set contextWindow"),
        ("qwen3", Demand(10, 50, 16, service_tier="priority"), "no price for the priority tier"),
        ("claude-haiku-4-5", Demand(10, 50, 16, service_tier="fast"), "no price for the fast tier"),
        ("claude-haiku-4-5", Demand(10, 50, 16, region="mars"), "no price for the region mars"),
        ("qwen3", Demand(10, 50, 16, region="us"), "no price for the region us"),
        ("text-embedding-3-small", Demand(10, None, 16), "no price for output"),
    ],
)
def test_what_has_no_bound_says_what_to_do(model, demand, remedy):
    with pytest.raises(Unbounded, match=remedy):
        tariff(model, QWEN).worst_case(demand)


@pytest.mark.parametrize("price", [QWEN, {"model": "qwen3", "pricedAs": "gpt-5"}])
def test_a_declared_context_window_bounds_images(price):
    worst = tariff("qwen3", price | {"contextWindow": 32_768}).worst_case(Demand(None, 50, 16))
    assert worst.input_tokens == 32_768


@pytest.mark.parametrize("model", ["standin", "sonnet", "", "whisper-1", "gpt-image-2", "gpt-4o-search-preview"])
def test_nothing_is_free_by_accident(model):
    assert tariff(model) is None
    assert model not in catalogue(provider(), now=NOW)


def test_a_company_may_declare_a_model_free_but_not_by_omission():
    assert tariff("qwen3", QWEN | {"inputPerMillionUSD": 0, "outputPerMillionUSD": 0}).cost(Usage(9, 9)) == 0
    assert tariff("qwen3", {"model": "qwen3", "inputPerMillionUSD": 1}) is None


def test_a_companys_prices_lie_over_the_catalogue():
    own = provider(QWEN | {"model": "gpt-5"}, {"model": "gpt-4o", "pricedAs": "gpt-0"}, QWEN)
    models = catalogue(own, now=NOW)
    assert models["gpt-5"] == tariff_for(own, "gpt-5", now=NOW)
    assert (models["gpt-5"].tiers, models["gpt-5"].context_window) == (models["qwen3"].tiers, 400_000)
    assert "gpt-5-mini" in models
    assert "gpt-4o" not in models
    assert unknown_priced_as(own) == ["gpt-0"]


@pytest.mark.parametrize("model", ["gpt-5", "claude-sonnet-4-5"])
def test_a_proxy_has_only_its_own_prices_or_those_of_the_vendor_that_it_names(model):
    assert tariff(model, url="http://proxy.corp") is None
    assert catalogue(provider(QWEN, url="http://proxy.corp"), now=NOW).keys() == {"qwen3"}
    assert tariff(model, url="http://proxy.corp", vendor="openai" if model == "gpt-5" else "anthropic") == tariff(model)
    assert tariff("alias", {"model": "alias", "pricedAs": model}, url="http://proxy.corp").tiers == tariff(model).tiers


def test_a_known_url_picks_its_own_vendor():
    assert tariff("deepseek-chat", url="https://api.deepseek.com")
    assert tariff("gpt-5", url="https://api.deepseek.com") is None


@pytest.mark.parametrize(
    ("url", "vendor"),
    [
        ("https://API.OpenAI.com:443/v1", "openai"),
        ("https://eu.api.openai.com/v1", "openai"),
        ("https://api.openai.com.example.org/v1", "self-hosted"),
        ("https://proxy.corp/api.openai.com/v1", "self-hosted"),
        ("https://acme.services.ai.azure.com/anthropic", "azure"),
        ("https://api.eu.mistral.ai/v1", "mistral"),
        ("https://api.together.xyz/v1", "together"),
        ("http://[::1]:8000/v1", "self-hosted"),
    ],
)
def test_a_vendor_is_known_by_its_host(url, vendor):
    assert vendor_of(provider(url=url)).name == vendor


def test_a_server_of_ones_own_charges_nothing_extra_for_its_cache():
    usage = Usage(1000, 0, cache_write_tokens=1000)
    assert tariff("qwen3", QWEN, url="http://host", vendor="vllm").cost(usage) == Decimal("0.0002")


def test_a_regional_host_costs_more():
    usage = Usage(1000, 100)
    assert tariff("gpt-6.1-sol", url="https://eu.api.openai.com/v1").cost(usage) == Decimal("0.0033")
    assert tariff("gpt-6.1-sol", url="https://mtls.api.openai.com/v1").cost(usage) == Decimal("0.003")


@pytest.mark.parametrize(
    ("vendor", "model"), [("xai", "grok-4.7"), ("openrouter", "x-ai/grok-4.7"), ("azure", "grok-4.7")]
)
def test_output_that_no_cap_limits_is_held_at_the_window_wherever_the_model_is_sold(vendor, model):
    worst = tariff(model, url="http://host", vendor=vendor).worst_case(Demand(1000, 256, 16))
    fee = Decimal("1.05") if vendor == "openrouter" else 1
    assert worst == WorstCase(1000, Decimal("3.152") * fee, Decimal(0), 525_000)


def test_prices_are_those_of_the_day():
    sale = tariff_for(provider(), "gpt-5.6-sol", now=datetime(2026, 9, 1, tzinfo=UTC))
    assert [when.rates()["inputPerMillionUSD"] for when in (sale, tariff("gpt-5.6-sol"))] == ["4", "5"]


def test_rates_are_those_applied():
    assert tariff("qwen3", QWEN).rates() == {
        "inputPerMillionUSD": "0.2",
        "outputPerMillionUSD": "0.6",
        "cacheWritePerMillionUSD": "0.25",
        "longCacheWritePerMillionUSD": "0.4",
    }
    assert tariff("claude-sonnet-4-5").rates(Usage(300_000, 1)) == {
        "inputPerMillionUSD": "6",
        "outputPerMillionUSD": "22.5",
        "cacheReadPerMillionUSD": "0.6",
        "cacheWritePerMillionUSD": "7.5",
        "longCacheWritePerMillionUSD": "12",
    }


@settings(max_examples=1000)
@given(data=st.data())
def test_cost_is_what_genai_prices_says(listed, data):
    url, model, priced = listed[data.draw(st.integers(0, len(listed) - 1))]
    tokens = data.draw(st.integers(1, 5000) | st.integers(99_999, 1_000_000))
    output = data.draw(st.integers(0, 100_000))
    read, written, audio = split(data, tokens, 3)
    reasoning, spoken = split(data, output, 2)
    [long] = split(data, written if "anthropic" in url else 0, 1)
    # genai-prices has no tiers for what Azure resells.
    tier = "standard" if "azure" in url else data.draw(st.sampled_from(sorted(priced.tiers)))
    usage = Usage(tokens, output, read, written, reasoning, long, audio, spoken, tier)
    theirs = genai_prices.Usage(
        input_tokens=tokens,
        output_tokens=output,
        cache_read_tokens=read,
        cache_write_tokens=written,
        cache_write_1h_tokens=long,
        input_audio_tokens=audio,
        cache_audio_read_tokens=0,
        output_audio_tokens=spoken,
        output_reasoning_tokens=reasoning,
    )
    if tier == "priority" and priced.tiers[tier] is priced.tiers.get("fast"):
        tier = "fast"  # which OpenAI reports as priority
    context = {"service_tier": tier, "speed": tier}
    expected = genai_prices.calc_price(
        theirs, model, provider_api_url=url, genai_request_timestamp=NOW, price_context=context
    )
    assert priced.cost(usage) == expected.total_price


@settings(max_examples=1000)
@given(data=st.data())
def test_no_usage_within_the_demand_costs_more_than_its_worst_case(listed, data):
    _, _, priced = listed[data.draw(st.integers(0, len(listed) - 1))]
    assume(priced.cap_limits_output or priced.context_window)
    cap = data.draw(st.integers(0, 128_000)) if priced.prices_output else 0
    demand = Demand(
        input_tokens=data.draw(st.integers(1, 1_000_000)),
        output_tokens=cap,
        min_output_tokens=0,
        choices=data.draw(st.integers(1, 4)),
        uncapped_output_tokens=data.draw(st.integers(0, 100)),
        long_cache=data.draw(st.booleans()),
        audio=data.draw(st.booleans()),
        service_tier=data.draw(st.sampled_from(sorted(priced.tiers))),
        region=data.draw(st.sampled_from([None, "global", *priced.region_surcharges])),
    )
    if priced.context_window and data.draw(st.booleans()):
        demand = replace(demand, input_tokens=None)
    worst = priced.worst_case(demand)

    def up_to(most):
        return data.draw(st.just(most) | st.integers(0, most))

    per_choice = cap + demand.uncapped_output_tokens if priced.cap_limits_output or not cap else priced.context_window
    tokens, output = up_to(worst.input_tokens), up_to(demand.choices * per_choice)
    written = up_to(tokens)
    usage = Usage(
        tokens,
        output,
        cache_read_tokens=up_to(tokens - written),
        cache_write_tokens=written,
        reasoning_tokens=up_to(output),
        long_cache_write_tokens=up_to(written * demand.long_cache),
        audio_input_tokens=up_to(tokens * demand.audio),
        audio_output_tokens=up_to(output * demand.audio),
        service_tier=data.draw(st.sampled_from(["standard", demand.service_tier])),
        region=demand.region or data.draw(st.sampled_from(["global", "us"])),
    )
    assert 0 <= priced.cost(usage) <= worst.fixed_usd + worst.usd_per_output_token * cap


def test_the_catalogue_is_loaded_only_when_needed():
    check = "import sys, kubefirm.rules.billing.prices; sys.exit('genai_prices' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
