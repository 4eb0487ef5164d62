# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# Every library of this build passes test/arches/check-libraries.
MAKEFLAGS='' exec make -sC "${top_builddir:?}" check-libraries
