"""Fetches a small chat model from its publisher, and writes it as an 8-bit GGUF file for llama.cpp.

llama.cpp's own converter needs PyTorch, gigabytes of it.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401 (teaches numpy the bfloat16 in which the weights are published)
import numpy as np
from safetensors.numpy import load_file

from hack.model import fetch

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"  # Apache-2.0
REVISION = "12fd25f77366fa6b3b4b768ec3050bf629380bac"
SHA256 = {
    "config.json": "8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a",
    "model.safetensors": "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c",
    "tokenizer.json": "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c",
}


def add_architecture(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any]) -> None:
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(Path(__file__).with_name("chat.jinja").read_text())


def add_weights(writer: gguf.GGUFWriter, config: dict[str, Any], weights: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for published_name, published in sorted(weights.items()):
        name = names[published_name.removesuffix(".weight")] + ".weight"
        weight = published.astype(np.float32)
        if name.endswith(("attn_q.weight", "attn_k.weight")):
            # The publisher rotates the two halves of a head against each other, and llama.cpp adjacent rows.
            weight = weight.reshape(-1, 2, head_size // 2, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)
        kind = gguf.GGMLQuantizationType.Q8_0 if weight.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(name, gguf.quantize(weight, kind), raw_dtype=kind)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    file = parser.parse_args().file
    file.parent.mkdir(parents=True, exist_ok=True)
    writer = gguf.GGUFWriter(file, "llama")
    with tempfile.TemporaryDirectory() as cache:
        files = fetch(REPOSITORY, REVISION, SHA256, cache)
        config = json.loads(files["config.json"].read_bytes())
        add_architecture(writer, config)
        add_tokenizer(writer, config, json.loads(files["tokenizer.json"].read_bytes()))
        add_weights(writer, config, load_file(files["model.safetensors"]))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    file.chmod(0o644)


if __name__ == "__main__":
    main()
