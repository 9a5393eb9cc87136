"""A model request, and the most that it can cost at one provider."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import NamedTuple

from kubefirm.api.vendors import Vendor
from kubefirm.gateway.http.errors import HttpError
from kubefirm.gateway.metering.attempt import Recipient
from kubefirm.gateway.metering.prefixes import MIN_BYTES, CountedPrefixes, Prefix
from kubefirm.gateway.providers.json_values import Json, mapping
from kubefirm.gateway.providers.validation import BadRequest
from kubefirm.gateway.providers.wire_format import WireFormat
from kubefirm.rules.billing import prices, routing
from kubefirm.rules.billing.overruns import Overrun
from kubefirm.rules.billing.routing import Route, Target
from kubefirm.rules.billing.tariffs import Demand, Tariff, Unbounded, WorstCase
from kubefirm.rules.text import listed
from kubefirm.rules.tokens import Bearer


@dataclass(slots=True)
class ModelRequest:
    payer: Bearer
    revision: int  # the ledger refuses a hold on an older one
    wire_format: WireFormat
    body: Json
    size: int = 0  # in bytes, as it arrived
    headers: Mapping[str, str] = field(default_factory=dict)
    query: str = ""
    limits_tokens: bool = False  # the payer has a limit on tokens as well as on money
    timeout_seconds: float | None = None
    # None for Kubefirm's own calls. The run can go on without those, so they never wait for money or block the Issue.
    recipient: Recipient | None = None
    prefixes: CountedPrefixes | None = None
    waiting_since: datetime | None = None  # for held money


class PricedRoute(NamedTuple):
    """What all calls to one model at one provider share."""

    target: Target
    vendor: Vendor
    tariff: Tariff
    list_prices: dict[str, str]

    @property
    def route(self) -> Route:
        return self.target.route

    def refuse_shared_storage(self, wire_format: WireFormat, body: Json) -> None:
        if self.route.platform and (fields := wire_format.stored_references(body)):
            message = f"Provider {self.route.name} is shared, so you may not refer to what it stores: {listed(fields)}."
            raise HttpError(403, "SharedProvider", message)


class Quote(NamedTuple):
    priced: PricedRoute
    body: Json  # with that provider's model
    demand: Demand
    worst: WorstCase
    prefix: Prefix | None

    def worst_case(self, input_tokens: int) -> WorstCase:
        """Once the provider has counted the input."""
        return self.priced.tariff.worst_case(replace(self.demand, input_tokens=input_tokens))


def price(target: Target, past_overruns: Sequence[Overrun]) -> PricedRoute:
    tariff = routing.tariff(target.route, target.model, past_overruns, now=datetime.now(UTC))
    return PricedRoute(target, prices.vendor_of(target.route), tariff, tariff.rates())


def quote(request: ModelRequest, priced: PricedRoute) -> Quote:
    wire_format, body, prefix = request.wire_format, request.body | {"model": priced.target.model}, None
    try:
        demand = wire_format.demand(body, request.size, request.headers, priced.vendor)
        if request.prefixes and demand.input_tokens and request.size >= MIN_BYTES:
            betas = [value for name, value in request.headers.items() if name.lower().endswith("-beta")]
            prefix, saving = request.prefixes.look_up(
                wire_format, body, server=[priced.route.url, request.query, betas]
            )
            demand = replace(demand, input_tokens=demand.input_tokens - saving)
        worst = priced.tariff.worst_case(demand)
    except BadRequest as error:
        raise HttpError(400, "BadRequest", str(error)) from error
    except Unbounded as error:
        raise HttpError(400, "CostOverrun" if priced.tariff.overrun_refusal else "CostUnbounded", str(error)) from error
    priced.refuse_shared_storage(wire_format, body)
    return Quote(priced, body, demand, worst, prefix)


def body_to_send(wire_format: WireFormat, quoted: Quote, *, cap: int, input_tokens: int) -> Json:
    """A request that cannot cost more than was held for it."""
    body = wire_format.prepare(quoted.body, cap=cap, provider=quoted.priced.route)
    if not quoted.priced.vendor.takes_max_price:
        return body
    # This vendor picks among hosts with different prices, so rule out those above the price that was held.
    rates = quoted.priced.tariff.dearest(quoted.demand, input_tokens)
    held = {"prompt": rates.input, "completion": rates.output, "request": rates.request / 1_000_000}
    preferences = mapping(body.get("provider"))
    requested = mapping(preferences.get("max_price"))
    ceilings = {name: _lower_price(requested.get(name), float(rate)) for name, rate in held.items()}
    return body | {"provider": preferences | {"max_price": requested | ceilings}}


def _lower_price(requested: object, held: float) -> float:
    try:
        ceiling = float(str(requested))
    except ValueError:
        return held
    return ceiling if 0 <= ceiling < held else held
