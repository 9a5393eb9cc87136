"""Vendor profiles: how each provider caps, prices and fails a call. A new vendor is one entry in VENDORS.

OpenRouter's streaming guide says which hosted vendors stop generating when a stream is dropped. For llama.cpp, vLLM and
Ollama that is assumed. The top speeds are our own bounds.

Patterns are regular expressions. Those for errors are searched for in "STATUS BODY", whatever the letter case.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Literal, NamedTuple

EVERY_MODEL = "."
_TEN_PERCENT_MORE = Decimal("1.1")
_SMALL_MODEL_ON_A_GPU = 5000


class ChargedError(NamedTuple):
    pattern: str
    charged_for: Literal["input", "everything"]


class ReportedCharge(NamedTuple):
    field: str  # of the reply's usage
    usd: Decimal  # what one unit of it is worth


class ModelInfo(NamedTuple):
    """Where the vendor says that a model retires."""

    api: str
    path: str  # below the base URL; it gives a list of models, or with {model} only that one
    date_field: str
    has_every_name: bool  # so a model that is absent cannot be called


@dataclass(frozen=True)
class Vendor:
    name: str
    sources: tuple[str, ...] = ()  # what the profile was checked against
    hosts: str | None = None  # the host names that it is known by

    # Prices.
    catalogue: str | None = None  # its id in genai-prices. Without one, only declared prices apply
    resells_tiers: bool = False  # it has the service tiers of the vendors whose models it resells
    host_surcharge: tuple[str, Decimal] | None = None  # the hosts that cost more, and the factor
    region_surcharges: Mapping[str, Decimal] = field(default_factory=dict)  # by inference_geo
    charges_cache_writes: bool = True  # so with declared prices they cost more than other input, by default
    reported_charge: ReportedCharge | None = None
    most_fee: Decimal = Decimal(0)  # the share that its reported charge may add to the price
    takes_max_price: bool = False

    # Requests.
    prefers_responses: bool = False  # it can run a tool loop on /responses without storing anything
    completion_cap_models: str | None = None  # those whose chat cap is max_completion_tokens, not max_tokens
    uncapped_models: str | None = None  # those whose reasoning and tool calls no cap limits
    tokens_past_cap: int = 0
    takes_stream_options: bool = True
    counts_every_choice: bool = True
    adds_input_for: tuple[str, ...] = ()  # request fields with which it adds input of its own
    standard_tier: str | None = None  # what is sent in place of `auto`
    default_tier_varies: bool = False  # with the account's settings, so the standard one is always sent

    # Errors.
    no_credit: str = r"^402 |insufficient_quota|credit balance is too low"
    charged_errors: tuple[ChargedError, ...] = ()
    waives_failed_calls: bool = False  # even those that had generated something
    # Output tokens a second that none of its models reaches. Only for one that stops when a stream's connection drops.
    top_speed: int | None = None
    model_info: ModelInfo | None = None


_LLAMA_CPP = Vendor(
    "llama.cpp",
    sources=("github.com/ggml-org/llama.cpp: tools/server", "the server itself, in tests/llama"),
    charges_cache_writes=False,
    tokens_past_cap=16,  # with a draft model, it checks the cap only after a whole draft
    counts_every_choice=False,
    top_speed=_SMALL_MODEL_ON_A_GPU,
    charged_errors=(ChargedError("failed to parse input at pos", "everything"),),  # of what the model has written
)
# A server that no profile matches could be llama.cpp, or a proxy, so it gets the cautious side of each.
SELF_HOSTED = replace(
    _LLAMA_CPP,
    name="self-hosted",
    sources=(),
    top_speed=None,
    charges_cache_writes=True,
    completion_cap_models=r"^(gpt-[5-9]|o\d)",
)

_PROFILES = (
    Vendor(
        "openai",
        sources=("the openai SDK 3.77", "github.com/openai/openai-openapi"),
        hosts=r"([-\w]+\.)?api\.openai\.com",
        catalogue="openai",
        host_surcharge=(r"(?!mtls\.)[-\w]+\.api\.openai\.com", _TEN_PERCENT_MORE),
        prefers_responses=True,
        completion_cap_models=EVERY_MODEL,
        standard_tier="default",
        default_tier_varies=True,
        no_credit=r"insufficient_quota|credit_balance_exhausted|(spend|usage)_limit_exceeded|billing_not_active",
        top_speed=1500,
        model_info=ModelInfo("openai", "/models", "shutdown_date", has_every_name=True),
    ),
    Vendor(
        "azure",
        sources=("github.com/MicrosoftDocs/azure-ai-docs: the v1 API, priority processing, costs and errors",),
        hosts=r".+\.(azure-api\.net|(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn))",
        catalogue="azure",
        resells_tiers=True,
        prefers_responses=True,
        completion_cap_models=EVERY_MODEL,
        uncapped_models="^grok",
        standard_tier="default",
        default_tier_varies=True,
        charged_errors=(
            ChargedError(r'content_filter.*"param":\s*"prompt"|"param":\s*"prompt".*content_filter', "input"),
            ChargedError("context_length_exceeded", "input"),
            ChargedError("content_filter|^408 ", "everything"),
        ),
        top_speed=1500,
    ),
    Vendor(
        "anthropic",
        sources=("the anthropic SDK 2.25", "platform.claude.com/docs: errors and data residency"),
        hosts=r"api\.anthropic\.com",
        catalogue="anthropic",
        # The region is not pinned: older models refuse the field, and it would override a workspace's choice.
        region_surcharges={"us": _TEN_PERCENT_MORE},
        no_credit=r"^402 |credit balance is too low|specified (workspace )?API usage limits|spend_limit_reached",
        top_speed=500,
        model_info=ModelInfo("anthropic", "/v1/models/{model}", "retires_at", has_every_name=True),
    ),
    Vendor(
        "openrouter",
        sources=("github.com/OpenRouterTeam/docs: openapi.yaml, usage accounting, provider routing and errors",),
        hosts=r"(\w+\.)?openrouter\.ai",
        catalogue="openrouter",
        reported_charge=ReportedCharge("cost", Decimal(1)),
        most_fee=Decimal("0.05"),  # with a key of one's own at the model's host
        takes_max_price=True,
        prefers_responses=True,
        uncapped_models="^~?x-ai/",
        standard_tier="default",
        no_credit=r'^(?!.*in_flight_budget)(402 |.*(payment_required|"code":\s*402|key.limit))',
        waives_failed_calls=True,
        model_info=ModelInfo("openai", "/models", "expiration_date", has_every_name=False),
    ),
    Vendor(
        "gemini",
        sources=("ai.google.dev/gemini-api/docs/openai",),
        hosts=r"generativelanguage\.googleapis\.com",
        catalogue="google",
        # Not "quota": its ordinary rate limit says that too.
        no_credit=r"^402 |credits are depleted|monthly spending cap",
    ),
    Vendor(
        "xai",
        sources=("docs.x.ai: pricing, cost tracking and regions", "github.com/xai-org/xai-proto: chat.proto"),
        hosts=r"([-\w]+\.)?api\.x\.ai",
        catalogue="x-ai",
        host_surcharge=(r"us\.api\.x\.ai", _TEN_PERCENT_MORE),
        reported_charge=ReportedCharge("cost_in_usd_ticks", Decimal("1e-10")),
        prefers_responses=True,
        completion_cap_models=EVERY_MODEL,
        uncapped_models=EVERY_MODEL,
        no_credit=r"used all available credits|have any credits|out of credits",
        charged_errors=(ChargedError("violates usage guidelines", "everything"),),
    ),
    Vendor(
        "mistral",
        sources=("github.com/mistralai/platform-docs-public: the OpenAPI description, regions and tiers",),
        hosts=r"api\.(\w+\.)?mistral\.ai",
        catalogue="mistral",
        host_surcharge=(r"api\.\w+\.mistral\.ai", _TEN_PERCENT_MORE),
        takes_stream_options=False,  # it has answered 422 to them, and sends usage without being asked
        standard_tier="standard_only",
        model_info=ModelInfo("openai", "/models", "deprecation", has_every_name=False),
    ),
    Vendor(
        "deepseek",
        sources=("api-docs.deepseek.com: chat, the Responses guide and error codes",),
        hosts=r"api\.deepseek\.com",
        catalogue="deepseek",
        prefers_responses=True,
        top_speed=500,
    ),
    Vendor(
        "groq",
        sources=("github.com/groq/groq-python", "console.groq.com/docs: errors, spend limits and flex processing"),
        hosts=r"api\.groq\.com",
        catalogue="groq",
        completion_cap_models=EVERY_MODEL,
        standard_tier="on_demand",
        no_credit=r"blocked_api_access|spend_limit_reached|organization_delinquent",
        charged_errors=(ChargedError("tool_use_failed|json_validate_failed", "everything"),),
    ),
    _LLAMA_CPP,
    Vendor(
        "vllm",
        sources=("github.com/vllm-project/vllm 0.36: vllm/entrypoints",),
        charges_cache_writes=False,
        top_speed=_SMALL_MODEL_ON_A_GPU,
    ),
    Vendor(
        "ollama",
        sources=("github.com/ollama/ollama: openai, anthropic and server/routes.go",),
        charges_cache_writes=False,
        adds_input_for=("response_format",),  # a thinking model runs twice, and reads its own thinking
        top_speed=_SMALL_MODEL_ON_A_GPU,
    ),
    SELF_HOSTED,
)
VENDORS = {vendor.name: vendor for vendor in _PROFILES}
