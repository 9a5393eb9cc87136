"""Which provider an agent's calls go to, and which models it may call there."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import NamedTuple, get_args

from kubefirm.api.adapters import Adapter
from kubefirm.api.company import CompanySpec, UsagePlan
from kubefirm.api.platform import Platform
from kubefirm.api.providers import Api, Provider
from kubefirm.api.vendors import SELF_HOSTED
from kubefirm.rules.billing import prices
from kubefirm.rules.billing.overruns import Overrun
from kubefirm.rules.billing.tariffs import Tariff
from kubefirm.rules.text import listed


class Route(Provider):
    platform: bool = False
    secret_namespace: str


class NoRoute(Exception):
    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


def in_force(spec: CompanySpec, namespace: str, *, platform: Platform, release_namespace: str) -> list[Route]:
    granted = tenant.providers if (tenant := platform.tenants.get(namespace)) else []
    return [
        *(
            Route(**dict(provider), platform=True, secret_namespace=release_namespace)
            for provider in platform.providers
            if provider.name in granted
        ),
        *(Route(**dict(own), secret_namespace=namespace) for own in spec.providers if own.name not in granted),
    ]


class Target(NamedTuple):
    """A model at a provider."""

    route: Route
    model: str
    fallback: int = 0  # its place in the Agent's fallbacks, from 1


def route(adapter: Adapter, api: Api, routes: Sequence[Route], model: str | None = None) -> Route:
    """The Agent's own provider, unless only another one has a price for `model`."""
    speaking = [candidate for candidate in routes if candidate.api == api]
    named = _named(adapter.provider, routes, needs=adapter) if adapter.provider else None
    if not speaking:
        raise NoRoute("ProviderNotFound", f"The Company has no provider with `api: {api}` in spec.providers.")
    if len(speaking) == 1:
        return speaking[0]
    own = named if named and named.api == api else None
    if own and (model is None or model == adapter.model):
        return own
    serving = [candidate for candidate in speaking if model is None or prices.is_priced(candidate, model)]
    if own and (own in serving or not serving):
        return own
    if not serving:
        names = listed([candidate.name for candidate in speaking])
        message = f"Model {model} has no price at any of the providers {names}."
        raise NoRoute(
            "ModelNotPriced", f"{message} Check its spelling, or add it to the prices of the one that has it."
        )
    backups = {fallback.provider for fallback in adapter.fallbacks or ()}
    serving = [candidate for candidate in serving if candidate.name not in backups] or serving
    if len(serving) > 1:
        names = listed([candidate.name for candidate in serving])
        raise NoRoute("ProviderAmbiguous", f"Set the Agent's spec.adapter.provider to one of {names}.")
    return serving[0]


def _named(name: str, routes: Sequence[Route], *, needs: Adapter) -> Route:
    found = next((candidate for candidate in routes if candidate.name == name), None)
    if found is None:
        raise NoRoute("ProviderNotFound", f"The Company has no provider named {name}.")
    if needs.api not in (None, found.api):
        raise NoRoute("ProviderUnfit", f"Provider {name} speaks {found.api}, and {needs.type} needs {needs.api}.")
    return found


def targets(adapter: Adapter, api: Api, routes: Sequence[Route], model: str, *, embeds: bool = False) -> list[Target]:
    """Where a call goes first, and then the fallbacks that can stand in for that."""
    first = route(adapter, api, routes, model)
    found = {(first.name, model): Target(first, model)}
    # Another model stands in only for the Agent's own, and never for vectors, which would not match the earlier ones.
    replaceable = not embeds and adapter.model in (None, model)
    speaking = {candidate.name: candidate for candidate in routes if candidate.api == api}
    for position, fallback in enumerate(adapter.fallbacks or (), 1):
        other = fallback.model or model
        if fallback.provider in speaking and (replaceable or other == model):
            found.setdefault((fallback.provider, other), Target(speaking[fallback.provider], other, position))
    return list(found.values())


def declared_fallbacks(adapter: Adapter, routes: Sequence[Route]) -> list[tuple[Route, str | None]]:
    """Each with its model, if that is known before a call. Raises NoRoute for one that could never be used."""
    return [
        (_named(fallback.provider, routes, needs=adapter), fallback.model or adapter.model)
        for fallback in adapter.fallbacks or ()
    ]


def reachable(adapter: Adapter, routes: Sequence[Route]) -> list[Route]:
    """Where the agent's calls go first. Raises NoRoute if it cannot work without one that it lacks."""
    if api := adapter.api:
        return [route(adapter, api, routes, adapter.model)]
    if adapter.provider:
        _named(adapter.provider, routes, needs=adapter)
    found = []
    for api in get_args(Api):
        with suppress(NoRoute):
            found.append(route(adapter, api, routes))
    return found


def allows(plan: UsagePlan | None, model: str) -> bool:
    return plan is None or plan.models is None or any(matches(pattern, model) for pattern in plan.models)


def matches(pattern: str, name: str) -> bool:
    """`*` matches anything, and nothing else is special."""
    return fnmatchcase(name, re.sub(r"[?\[]", r"[\g<0>]", pattern))


def tariff(route: Route, model: str, overruns: Sequence[Overrun], *, now: datetime) -> Tariff:
    """Raises NoRoute if the model has no price."""
    if (found := prices.tariff_for(route, model, now=now)) is None:
        raise NoRoute("ModelNotPriced", _unpriced(model, route))
    overrun = next((each for each in overruns if each.model == found.model and each.is_of(route)), None)
    return replace(found, overrun=overrun) if overrun else found


def _unpriced(model: str, route: Route) -> str:
    where = "the chart's providers" if route.platform else "the Company's spec.providers"
    sentences = [f"Model {model} has no price at provider {route.name} ({route.url})."]
    similar = get_close_matches(model.lower(), set(prices.model_names(route)) - {model}, n=3, cutoff=0.7)
    if similar:
        sentences.append(f"Check its spelling: the provider has {listed(similar)}.")
    sentences.append(f"To give it a price, add it to that provider's prices in {where}.")
    if prices.vendor_of(route) is SELF_HOSTED and route.vendor is None:
        sentences.append(f"If that server is a proxy, name the vendor behind it, as in `vendor: {route.api}`.")
    return " ".join(sentences)


def not_allowed(model: str, plan: UsagePlan) -> str:
    return f"Usage plan {plan.name} does not allow model {model}; it allows {listed(plan.models or [])}."
