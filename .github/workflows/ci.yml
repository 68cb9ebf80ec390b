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
  run:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    container:
      image: debian:bookworm # its clang-format and clang-tidy are those that the code is held to
      # --init reaps the orphans that tests make. The sanitizers trace their own process, and
      # ThreadSanitizer of GCC 12 needs addresses that are not randomized.
      options: --init --shm-size 2g --cap-add SYS_PTRACE --security-opt seccomp=unconfined
    steps:
      - run: apt-get update && apt-get install -y bzip2 ca-certificates curl git
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$PWD"
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: setarch --addr-no-randomize .ci/run
