name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    name: make ${{ matrix.target }} (Python ${{ matrix.python }})
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: test, python: "3.11" }
          - { target: test, python: "3.13" }
          - { target: test-slow, python: "3.13" }
          - { target: test-pooled, python: "3.13" }
          - { target: test-deploy, python: "3.13" }
          - { target: test-frameworks, python: "3.13" }
          - { target: soak ARGS=--short, python: "3.13" }
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 0  # tests/release runs the released commit
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      # It installs what the tests need, then runs make.
      - run: bash .ci/run ${{ matrix.target }}
