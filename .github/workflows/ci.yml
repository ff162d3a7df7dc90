name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          # The upgrade tests install each earlier release from its commit.
          fetch-depth: 0
      - run: .ci/run
