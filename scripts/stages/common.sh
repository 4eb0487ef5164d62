# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# What the stages share: builds, and the places where a step can run.
# shellcheck disable=SC2034,SC2154 # scripts/test sets the folders, and the stages use the rest

isolate=$top/test/isolate
as_user=$top/test/as-user
dtest_options=(-P ofa-v2-shm --sizes '8,4K,1M' --iterations 20 --validate)

# configure_and_make FOLDER CONFIGURE-ARGUMENT...: enters the folder, and makes ${goals[@]} or all.
configure_and_make() {
	mkdir -p "$1" && cd "$1" || return
	if [[ ! -f Makefile || ! -f configure.arguments || $(<configure.arguments) != "${*:2}" ]]; then
		{ [[ ! -f Makefile ]] || make clean; } && "$top/configure" "${@:2}" || return
		echo "${*:2}" >configure.arguments
	fi
	make -j "$jobs" "${goals[@]}"
}

make_shared_build() {
	local folder=$work/$1 packages=(--with-{verbs,ofi,cmocka})
	local checked=(--enable-assertions --disable-lto) sanitizers=-fsanitize=address,undefined

	case $1 in
	release)
		configure_and_make "$folder" "${packages[@]}" --enable-werror &&
			make -j "$jobs" test-programs stress-programs
		;;
	sanitized)
		configure_and_make "$folder" "${packages[@]}" "${checked[@]}" "LDFLAGS=$sanitizers" \
			"CFLAGS=-O1 -g -fno-omit-frame-pointer -fno-sanitize-recover=all $sanitizers" &&
			make -j "$jobs" test-programs
		;;
	threads)
		local goals=("${@:2}" test/stress/stress test/env test/dat.conf)

		configure_and_make "$folder" "${packages[@]}" "${checked[@]}" LDFLAGS=-fsanitize=thread \
			'CFLAGS=-O1 -g -fsanitize=thread -Wno-tsan'
		;;
	esac
}

enter_build() {
	cd "$1" || exit
	# shellcheck source=../../test/env.in
	. test/env
}

# use_build release|sanitized: makes the build, if no other stage has, and enters it.
use_build() {
	prepare "build-$1" make_shared_build "$1"
	enter_build "$work/$1"
}

# Unpacks Debian's dapl, if no other stage has.
use_debian() {
	prepare debian "$top/test/interop/fetch"
	debian_dapl=$("$top/test/interop/fetch")
}

# listed_tests MAKE-EXPRESSION: evaluates it in the current build.
listed_tests() {
	make -s --eval "listed-tests: ; @echo $1" listed-tests | tail -n 1
}

# Within a step that is a function, this gives a program its time limit and its own network.
isolated() {
	bounded "$isolate" "$@"
}

# in_guest NAME SHELL-COMMAND...: a step that boots once, runs every command, and fails if any does.
in_guest() {
	local script

	printf -v script '(%s) || status=$?\n' "${@:2}"
	VM_TIMEOUT=${VM_TIMEOUT:-${step_seconds:-600}} \
		step "$1" "$top/test/vm/run" --discard "status=0; $script exit \$status"
}

# use_ofi_adapter NAME [FABRIC]: the drop-in file's adapters, and that one, in a file of the build.
use_ofi_adapter() {
	export DAT_TEST_ADAPTER=$1 DAT_OVERRIDE=$top_builddir/test/$stage.$1.conf
	LD_LIBRARY_PATH+=${OFI_TEST_LIBRARY_PATH:+:$OFI_TEST_LIBRARY_PATH}
	{
		cat "$top/providers/ofi/80-ofi.conf"
		(($# == 1)) || entry "$1" "$2" libdaploofi.so.2
	} >"$DAT_OVERRIDE.$BASHPID"
	mv "$DAT_OVERRIDE.$BASHPID" "$DAT_OVERRIDE"
}

# conformance NAME PROVIDER [PATTERN [VARIABLE=VALUE...]]: a step that runs the suite as an ordinary
# user. PROVIDER is shm, ring (shm without cross-memory attach), cma, scm, ucm, tcp, or ofi:FABRIC.
conformance() (
	local suite=(env "${@:4}" test/conformance/conformance "${3:-*}")

	export DAT_TEST_ADAPTER=ofa-v2-${2/ring/shm}
	case $2 in
	ring) export DAPL_SHM_CMA=0 ;;&
	tcp) use_ofi_adapter ofa-v2-tcp ;;&
	ofi:*) use_ofi_adapter ofa-v2-ofi-other "${2#ofi:}" ;;&
	shm | ring) step "$1" "$isolate" --user "${suite[@]}" ;;
	tcp | ofi:*) step "$1" "$isolate" --pair --user "${suite[@]}" ;;
	*) in_guest "$1" "${as_user@Q} ${suite[*]@Q}" ;;
	esac
)
