name: test

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.command }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    container:
      image: debian:12
      # The tests make network namespaces, and the package test a chroot.
      options: --privileged --init
    strategy:
      fail-fast: false
      matrix:
        command:
          - scripts/test
          - scripts/test arches
          - scripts/test options
          - scripts/test packages
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory '*'
      - run: ${{ matrix.command }}
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: logs-${{ strategy.job-index }}
          path: build/test/logs
