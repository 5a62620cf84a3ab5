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
  linux:
    name: make ${{ matrix.targets }}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        # test-shaders and test-fuzz use the shaders and exports that the tests before them left.
        targets: [demo, lint, test test-slow test-shaders test-fuzz, test-backend, test-web, test-install]
    env:
      CHROMIUM: /usr/bin/google-chrome
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      # The runner has no GPU, and make installs a software adapter with this.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      # The runner has Rust, with clippy and rustfmt.
      - uses: Swatinem/rust-cache@v2
        with:
          workspaces: wgpu -> ../.tools/cargo
          key: ${{ matrix.targets }}
      - run: make ${{ matrix.targets }}

  # The runners of these systems have no GPU to count on, so this stops short of running a model.
  wheel:
    name: Wheel on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        os: [macos-14, windows-2022]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install .
      - run: pteron inspect examples/fashion/model.pte
      - run: python -c "import pteron; print(pteron.devices())"
