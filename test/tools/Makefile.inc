tool_test_scripts = test/tools/common.sh test/tools/corruption.sh test/tools/dapltest.sh \
	test/tools/dtest.sh test/tools/dtestcm.sh test/tools/dtestsrq.sh test/tools/dtestx.sh \
	test/tools/endings.sh test/tools/listening.sh
TESTS += $(tool_test_scripts)
EXTRA_DIST += $(tool_test_scripts) test/tools/tools.sh test/tools/old-dat.conf \
	test/tools/old-tools.sh test/tools/records.py

# Without -rpath, libtool would make no shared object of a library that is not installed.
check_LTLIBRARIES += test/tools/libfaulty.la
test_tools_libfaulty_la_SOURCES = test/tools/faulty.c
test_tools_libfaulty_la_LIBADD = libdat2.la
test_tools_libfaulty_la_LDFLAGS = $(AM_LDFLAGS) -module -avoid-version -rpath /nowhere

if HAVE_CMOCKA
check_PROGRAMS += test/tools/figures
TESTS += test/tools/figures
test_tools_figures_SOURCES = test/tools/figures.c
test_tools_figures_CFLAGS = $(test_cflags)
test_tools_figures_LDADD = $(tool_libraries) $(CMOCKA_LIBS)
test_tools_figures_LDFLAGS = $(test_ldflags)
endif
