#!/usr/bin/env bash
# SPDX-License-Identifier: BSD-2-Clause
# The conformance suite on shm, as it works where cross-memory attach is forbidden.
DAT_TEST_ADAPTER=ofa-v2-shm DAPL_SHM_CMA=0 exec "${top_builddir:?}/test/conformance/conformance" "$@"
