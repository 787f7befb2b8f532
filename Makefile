PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: demo test lint system-packages

demo: $(VENV)/.service
	$(BIN)/goosesight demo

test: $(VENV)/.dev system-packages
	$(BIN)/pytest -q

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.service: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

# The RealSense SDK's wheel links against the first two, the unit is tested under a real systemd, and pages
# in a real browser.
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
system-packages: $(VENV)/.dev
	@$(BIN)/python -c "import pyrealsense2" 2>/dev/null && command -v systemd-analyze >/dev/null && \
		command -v chromium >/dev/null || \
		{ $(SUDO) apt-get update -qq && $(SUDO) apt-get install -y -qq libusb-1.0-0 libudev1 systemd chromium; }
