SHELL := bash
.DEFAULT_GOAL := help
.NOTPARALLEL:
.PHONY: help demo demo-llama up down test quick e2e lint generate bench chaos drill lock tools llama

DEV := . .dev/env &&
STEP := $(DEV) set -e && . hack/steps.sh && step
# Checkouts share one cluster, so they share its lock.
CLUSTER := $(DEV) hack/locked.sh /tmp/kubefirm-$(shell id -u).lock

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  make %-10s %s\n", $$1, $$2 }' Makefile

demo: up ## Run an example company on a local cluster; needs no API key
	@$(DEV) python hack/demo.py

demo-llama: up llama ## Run the writer on a real model, with llama.cpp in the cluster
	@$(CLUSTER) hack/images.sh llama
	@$(DEV) python hack/demo.py --llama

up: tools ## Start a local cluster if need be, and deploy the working tree to it
	@$(CLUSTER) hack/up.sh

down: tools ## Delete the local cluster and its data
	@$(CLUSTER) hack/cluster.sh down

test: lint llama ## Run lint, types and every test
	@$(DEV) pytest -q -n 2 --ignore tests/e2e
	@$(MAKE) --no-print-directory e2e

quick: tools ## Run the tests of the rules and the docs, in under 30 seconds
	@$(DEV) pytest -q -n 2 --dist worksteal tests/rules tests/docs

e2e: up llama ## Run the end-to-end tests alone
	@$(DEV) hack/browser.sh
	@$(CLUSTER) hack/images.sh llama claude-code frameworks busybox
	@$(DEV) pytest -q tests/e2e -n 3 -m "not disruptive"
	@$(DEV) pytest -q tests/e2e -m disruptive

lint: tools ## Check style, types, layers, generated files, the chart and the scripts
	@$(STEP) "ruff check" ruff check
	@$(STEP) "ruff format" ruff format --check
	@$(STEP) mypy mypy
	@$(STEP) lint-imports lint-imports
	@$(STEP) "generated files" python -m hack.generate --check
	@$(STEP) "helm lint" helm lint --strict charts/kubefirm --values hack/values.yaml
	@$(STEP) shellcheck shellcheck -x .ci/run hack/*.sh hack/llama/*.sh charts/kubefirm/files/*.sh
	@$(STEP) actionlint actionlint .github/workflows/*.yaml

generate: tools ## Write the CRDs, the field reference and the OpenAPI description
	@$(DEV) python -m hack.generate

bench: export VALUES := hack/bench/values.yaml
bench: up ## Measure speed against the baselines; ARGS="gateway --scale 0.1" runs less
	@$(DEV) python -m hack.bench $(ARGS)

chaos: up ## Check the promises under load and faults; ARGS="--seed 7 --issues 500 --faults 50"
	@$(CLUSTER) python -m hack.chaos $(ARGS)

drill: up ## Destroy the local cluster, build it again and restore its database
	@$(CLUSTER) python -m hack.drill

lock: tools ## Pin pyproject.toml's dependencies in requirements/; ARGS=--upgrade moves them on
	@$(DEV) hack/lock.sh $(ARGS)

tools: ## Install the Python packages and programs into .dev/
	@mkdir -p .dev && hack/locked.sh .dev/lock hack/tools.sh

llama: tools ## Install llama.cpp and a small model into .dev/, for tests/llama
	@$(DEV) hack/locked.sh .dev/lock hack/llama/install.sh
