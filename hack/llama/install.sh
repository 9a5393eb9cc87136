#!/usr/bin/env bash
# Fills .dev/ with llama.cpp and a small model for it. Together they take 1 GB, so `make tools` leaves them out.
set -euo pipefail
. hack/steps.sh

server() {
  rm -rf .dev/llama
  python hack/conda.py .dev/llama requirements/conda-llama.txt
}

once .dev/llama "$(cksum <requirements/conda-llama.txt)" "Installing llama.cpp" server
once .dev/llama-model "$(cat hack/llama/{model.py,chat.jinja} | cksum)" "Fetching a small chat model" \
  python -m hack.llama.model .dev/llama-model/model.gguf
