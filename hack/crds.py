"""Turns a kind's models into its CustomResourceDefinition."""

from typing import Any

from kubefirm.api.fields import Model, checked
from kubefirm.api.kinds import Kind
from kubefirm.api.names import GROUP, VERSION

Schema = dict[str, Any]


def crd(kind: Kind[Model]) -> dict[str, Any]:
    # An object with no status looks healthy to GitOps tools, so it gets one from its first moment.
    unseen = {"observedGeneration": -1}
    status = structural(kind.status)
    inbox = status["properties"]["inbox"]
    inbox["default"] = []  # so that a JSON patch can always append to it
    inbox["items"]["properties"]["verb"]["enum"] = list(kind.verbs)
    schema = {
        "description": kind.description,
        "type": "object",
        "required": ["spec"],
        "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object", "properties": {"name": {"type": "string", "maxLength": 63}}},
            "spec": {"description": "The desired state.", **structural(kind.spec)},
            "status": {"description": "The current state, as the controller reports it.", **status, "default": unseen},
        },
    } | (checked(*kind.rules) if kind.rules else {})
    columns = [
        {"name": column.name, "type": column.type, "jsonPath": column.path, "priority": int(column.wide)}
        for column in kind.columns
    ]
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.plural}.{GROUP}", "annotations": {"helm.sh/resource-policy": "keep"}},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": kind.name,
                "plural": kind.plural,
                "singular": kind.name.lower(),
                "categories": ["firm"],
            },
            "versions": [
                {
                    "name": VERSION,
                    "served": True,
                    "storage": True,
                    "subresources": {"status": {}},
                    "additionalPrinterColumns": columns,
                    "schema": {"openAPIV3Schema": schema},
                }
            ],
        },
    }


def structural(model: type[Model]) -> Schema:
    """The model's JSON schema as Kubernetes takes it: no references, no nulls, no titles."""
    schema = model.model_json_schema()
    return _inline(schema, schema.pop("$defs", {}))


def _inline(node: Schema, definitions: dict[str, Schema]) -> Schema:
    node = {key: value for key, value in node.items() if key != "title"}
    if options := node.pop("anyOf", None):
        (only,) = (option for option in options if option != {"type": "null"})
        return _inline(only | node, definitions)
    if reference := node.pop("$ref", None):
        return _inline(definitions[reference.rpartition("/")[2]] | node, definitions)
    if "description" in node:
        node["description"] = " ".join(node["description"].split())
    if node.get("default") in (None, "", [], {}):
        node.pop("default", None)
    if properties := node.get("properties"):
        node["properties"] = {name: _inline(child, definitions) for name, child in properties.items()}
    for key in ("items", "additionalProperties"):
        if key in node:
            node[key] = _inline(node[key], definitions)
    return node
