# DAPL_REQUIRE_COMPILER(GCC-VERSION, CLANG-VERSION)
# Stops unless CC is one of the two, of that major version or a later one.
AC_DEFUN([DAPL_REQUIRE_COMPILER], [
	AC_MSG_CHECKING([whether $CC is GCC $1, Clang $2 or later])
	AC_COMPILE_IFELSE([AC_LANG_SOURCE([[
#if defined __clang__ ? __clang_major__ < $2 : __GNUC__ < $1
#error too old
#endif
int recent;
	]])], [AC_MSG_RESULT([yes])], [
		AC_MSG_RESULT([no])
		AC_MSG_ERROR([$PACKAGE_NAME needs GCC $1, Clang $2 or later, but $CC is
    $($CC --version 2>&1 | sed 1q)
Install one of them and name it, as in CC=gcc-$1 or CC=clang-$2.])
	])
])

# DAPL_TRY_FLAGS(VARIABLE, FLAGS)
# Appends FLAGS to VARIABLE if a program builds with them and draws no warning.
AC_DEFUN([DAPL_TRY_FLAGS], [
	AC_MSG_CHECKING([whether $CC accepts $2])
	dapl_saved_cflags=$CFLAGS
	CFLAGS="$CFLAGS -Werror $2"
	AC_LINK_IFELSE([AC_LANG_PROGRAM()],
		[AC_MSG_RESULT([yes]); $1="$$1 $2"],
		[AC_MSG_RESULT([no])])
	CFLAGS=$dapl_saved_cflags
])

# DAPL_OPTIONAL_PACKAGE(OPTION, PREFIX, MODULES, HELP)
# Adds --with-OPTION and the conditional HAVE_PREFIX. Asking for what is absent is an error.
AC_DEFUN([DAPL_OPTIONAL_PACKAGE], [
	AC_ARG_WITH([$1], [AS_HELP_STRING([--with-$1], [$4 @<:@default: if found@:>@])],
		[], [with_$1=auto])
	AS_IF([test "$with_$1" != no], [
		PKG_CHECK_MODULES([$2], [$3], [with_$1=yes], [
			AS_IF([test "$with_$1" = yes], [AC_MSG_ERROR([--with-$1 needs $3])])
			with_$1=no
		])
	])
	AM_CONDITIONAL([HAVE_$2], [test "$with_$1" = yes])
])

# DAPL_RELATIVE_PATH(VARIABLE, FROM, TO)
# Sets VARIABLE to the path from one installation directory to another.
AC_DEFUN([DAPL_RELATIVE_PATH], [
	$1=$(
		test "$prefix" != NONE || prefix=$ac_default_prefix
		test "$exec_prefix" != NONE || exec_prefix=$prefix
		from=$2 to=$3
		for pass in 1 2 3; do
			eval "from=\"$from\" to=\"$to\""
		done
		realpath --canonicalize-missing --no-symlinks --relative-to="$from/" "$to/"
	) || AC_MSG_ERROR([--enable-relocatable needs GNU realpath])
])

# DAPL_SEARCH_ATOMICS
# Adds libatomic to LIBS where the CPU lacks atomics of some size.
AC_DEFUN([DAPL_SEARCH_ATOMICS], [
	AC_MSG_CHECKING([for library containing atomics])
	dapl_saved_libs=$LIBS
	for dapl_library in "" -latomic missing; do
		test "$dapl_library" != missing || AC_MSG_ERROR([this CPU needs libatomic])
		LIBS="$dapl_library $dapl_saved_libs"
		AC_LINK_IFELSE([AC_LANG_PROGRAM([_Atomic char small; _Atomic long long large;],
			[small++; large++;])], [break])
	done
	AC_MSG_RESULT([${dapl_library:-none required}])
])
