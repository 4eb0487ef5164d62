# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# The stage that builds with every configure switch and automake conditional both ways.
# shellcheck disable=SC2154 # scripts/test and common.sh set the variables

# The system as configure sees it when rdma-core, libfabric and cmocka are not installed.
bare=PKG_CONFIG_LIBDIR=/nonexistent

declare -A switches=(
	[on]="--with-verbs --with-ofi --with-cmocka --enable-werror --enable-lto --enable-relocatable
		--enable-static --enable-shared --enable-assertions"
	[off]="--without-verbs --without-ofi --without-cmocka --disable-werror --disable-lto
		--disable-relocatable --disable-static --disable-largefile --disable-dependency-tracking
		--disable-assertions"
	[mixed]="--without-verbs --with-ofi --with-cmocka --enable-werror dapl_cv_thread_pointer=no"
	[static]="--with-verbs --without-ofi --without-cmocka --enable-werror --enable-static
		--disable-shared"
	[bare]="--enable-werror $bare"
)

# The libraries that each must install.
declare -A installed_libraries=(
	[on]="libdaplofa libdaploofi libdaploscm libdaploshm libdaploucm libdat2"
	[off]="libdaploshm libdat2"
	[mixed]="libdaploofi libdaploshm libdat2"
	[static]="libdaplofa libdaploscm libdaploshm libdaploucm libdat2"
	[bare]="libdaploshm libdat2"
)

build_and_install() {
	rm -rf "$folder/install"
	# shellcheck disable=SC2086 # a list
	configure_and_make "$folder" --prefix="$folder/install" CFLAGS='-O0 -fexceptions' \
		${switches[$variant]}
	# The tests load providers, so they need shared libraries.
	[[ $variant == static ]] || make -j "$jobs" test-programs
	make install
	diff <(basename -s .la install/lib/*.la) <(xargs -n 1 <<<"${installed_libraries[$variant]}")
}

configure_afresh() {
	rm -rf "$folder" && mkdir -p "$folder" && cd "$folder" && "$top/configure" "$@"
}

test_refusals() {
	local feature folder=$top/build/options/refusals

	for feature in verbs ofi cmocka; do
		step "--with-$feature needs its library" refuses "error: --with-$feature needs" \
			configure_afresh "--with-$feature" "$bare"
	done
	step "--enable-lto needs GCC" refuses 'error: --enable-lto needs' \
		configure_afresh --enable-lto CC=clang-22
	step "an old GCC is refused" refuses 'error: dapl-ng needs GCC 16' configure_afresh CC=gcc-12
	step "an old Clang is refused" refuses 'error: dapl-ng needs GCC 16' configure_afresh CC=clang-14
	step "quickstart says what to do about it" refuses 'CC=clang-22 scripts/quickstart' \
		env CC=gcc-12 "$top/scripts/quickstart" "$folder"
	step "the summary says what was left out" says 'verbs providers: +no' configure_afresh "$bare"
}

switches_go_both_ways() {
	local name

	for name in $("$top/configure" --help | grep -oE -- '--(with|(en|dis)able)-[a-z-]+' |
		sed -E 's/--[a-z]+-//' | grep -Fx -f <(grep -oE '\(\[[a-z-]+\]' "$top/configure.ac" |
		tr -d '([]')); do
		echo "$name"
		grep -qE -- "--(with|enable)-$name\\b" <<<"${switches[*]}"
		grep -qE -- "--(without|disable)-$name\\b" <<<"${switches[*]}"
	done
	[[ $name ]]
}

conditionals_go_both_ways() {
	local name

	for name in $(git -C "$top" grep -hoP '^if !?\K\w+' -- '*Makefile.*' | sort -u); do
		grep -F "S[\"${name}_TRUE\"]=\"\"" "$top"/build/options/{on,off,mixed,static}/config.status
		grep -F "S[\"${name}_TRUE\"]=\"#\"" "$top"/build/options/{on,off,mixed,static}/config.status
	done
	[[ $name ]]
}

test_variant() {
	local folder=$top/build/options/$variant

	need "$variant: it builds and installs" build_and_install
	[[ $variant != static ]] || return 0
	step "$variant: its libraries pass the check" make -C "$folder" check-libraries
	step "$variant: the installed dtest runs" says PASSED isolated "$folder/install/bin/dtest" \
		--loopback "${dtest_options[@]}"
	[[ $variant != mixed ]] || step "the conformance suite passes" isolated make -C "$folder" check \
		TESTS=test/conformance/conformance VERBOSE=1
}

stage_options() {
	local variant

	for variant in on off mixed static bare; do
		(test_variant)
	done
	test_refusals
	step "every switch is given both ways" switches_go_both_ways
	step "every conditional was built both ways" conditionals_go_both_ways
}
