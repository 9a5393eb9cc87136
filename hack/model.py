"""Fetches the local embedder from its publisher, and writes it to a folder as an 8-bit ONNX model.

The weights are put into a graph here because the usual exporter needs PyTorch, gigabytes of it.
"""

import argparse
import hashlib
import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

REPOSITORY = "ibm-granite/granite-embedding-107m-multilingual"  # Apache-2.0
REVISION = "d6cffd338414d6a1c1f5decfad5fec62eebc90d5"
SHA256 = {
    "model.safetensors": "ae6f20cc5dc433041118c900b652d87532e1335dade78c37765f0b94d1161283",
    "tokenizer.json": "7fc9e475f2ac473f070052d92b0c46ec2b91d9cd672935feb6fd837a65d33f78",
}
LAYERS, HEADS, WIDTH = 6, 12, 384
FIRST_POSITION = 2  # RoBERTa counts from after its padding token

# XLM-RoBERTa, for one text at a time. The text's vector is that of its first token.
_GRAPH = """
<ir_version: 10, opset_import: ["" : 20, "com.microsoft" : 1]>
embedder (int64[1, length] ids) => (float[1, {width}] vector) {{
    zero = Constant <value_int = 0> ()
    start = Constant <value_ints = [0]> ()
    length = Shape <start = 1> (ids)
    rows = Gather (words, ids)
    floats = Cast <to = 1> (rows)
    scales = Gather (word_scales, ids)
    tokens = Mul (floats, scales)
    places = Slice (positions, start, length)
    placed = Add (tokens, places)
    x0 = LayerNormalization <epsilon = 1e-12> (placed, norm_weight, norm_bias)
    {layers}
    first = Gather <axis = 1> (x{last}, zero)
    vector = LpNormalization (first)
}}"""
_LAYER = """
    seen{n} = com.microsoft.Attention <num_heads = {heads}> (x{n}, qkv{n}_weight, qkv{n}_bias)
    mixed{n} = MatMul (seen{n}, mix{n}_weight)
    y{n} = com.microsoft.SkipLayerNormalization <epsilon = 1e-12> (
        mixed{n}, x{n}, mix_norm{n}_weight, mix_norm{n}_bias, mix{n}_bias)
    wide{n} = MatMul (y{n}, up{n}_weight)
    active{n} = com.microsoft.BiasGelu (wide{n}, up{n}_bias)
    narrow{n} = MatMul (active{n}, down{n}_weight)
    x{next} = com.microsoft.SkipLayerNormalization <epsilon = 1e-12> (
        narrow{n}, y{n}, down_norm{n}_weight, down_norm{n}_bias, down{n}_bias)"""
_PARTS = {
    "qkv": ("attention.self.query", "attention.self.key", "attention.self.value"),
    "mix": ("attention.output.dense",),
    "mix_norm": ("attention.output.LayerNorm",),
    "up": ("intermediate.dense",),
    "down": ("output.dense",),
    "down_norm": ("output.LayerNorm",),
}


def fetch(repository: str, revision: str, checksums: dict[str, str], cache: str) -> dict[str, Path]:
    """Downloads each file that `checksums` names, and checks its SHA-256."""
    files = {name: Path(hf_hub_download(repository, name, revision=revision, cache_dir=cache)) for name in checksums}
    for name, path in files.items():
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != checksums[name]:
                sys.exit(f"{name} of {repository} does not have the expected checksum")
    return files


def tensors(published: dict[str, Any]) -> dict[str, Any]:
    def weight(name: str) -> Any:
        return published[name].astype(np.float32)

    # Nine tenths of the model is this table. With a scale per word, 8 bits lose next to nothing.
    words = weight("embeddings.word_embeddings.weight")
    scales = np.abs(words).max(axis=1, keepdims=True).clip(1e-9) / 127
    found = {
        "words": np.rint(words / scales).astype(np.int8),
        "word_scales": scales,
        "positions": weight("embeddings.position_embeddings.weight")[FIRST_POSITION:]
        + weight("embeddings.token_type_embeddings.weight")[0],
    }
    for kind in ("weight", "bias"):
        found[f"norm_{kind}"] = weight(f"embeddings.LayerNorm.{kind}")
        for n in range(LAYERS):
            for part, names in _PARTS.items():
                found[f"{part}{n}_{kind}"] = np.concatenate([weight(f"encoder.layer.{n}.{x}.{kind}") for x in names]).T
    return found


def main() -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # which it reads as it loads
    from onnxruntime.quantization import quantize_dynamic

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    layers = "".join(_LAYER.format(n=n, next=n + 1, heads=HEADS) for n in range(LAYERS))
    model = onnx.parser.parse_model(_GRAPH.format(width=WIDTH, layers=layers, last=LAYERS))
    with tempfile.TemporaryDirectory() as cache:
        files = fetch(REPOSITORY, REVISION, SHA256, cache)
        shutil.copyfile(files["tokenizer.json"], folder / "tokenizer.json")
        for name, tensor in tensors(load_file(files["model.safetensors"])).items():
            model.graph.initializer.append(onnx.numpy_helper.from_array(tensor, name))
    for index, node in enumerate(model.graph.node):
        node.name = f"node{index}"
    (folder / "model.onnx.data").unlink(missing_ok=True)  # it would be appended to
    quantize_dynamic(
        model,
        folder / "model.onnx",
        op_types_to_quantize=["Attention", "MatMul"],
        per_channel=True,
        reduce_range=True,  # without it, sums overflow on processors that lack VNNI
        use_external_data_format=True,  # so that the table is mapped, and only the words in use are read
        extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
    )
    for path in folder.iterdir():
        path.chmod(0o644)


if __name__ == "__main__":
    main()
