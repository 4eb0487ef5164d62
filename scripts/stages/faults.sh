# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# Spoils a copy of a build in each way that the link or "make check-libraries" has to catch.
# shellcheck disable=SC2154 # arches.sh sets top, folder and cross_cc

copy_build() {
	rm -rf "$folder/spoilt"
	cp -a "$folder/build" "$folder/spoilt"
	cd "$folder/spoilt" || return
	printf '.text\n.long getpid\n.section .note.GNU-stack,"",%%progbits\n' |
		$cross_cc -c -xassembler - -o textrel.o
	echo 'void missing(void); void use(void) { missing(); }' |
		$cross_cc -c -fPIC -xc - -o missing.o
	sed 's/local:/dapl_ia_open;\n&/' "$top/providers/shm/libdaploshm.map" >wider.map
}

# relink VARIABLE=VALUE...: links the shm provider again, and checks it.
relink() {
	cd "$folder/spoilt" && rm -f libdapl_core.la libdaploshm.la &&
		make check-libraries lib_LTLIBRARIES=libdaploshm.la "$@"
}

# caught TITLE PATTERN VARIABLE=VALUE...
caught() {
	step "$1" refuses "$2" relink "${@:3}"
}

test_faults() {
	local map=-Wl,--version-script=$top/providers/shm/libdaploshm.map objects
	local lax="libdaploshm_la_LDFLAGS=-Wl,-z,relro,-z,now -version-info 2"

	need "a copy to spoil" copy_build
	objects="am_libdapl_core_la_OBJECTS=$(cd "$folder/spoilt" && find dapl -name '*.lo' \
		! -name '*extensions*' | sort | xargs)"

	step "the unspoilt copy passes" relink "$lax $map"
	caught "the link fails without extensions.c" 'ld: .*dapl_extensions' "$objects"
	caught "the link fails with a text relocation" 'read-only segment' LIBS=-Wl,textrel.o
	caught "the check fails without extensions.c" "extensions' entry point" "$objects" "$lax $map"
	caught "the check finds a text relocation" 'has text relocations' LIBS=-Wl,textrel.o "$lax $map"
	caught "the check finds an undefined symbol" 'has undefined' LIBS=-Wl,missing.o "$lax $map"
	caught "the check finds an extra export" 'exports differ' "$lax -Wl,--version-script=wider.map"
	caught "the check finds an executable stack" 'is executable' "$lax $map -Wl,-z,execstack"
	caught "the check finds lazy binding" 'lacks full RELRO' "$lax $map -Wl,-z,lazy"
	caught "the check finds no RELRO" 'lacks full RELRO' "$lax $map -Wl,-z,norelro"
	caught "the check finds a wrong soname" 'soname is wrong' "${lax%2}3 $map"
}
