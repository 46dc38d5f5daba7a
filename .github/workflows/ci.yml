name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  tests:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
      - name: Install torch without CUDA
        run: python3 -m venv .venv && .venv/bin/pip install -q torch==2.13.0 --index-url https://download.pytorch.org/whl/cpu
      - run: .ci/run

  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - id: cskspec
        uses: ./
        with:
          spec: |
            specs/*
            examples/*/spec.yaml
      - name: Check that the specs are tidy
        env:
          CSKSPEC: ${{ steps.cskspec.outputs.executable }}
        run: '"$CSKSPEC" fmt --check specs/* examples/*/spec.yaml'

  compile:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: ./
        with:
          command: compile
          spec: specs/quickstart.yaml
      - uses: ./
        with:
          command: verify
          spec: specs/quickstart.yaml
          patch: build/patch.safetensors
          cache: "false"  # the step above has restored it
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: quickstart
          path: build
