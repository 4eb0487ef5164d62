# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# What test-arches, test-options and test-packages share. Each has jobs made of counted steps.
# shellcheck disable=SC2154 # they set top, work and all_jobs
# shellcheck source=../../scripts/packages.sh
. "$top/scripts/packages.sh"

# configure and libtool take far less time in dash than in bash.
export LC_ALL=C CONFIG_SHELL=/bin/sh
unset DAT_OVERRIDE LD_LIBRARY_PATH MAKEFLAGS
cores=${TEST_JOBS:-$(nproc)}
# shellcheck disable=SC2034 # they use it
dtest_options=(-P ofa-v2-shm --sizes '8,4K,1M' --iterations 20 --validate)

# step TITLE COMMAND...: the command runs in a subshell, and stops at its first failure. Do not use
# a step as a condition, which would switch that off.
step() {
	local log=$work/logs/$job.${1//[^[:alnum:]]/-}.log status

	(
		set -e
		"${@:2}"
	) </dev/null >"$log" 2>&1
	status=$?
	if ((status == 0)); then
		echo "ok: $job: $1" | tee -a "$results"
	else
		echo "FAILED: $job: $1 ($log)" | tee -a "$results"
		tail -n 40 "$log"
	fi
	return "$status"
}

# A step that the rest of its job depends on.
need() {
	step "$@"
	# shellcheck disable=SC2181 # see step
	(($? == 0)) || exit
}

# says PATTERN COMMAND...: the command succeeds, and a line of its output matches.
says() {
	local output status=0

	output=$("${@:2}" 2>&1) || status=$?
	echo "$output"
	((status == 0)) && grep -qE -- "$1" <<<"$output"
}

# refuses PATTERN COMMAND...: the command fails, and a line of its output matches.
refuses() {
	local output status=0

	output=$("${@:2}" 2>&1) || status=$?
	echo "$output"
	((status != 0)) && grep -qE -- "$1" <<<"$output"
}

# Runs a program with a time limit, in a network namespace that has only the loopback interface.
isolated() {
	local as_root=()

	((EUID == 0)) || as_root=(--map-root-user)
	timeout --kill-after=10 "${TEST_TIMEOUT:-1800}" unshare "${as_root[@]}" --net \
		sh -c '/bin/ip link set lo up && exec "$@"' sh "$@"
}

# Prints the address and the name of the release that this system runs.
debian_archive() {
	# shellcheck disable=SC2016 # apt expands them
	apt-get indextargets --format '$(REPO_URI) $(CODENAME)' \
		"Codename: $(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" | sed -n 1p
}

# build FOLDER CONFIGURE-ARGUMENT...
build() {
	mkdir -p "$1"
	cd "$1" || return
	"$top/configure" "${@:2}"
	make -j "$cores"
}

usage() {
	echo "usage: scripts/${0##*/} [JOB...]"
	echo "The jobs are: ${all_jobs[*]}"
}

# Sets jobs to those named, or to all.
choose_jobs() {
	local name

	[[ ${1:-} != --help ]] || { usage && exit; }
	for name; do
		[[ $name != *' '* && " ${all_jobs[*]} " == *" $name "* ]] || { usage >&2 && exit 2; }
	done
	jobs=("${@:-${all_jobs[@]}}")
	mkdir -p "$work/logs" && results=$(mktemp) || exit
	trap 'rm -f "$results"' EXIT
}

# run_jobs PACKAGE...: calls run_job for each job.
run_jobs() {
	install_packages iproute2 "$@" || exit
	[[ -x $top/configure ]] || autoreconf --install "$top" >"$work/logs/autoreconf.log" 2>&1 ||
		{ cat "$work/logs/autoreconf.log" && exit 1; }
	for job in "${jobs[@]}"; do
		(run_job)
	done
}

finish() {
	awk '/^ok/ { passed++ } /^FAILED/ { failed++ }
		END { printf "%d passed, %d failed, 0 skipped\n", passed, failed; exit failed || !passed }' \
		"$results"
}
