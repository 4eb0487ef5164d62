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
      - run: apt-get update && apt-get install -y --no-install-recommends bzip2 ca-certificates git
      # Debian 12 has GCC 12. This one is pointed at Debian's headers and libraries.
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-root-path: /opt/micromamba
          environment-name: gcc
          create-args: --channel conda-forge gcc_impl_linux-64=16 gxx_impl_linux-64=16
          init-shell: none
      - name: Make GCC 16 the default
        run: |
          prefix=/opt/micromamba/envs/gcc
          tools=$prefix/bin/x86_64-conda-linux-gnu
          for name in cc gcc c++ g++; do
            printf '#!/bin/sh\nexec %s --sysroot=/ "$@"\n' "$tools-$name" >"/usr/local/bin/$name"
            chmod +x "/usr/local/bin/$name"
          done
          ln -s "$tools-gcov" /usr/local/bin/gcov
          echo "$prefix/lib" >/etc/ld.so.conf.d/00-gcc.conf && ldconfig
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory '*'
      - run: ${{ matrix.command }}
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: logs-${{ strategy.job-index }}
          path: build/test/logs
