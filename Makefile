PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
MILTOOL := $(BIN)/miltool
EXPERIMENTS ?= table1 table2 table3 readings mrmr microarray yeoh rivals extended birds calibration assumption assumption_networks attention

.DEFAULT_GOAL := help
.PHONY: help install table1 reproduce experiments reference test lint stub site examples bench bench-all clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  make %-12s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

install: $(VENV)/.core ## Set up miltool in .venv; the other targets do so when they need it

table1: install ## Run Table 1 of the paper
	$(MILTOOL) run configs/table1.yaml

reproduce: table1 ## Run Tables 1 to 3; write results/comparison.md and results/report.html
	$(MILTOOL) run configs/table2.yaml
	$(MILTOOL) run configs/table3.yaml
	$(MILTOOL) rank results/table1 results/table2 results/table3 --format md > results/comparison.md
	$(MILTOOL) report results -o results/report.html

experiments: install ## Run every shipped experiment (the last two need PyTorch)
	for name in $(EXPERIMENTS); do $(MILTOOL) run configs/$$name.yaml || exit; done
	$(MILTOOL) report results -o results/report.html

reference: install ## For maintainers: run them into results/reference, which git tracks
	for name in $(EXPERIMENTS); do \
		$(MILTOOL) run configs/$$name.yaml --out results/reference --strict || exit; \
	done
	$(MILTOOL) rank results/reference/table[123] --format md > results/reference/comparison.md
	$(MILTOOL) report results/reference --force
	$(MILTOOL) rank results/reference/extended --metric auc --diagram docs/images/ranks.svg --force > /dev/null

# Reordered, the files with few but slow tests would come last, and leave a core idle.
test: $(VENV)/.test ## Run the tests
	$(BIN)/pytest -n auto --dist loadfile --no-loadscope-reorder -q

lint: $(VENV)/.lint ## Run ruff and mypy, and check the layers
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

stub: install ## Write the type stub again, after adding a public name
	$(BIN)/python -m tests.write_stub

site: $(VENV)/.site ## Build the manual as a site; open site/index.html
	rm -rf site
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs . site

examples: install ## Run the guides, and put their output in the manual (needs the extras)
	$(BIN)/python docs/tools/examples.py

bench: install ## Time each row of Tables 1 and 2 beside WEKA (needs a JDK and WEKA 3.6)
	$(BIN)/python -m benchmarks.rows

bench-all: bench ## Also time Table 1, workers, scaling, loading and the limits, and test the intervals
	for name in table1 workers growth scaling trees auto loading limits simulation probabilities evidence covariates survival survival_curves ratios sites populations sparse timing; do $(BIN)/python -m benchmarks.$$name || exit; done

clean: ## Remove the environment and the stored folds, but no replaced table
	rm -rf $(VENV) results/.store/own results/reference/.store
	find results -path 'results/.store/*.json' ! -path '*/replaced/*' -delete

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.site: $(VENV)/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@ $(VENV)/.core
