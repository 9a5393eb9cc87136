"""The gateway's OpenAPI description, from its registries, models and limits."""

from collections.abc import Iterator
from importlib.metadata import version
from re import findall
from typing import Any

from pydantic import BaseModel

from kubefirm.api.document_files import FILE_LIMIT
from kubefirm.api.names import READ_HEADER, READ_ROOT, READER_ACCOUNT
from kubefirm.gateway import runs
from kubefirm.gateway.history import ROUTES
from kubefirm.gateway.mcp import endpoint
from kubefirm.gateway.providers import WIRE_FORMATS
from kubefirm.gateway.proxy import routes
from kubefirm.gateway.retrieval import embeddings
from kubefirm.gateway.tools import TOOLS
from kubefirm.rules.work import triggers
from kubefirm.rules.work.results import Result
from kubefirm_adapters import wire

Json = dict[str, Any]

JSON = "application/json"
TEXT = {"type": "string"}
BEARERS = {
    "pod": f"A pod's projected token for the audience {wire.AUDIENCE}.",
    "run": "A run token. It is also taken in X-Api-Key.",
    "trigger": "The token in the trigger's Secret.",
    "controller": "The controller's own token.",
    "embedder": "The embedder's own token.",
}
ACCOUNTS = sorted({route.account for route in ROUTES.values()})
# What each wire format requires beside `model`. The provider defines the rest.
_MESSAGES = {"messages": {"type": "array", "items": {"type": "object"}}}
_INPUT = {"input": {"type": ["string", "array"]}}
FIELDS: dict[str, Json] = {"chat": _MESSAGES, "messages": _MESSAGES, "responses": _INPUT, "embeddings": _INPUT}


def record(required: Json, **optional: Json) -> Json:
    return {"type": "object", "required": list(required), "properties": required | optional}


def body(schema: Json, limit: int, media_type: str = JSON) -> Json:
    return {"required": True, "x-max-bytes": limit, "content": {media_type: {"schema": schema}}}


def query(model: type[BaseModel]) -> Iterator[Json]:
    schema = model.model_json_schema()
    for name, field in schema["properties"].items():
        # A parameter is never null: it is left out.
        shapes = [shape for shape in field.get("anyOf", [field]) if shape.get("type") != "null"]
        shape = {key: value for key, value in shapes[0].items() if key != "title"}
        shape |= {} if field.get("default") is None else {"default": field["default"]}
        yield {"name": name, "in": "query", "required": name in schema.get("required", ()), "schema": shape}


def mcp_message() -> Json:
    calls = [record({"name": {"const": name}, "arguments": tool.schema}) for name, tool in TOOLS.items()]
    methods = {"type": "string", "enum": ["initialize", "ping", "tools/list", "tools/call"]}
    required = {"jsonrpc": {"const": "2.0"}, "method": methods}
    return record(required, id={"type": ["integer", "string"]}, params={"anyOf": [*calls, {"type": "object"}]})


def operations() -> Iterator[tuple[str, str, str | None, str, Json]]:
    """Method, path, credential, summary, and the rest."""
    yield "post", wire.START, "pod", "Trade a pod's identity for its run's token and brief", {}
    yield "get", wire.BRIEF, "run", "The run's brief", {}
    output = body(runs.Output.model_json_schema(), runs.RESULT_LIMIT)
    yield "post", wire.LOG, "run", "Keep the end of the run's output so far", {"requestBody": output}
    result = body(Result.model_json_schema(), runs.RESULT_LIMIT)
    yield "post", wire.RESULT, "run", "End the run", {"requestBody": result}
    for wire_format in WIRE_FORMATS:
        model = {"model": TEXT | {"minLength": 1, "maxLength": 200}}
        call = {"requestBody": body(record(model | FIELDS[wire_format.name]), routes.REQUEST_LIMIT)}
        prefix = routes.PREFIXES[wire_format.api]
        yield "post", prefix + wire_format.path, "run", f"A metered call in the provider's {wire_format.name} API", call
        if wire_format.count_path:
            yield "post", prefix + wire_format.count_path, "run", "Count a request's tokens, at no cost", call
    for path in (f"{wire.OPENAI}/models", f"{wire.ANTHROPIC}/v1/models"):
        yield "get", path, "run", "The models that the agent may call", {}
    message = body(mcp_message(), endpoint.BODY_LIMIT)
    yield "post", wire.MCP, "run", "The agent's tools, over MCP", {"requestBody": message}
    yield "post", "/hooks/{namespace}/{name}", "trigger", "File an Issue", {"requestBody": body({}, triggers.MAX_BYTES)}
    yield "get", f"{READ_ROOT}/namespaces", READER_ACCOUNT, "Every company; for the release namespace's reader", {}
    for name, route in ROUTES.items():
        rest: Json = {"parameters": list(query(route.parameters))}
        if route.method == "POST":
            rest["requestBody"] = body(TEXT | {"format": "binary"}, FILE_LIMIT, "application/octet-stream")
        yield route.method.lower(), f"{READ_ROOT}/{{namespace}}/{name}", route.account, f"The plugin's {name}", rest
    yield "get", "/internal/secrets/{namespace}/{name}", "controller", "The names of a Secret's keys", {}
    texts = body(embeddings.Texts.model_json_schema(), embeddings.BODY_LIMIT)
    yield "post", "/internal/embeddings/{company}", "embedder", "Metered vectors for texts", {"requestBody": texts}
    for path in ("/healthz", "/readyz"):
        yield "get", path, None, "Fails once the outbox worker has died", {}


def description() -> Json:
    paths: dict[str, Json] = {}
    for method, path, credential, summary, rest in operations():
        in_path = [{"name": name, "in": "path", "required": True, "schema": TEXT} for name in findall(r"{(\w+)}", path)]
        error = {"$ref": f"#/components/responses/{'McpError' if path == wire.MCP else 'Error'}"}
        paths.setdefault(path, {})[method] = {
            "summary": summary,
            "security": [{credential: []}] if credential else [],
            **rest,
            "parameters": in_path + rest.get("parameters", []),
            "responses": {"2XX": {"description": "Done."}, "4XX": error, "5XX": error},
        }
    schemes = {name: {"type": "http", "scheme": "bearer", "description": text} for name, text in BEARERS.items()}
    for name in ACCOUNTS:
        text = f"A token of the ServiceAccount {name} in that namespace."
        schemes[name] = {"type": "apiKey", "in": "header", "name": READ_HEADER, "description": text}
    errors = {
        "Error": (f"A provider's error, or with the header {wire.REASON_HEADER} the gateway's.", ["string", "null"]),
        "McpError": ("The gateway's error, or one of JSON-RPC.", ["string", "integer"]),
    }
    responses = {
        name: {
            "description": text,
            "content": {JSON: {"schema": record({"error": record({"message": TEXT}, code={"type": code})})}},
        }
        for name, (text, code) in errors.items()
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Kubefirm gateway", "version": version("kubefirm")},
        "paths": paths,
        "components": {"securitySchemes": schemes, "responses": responses},
    }
