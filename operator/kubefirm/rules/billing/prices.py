"""Finds a provider's vendor and a model's tariff. Declared prices lie over the catalogue of genai-prices."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from kubefirm.api.providers import DEFAULT_URLS, Price, Provider, TokenPrices
from kubefirm.api.vendors import SELF_HOSTED, VENDORS, Vendor
from kubefirm.rules.billing.tariffs import STANDARD, Rates, Steps, Tariff

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice
    from genai_prices.types import Provider as Catalogue

_ZERO = Decimal(0)
_CACHE_WRITE_FACTOR, _LONG_CACHE_WRITE_FACTOR = Decimal("1.25"), 2  # of the input price, at Anthropic and OpenAI

# An entry with a price for anything else (minutes, pages, pictures drawn) cannot be metered from tokens.
_METERED = frozenset(
    {"input_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok", "input_audio_mtok"}
    | {"output_mtok", "output_reasoning_mtok", "output_audio_mtok", "requests_kcount"}
    | {"cache_audio_read_mtok"}  # a discount that usage gives no count for
    | {"web_searches_kcount", "storage_searches_kcount"}  # for tools that the gateway refuses
)
# These search the web, or run other models, without being asked. The catalogue lacks the fees for that.
_HAS_HIDDEN_COSTS = re.compile(r"-search-|-multi-agent|^(groq/)?compound")


def load() -> None:
    """Reads the catalogue now, so that the first call does not wait for that."""
    _catalogues()


def vendor_of(provider: Provider) -> Vendor:
    return VENDORS[provider.vendor] if provider.vendor else _vendor_at(provider.url)


@lru_cache(maxsize=4096)
def _vendor_at(url: str) -> Vendor:
    for vendor in VENDORS.values():
        if vendor.hosts and re.fullmatch(vendor.hosts, _host(url)):
            return vendor
    # One that has no profile, but whose prices are known.
    for known in _catalogues().values():
        if (match := re.match(known.api_pattern, url)) and not url[match.end() :].startswith((".", "-")):
            return Vendor(known.id, catalogue=known.id, completion_cap_models=SELF_HOSTED.completion_cap_models)
    return SELF_HOSTED


def _host(url: str) -> str:
    return re.split("[:/?#]", url.partition("://")[2], maxsplit=1)[0].lower().rstrip(".")


def priced_name(provider: Provider, model: str) -> str:
    """The model that a deployment or an alias stands for."""
    return next((own.priced_as or model for own in provider.prices if own.model == model), model)


def tariff_for(provider: Provider, model: str, *, now: datetime) -> Tariff | None:
    vendor = vendor_of(provider)
    own = next((price for price in provider.prices if price.model == model), None)
    tariff = _listed(provider, model, now) if own is None else _own(provider, own, now)
    if tariff is None:
        return None
    uncapped = vendor.uncapped_models and re.search(vendor.uncapped_models, priced_name(provider, model), re.I)
    return replace(
        tariff, cap_limits_output=not uncapped, tokens_past_cap=vendor.tokens_past_cap, most_fee=vendor.most_fee
    )


def catalogue(provider: Provider, *, now: datetime) -> dict[str, Tariff]:
    tariffs = {entry.id: _tariff(provider, entry, now) for entry in _entries(vendor_of(provider))}
    tariffs.update((own.model, tariff_for(provider, own.model, now=now)) for own in provider.prices)
    return {model: tariff for model, tariff in tariffs.items() if tariff}


def model_names(provider: Provider) -> list[str]:
    return [*(own.model for own in provider.prices), *(entry.id for entry in _entries(vendor_of(provider)))]


def is_priced(provider: Provider, model: str) -> bool:
    return tariff_for(provider, model, now=datetime.max) is not None  # noqa: DTZ901


def unknown_priced_as(provider: Provider) -> list[str]:
    return [own.priced_as for own in provider.prices if own.priced_as and not is_priced(provider, own.model)]


def _own(provider: Provider, own: Price, now: datetime) -> Tariff | None:
    if own.priced_as:
        # A proxy may serve any vendor's model through either API.
        others = (Provider(name=api, api=api) for api in DEFAULT_URLS)
        tariff = next(filter(None, (_listed(source, own.priced_as, now) for source in (provider, *others))), None)
    else:
        tariff = _declared(own, vendor_of(provider), _listed(provider, own.model, now))
    if tariff and own.context_window:
        tariff = replace(tariff, context_window=own.context_window, window_is_rounded=False)
    return tariff and replace(tariff, model=own.model)


def _declared(price: Price, vendor: Vendor, listed: Tariff | None) -> Tariff | None:
    steps = [(-1, _declared_rates(price, vendor))]
    if price.long_context:
        steps.append((price.long_context.above_tokens, _declared_rates(price.long_context, vendor)))
    given = tuple((above, rates) for above, rates in steps if rates)
    if len(given) < len(steps):  # no API server checks the chart's values
        return None
    return Tariff(price.model, {STANDARD: given}, listed.context_window if listed else None, window_is_rounded=True)


def _declared_rates(prices: TokenPrices, vendor: Vendor) -> Rates | None:
    text, output = prices.input_per_million_usd, prices.output_per_million_usd
    if text is None or output is None:
        return None
    rates = {"input_mtok": text, "output_mtok": output}
    given = {
        "cache_read_mtok": prices.cache_read_per_million_usd,
        "cache_write_mtok": prices.cache_write_per_million_usd,
        "cache_write_1h_mtok": prices.long_cache_write_per_million_usd,
    }
    rates.update((key, rate) for key, rate in given.items() if rate is not None)
    if vendor.charges_cache_writes:
        rates.setdefault("cache_write_mtok", _CACHE_WRITE_FACTOR * text)
        rates.setdefault("cache_write_1h_mtok", max(rates["cache_write_mtok"], _LONG_CACHE_WRITE_FACTOR * text))
    return _rates(rates)


@cache
def _catalogues() -> dict[str, Catalogue]:
    from genai_prices.data import providers  # takes most of a second

    return {each.id: each for each in providers}


def _entries(vendor: Vendor) -> list[ModelInfo]:
    """Its own come last, after those that it resells."""
    if vendor.catalogue is None:
        return []
    own = _catalogues()[vendor.catalogue]
    sources = [own, *(_catalogues()[name] for name in own.fallback_model_providers or ())]
    return [entry for source in reversed(sources) for entry in source.models if entry.is_match(entry.id)]


def _listed(provider: Provider, model: str, now: datetime) -> Tariff | None:
    name = vendor_of(provider).catalogue
    entry = name and _catalogues()[name].find_model(model, all_providers=list(_catalogues().values()))
    return _tariff(provider, entry, now) if entry else None


def _tariff(provider: Provider, entry: ModelInfo, now: datetime) -> Tariff | None:
    vendor, standard = vendor_of(provider), entry.get_prices(now)
    if not standard.input_mtok or not _METERED.issuperset(_given(standard)) or _HAS_HIDDEN_COSTS.search(entry.id):
        return None
    hosts, surcharge = vendor.host_surcharge or (None, Decimal(1))
    factor = surcharge if hosts and re.fullmatch(hosts, _host(provider.url)) else Decimal(1)
    tiers = {STANDARD: _steps(standard, factor)}
    if entry.price_variants and (vendor.resells_tiers or _is_own(vendor, entry)):
        for variant in entry.price_variants:
            tier = variant.when.get("service_tier") or variant.when.get("speed")
            if tier and tier not in tiers:
                tiers[tier] = _steps(entry.get_prices(now, variant.when), factor)
    if "fast" in tiers:
        tiers.setdefault("priority", tiers["fast"])
    return Tariff(
        entry.id,
        tiers,
        entry.context_window,
        window_is_rounded=True,
        prices_output=bool(standard.output_mtok),
        region_surcharges=vendor.region_surcharges,
    )


def _is_own(vendor: Vendor, entry: ModelInfo) -> bool:
    return any(entry is own for own in _catalogues()[vendor.catalogue or ""].models)


def _given(prices: ModelPrice) -> list[str]:
    return [key for key, price in vars(prices).items() if price is not None]


def _steps(prices: ModelPrice, factor: Decimal) -> Steps:
    changes: dict[int, dict[str, Decimal]] = {-1: {}}
    for key in _given(prices):
        price = vars(prices)[key]
        changes[-1][key] = getattr(price, "base", price)
        for tier in getattr(price, "tiers", ()):
            changes.setdefault(tier.start, {})[key] = tier.price
    steps = []
    current: dict[str, Decimal] = {}
    for above in sorted(changes):
        current |= changes[above]
        steps.append((above, _rates(current).times(factor)))
    return tuple(steps)


def _rates(prices: Mapping[str, Decimal]) -> Rates:
    text, output = prices["input_mtok"], prices.get("output_mtok", _ZERO)
    write = prices.get("cache_write_mtok", text)
    # The catalogue gives OpenAI's 12-hour rate only in its comments.
    long_write = max(write, _LONG_CACHE_WRITE_FACTOR * text) if write > text else write
    return Rates(
        input=text,
        cache_read=prices.get("cache_read_mtok", text),
        cache_write=write,
        long_cache_write=prices.get("cache_write_1h_mtok", long_write),
        audio_input=prices.get("input_audio_mtok", text),
        output=output,
        reasoning=prices.get("output_reasoning_mtok", output),
        audio_output=prices.get("output_audio_mtok", output),
        request=prices.get("requests_kcount", _ZERO) * 1000,
    )
