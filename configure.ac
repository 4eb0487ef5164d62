AC_PREREQ([2.69])
AC_INIT([dapl-ng], [3.0.0])
AC_CONFIG_SRCDIR([dapl/transport.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
AC_PROG_LN_S
AC_USE_SYSTEM_EXTENSIONS
DAPL_REQUIRE_COMPILER([16], [22])
AC_SYS_LARGEFILE

dnl Without this, GCC's initialiser for one member of a union leaves the rest of it undefined, and
dnl such unions go to peers. Clang always zeroes it. It is in CC so that "make CFLAGS=..." keeps it.
DAPL_TRY_FLAGS([CC], [-fzero-init-padding-bits=unions])

dnl Clang's default for 32-bit PowerPC is a table of calls that is both writable and executable.
AC_CANONICAL_HOST
AS_CASE([$host_cpu], [powerpc], [DAPL_TRY_FLAGS([CC], [-msecure-plt])])

AM_PROG_AR
LT_INIT([disable-static pic-only])
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([pthread_create], [pthread])
DAPL_SEARCH_ATOMICS

DAPL_OPTIONAL_PACKAGE([verbs], [VERBS], [libibverbs librdmacm], [build the verbs providers])
DAPL_OPTIONAL_PACKAGE([ofi], [OFI], [libfabric >= 1.11], [build the libfabric provider])
DAPL_OPTIONAL_PACKAGE([cmocka], [CMOCKA], [cmocka], [build the tests])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])],
	[], [enable_werror=no])
AS_IF([test "$enable_werror" = yes], [WERROR_CFLAGS=-Werror])
AC_SUBST([WERROR_CFLAGS])

AC_ARG_ENABLE([assertions],
	[AS_HELP_STRING([--enable-assertions], [check lock and state preconditions, for tests])],
	[], [enable_assertions=no])
AS_IF([test "$enable_assertions" = yes],
	[AC_DEFINE([ENABLE_ASSERTIONS], [1], [A broken precondition aborts the process.])])

dnl The core and a transport are separate sources; only the linker can inline across them.
AC_ARG_ENABLE([lto], [AS_HELP_STRING([--disable-lto], [no link-time optimisation of providers])],
	[], [enable_lto=auto])
AS_IF([test "$enable_lto" != no], [
	DAPL_TRY_FLAGS([LTO_CFLAGS], [-flto -flto-partition=one -ffat-lto-objects])
	AS_IF([test -n "$LTO_CFLAGS"], [enable_lto=yes],
		[test "$enable_lto" = auto], [enable_lto=no],
		[AC_MSG_ERROR([--enable-lto needs GCC and its linker plugin])])
])
AC_SUBST([LTO_CFLAGS])

dnl Without this a prefetch for writing compiles to one for reading. CPUs that lack it ignore it.
AS_CASE([$host_cpu], [x86_64], [DAPL_TRY_FLAGS([DATA_PATH_CFLAGS], [-mprfchw])])
dnl Merging neighbouring fields into vectors takes more instructions, and stalls on recent stores.
DAPL_TRY_FLAGS([DATA_PATH_CFLAGS], [-fno-tree-slp-vectorize])
dnl GCC's own "rep movsq", for a copy whose size it can bound, is far slower than memcpy().
DAPL_TRY_FLAGS([DATA_PATH_CFLAGS], [-mstringop-strategy=libcall])
AC_SUBST([DATA_PATH_CFLAGS])

dnl Unlike Debian's, GNU's own ld writes a run path as DT_RPATH, which overrides LD_LIBRARY_PATH.
LDFLAGS="-Wl,--enable-new-dtags $LDFLAGS"

AC_ARG_ENABLE([relocatable],
	[AS_HELP_STRING([--disable-relocatable], [no relative paths in the tools and in dat2.pc])],
	[], [enable_relocatable=yes])
PC_PREFIX=$prefix
test "$prefix" != NONE || PC_PREFIX=$ac_default_prefix
AS_IF([test "$enable_relocatable" = yes], [
	DAPL_RELATIVE_PATH([dapl_path], [$bindir], [$libdir])
	RUNPATH_LDFLAGS="-Wl,-rpath,'\$\$ORIGIN/$dapl_path'"
	DAPL_RELATIVE_PATH([dapl_path], [$pkgconfigdir], [$prefix])
	PC_PREFIX="\${pcfiledir}/$dapl_path"
])
AC_SUBST([RUNPATH_LDFLAGS])
AC_SUBST([PC_PREFIX])

AS_IF([test "$enable_shared" = yes],
	[AC_DEFINE([LIBDAT2_IS_SHARED], [1], [Define if the tools link to a shared libdat2.])])

AC_CONFIG_FILES([Makefile dat/dat2.pc])
AC_OUTPUT

AC_MSG_NOTICE([$PACKAGE_STRING

	host:                   $host
	prefix:                 $prefix
	verbs providers:        $with_verbs
	libfabric provider:     $with_ofi
	tests:                  $with_cmocka
	shared libraries:       $enable_shared
	static libraries:       $enable_static
	link-time optimisation: $enable_lto
	relocatable:            $enable_relocatable
	assertions:             $enable_assertions
	warnings are errors:    $enable_werror
])
