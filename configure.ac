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
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
AM_PROG_AR
LT_INIT([disable-static pic-only])
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([pthread_create], [pthread])

AC_MSG_CHECKING([for __builtin_thread_pointer])
AC_LINK_IFELSE([AC_LANG_PROGRAM([void *volatile self;], [self = __builtin_thread_pointer();])], [
	AC_MSG_RESULT([yes])
	AC_DEFINE([HAVE_BUILTIN_THREAD_POINTER], [1], [A thread can name itself without a call.])
], [AC_MSG_RESULT([no])])

DAPL_OPTIONAL_PACKAGE([verbs], [VERBS], [libibverbs librdmacm], [build the verbs providers])
DAPL_OPTIONAL_PACKAGE([ofi], [OFI], [libfabric >= 1.11], [build the libfabric provider])
DAPL_OPTIONAL_PACKAGE([cmocka], [CMOCKA], [cmocka], [build the tests])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])],
	[], [enable_werror=no])
AS_IF([test "$enable_werror" = yes], [WERROR_CFLAGS=-Werror])
AC_SUBST([WERROR_CFLAGS])

dnl The core and a transport are separate sources; only the linker can inline across them.
AC_ARG_ENABLE([lto], [AS_HELP_STRING([--disable-lto], [no link-time optimisation of providers])],
	[], [enable_lto=yes])
AS_IF([test "$enable_lto" = yes], [
	DAPL_TRY_FLAGS([LTO_CFLAGS], [-flto -flto-partition=one -ffat-lto-objects])
	AS_IF([test -z "$LTO_CFLAGS"], [enable_lto=no])
])
AC_SUBST([LTO_CFLAGS])

dnl Without this a prefetch for writing compiles to one for reading. CPUs that lack it ignore it.
AS_CASE([$host_cpu], [x86_64], [DAPL_TRY_FLAGS([DATA_PATH_CFLAGS], [-mprfchw])])
dnl Merging neighbouring fields into vectors takes more instructions, and stalls on recent stores.
DAPL_TRY_FLAGS([DATA_PATH_CFLAGS], [-fno-tree-slp-vectorize])
AC_SUBST([DATA_PATH_CFLAGS])

AC_CONFIG_FILES([Makefile dat/dat2.pc])
AC_OUTPUT

AC_MSG_NOTICE([$PACKAGE_STRING

	prefix:                 $prefix
	verbs providers:        $with_verbs
	libfabric provider:     $with_ofi
	tests:                  $with_cmocka
	link-time optimisation: $enable_lto
])
