name: ci
on:
  pull_request:
  push: {branches: [main]}

permissions: {contents: read}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - uses: mamba-org/setup-micromamba@v2
        with: {micromamba-binary-path: /home/runner/.local/bin/micromamba}
      - run: echo /home/runner/.local/bin >> "$GITHUB_PATH"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/tagwright
          key: tools-${{ hashFiles('Cargo.lock', 'tests/requirements*.txt') }}
      - run: .ci/run
