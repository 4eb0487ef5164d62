# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# The stages that test the guest's other stacks. See docs/developer/guest.md.
# shellcheck disable=SC2034,SC2154 # the variables are shared with scripts/test and common.sh

define_stage new-kernel extra "conformance and Debian's programs on the newest Linux of backports"
define_stage new-rdma-core extra "the same on the newest rdma-core"
define_stage siw extra "the same on Soft-iWARP, with cma alone" gcc-12 libelf1 xz-utils

groups[stacks]="new-kernel new-rdma-core siw"

# on_stack PROVIDER...: the stage's name is the stack's.
on_stack() {
	local provider providers=$*

	export VM_STACK=$stage
	use_build release
	use_debian
	for provider; do
		conformance "$provider" "$provider"
	done
	INTEROP_ONLY=${INTEROP_ONLY:-"^(${providers// /|})"} \
		in_guest programs "${top@Q}/test/interop/suites.sh guest ${debian_dapl@Q}"
}

stage_new_kernel() { on_stack cma scm ucm; }
stage_new_rdma_core() { on_stack cma scm ucm; }

stage_siw() {
	on_stack cma
	in_guest rules "DAT_OVERRIDE=${top@Q}/test/verbs/guest.conf DAT_TEST_ADAPTER=cma \
		test/verbs/drivers 'iwarp.*'"
}
