"""Model providers and their prices, as a Company or the chart declares them."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from kubefirm.api.fields import (
    HeaderName,
    KeyRef,
    Line,
    Model,
    Money,
    Name,
    Url,
    checked,
    choice_of,
    duration_between,
    keyed_by,
    rule,
)
from kubefirm.api.vendors import VENDORS

Api = Literal["openai", "anthropic"]
ModelName = Annotated[str, Field(min_length=1, max_length=200)]

DEFAULT_URLS: dict[Api, str] = {
    "openai": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
}


# Without it, another vendor's key would be sent to the default URL.
_NO_URL = "baseURL is required when vendor differs from api"


VendorName = Annotated[str, choice_of(VENDORS)]
Tokens = Annotated[int, Field(ge=1, le=100_000_000)]


class TokenPrices(Model):
    input_per_million_usd: Money | None = None
    """Dollars per million input tokens."""
    output_per_million_usd: Money | None = None
    """Dollars per million output tokens, reasoning included."""
    cache_read_per_million_usd: Money | None = None
    """Dollars per million input tokens read from the provider's cache. Default: the input price."""
    cache_write_per_million_usd: Money | None = None
    """Dollars per million input tokens written to the provider's cache. Default: 1.25 times the input price."""
    long_cache_write_per_million_usd: Money | None = None
    """The write price for a cache that lasts an hour or more. Default: twice the input price, or the ordinary write
    price if that is higher."""


_HAS_PRICES = "has(self.inputPerMillionUSD) && has(self.outputPerMillionUSD)"


class LongContext(TokenPrices):
    model_config = ConfigDict(
        json_schema_extra=checked(rule(_HAS_PRICES, "give inputPerMillionUSD and outputPerMillionUSD"))
    )

    above_tokens: Tokens
    """If a call has more input tokens than this, these prices apply to all its tokens."""


class Price(TokenPrices):
    model_config = ConfigDict(
        json_schema_extra=checked(
            rule(
                "has(self.pricedAs) ? !has(self.longContext)"
                + "".join(f" && !has(self.{field.alias})" for field in TokenPrices.model_fields.values())
                + f" : {_HAS_PRICES}",
                "give either pricedAs, or inputPerMillionUSD and outputPerMillionUSD",
            )
        )
    )

    model: ModelName
    """The model's name, exactly as requests give it."""
    priced_as: ModelName | None = None
    """Use the prices of this model from the built-in catalogue, for example for an Azure deployment."""
    long_context: LongContext | None = None
    """The prices for a call with a long input."""
    context_window: Tokens | None = None
    """The most tokens that one call can have. It limits the hold for images and files. Default: the catalogue's
    value."""


class Provider(Model):
    model_config = ConfigDict(
        json_schema_extra=checked(rule("!has(self.vendor) || has(self.baseURL) || self.vendor == self.api", _NO_URL))
    )

    name: Name
    """The name that an Agent gives in adapter.provider."""
    api: Api
    """The API that the provider speaks."""
    base_url: Url | None = None
    """The base URL, in the form that the API's SDK takes. Default: OpenAI's or Anthropic's own URL."""
    vendor: VendorName | None = None
    """The vendor whose prices and billing rules apply. Default: detected from baseURL, or else self-hosted."""
    api_key_secret_ref: KeyRef | None = None
    """The Secret with the API key. Only the gateway reads it. Default: no key is sent."""
    api_key_header: HeaderName | None = None
    """The header for the key, such as api-key for Azure. Default: the API's usual header."""
    prices: Annotated[list[Price], Field(max_length=500, json_schema_extra=keyed_by("model"))] = []
    """Prices that add to or override the built-in catalogue. A model with no price cannot be called."""
    response_timeout: Annotated[str, duration_between("1s", "1h")] | None = None
    """How long the provider may stay silent during a call before it counts as unavailable. Default: 15m for a hosted
    vendor, and no limit for any other server."""
    reset_overruns: Line | None = None
    """To clear this provider's cost overruns after you fix their cause, set this to any new value."""

    @property
    def url(self) -> str:
        return (self.base_url or DEFAULT_URLS[self.api]).rstrip("/")
