bin_PROGRAMS += dattest
dattest_SOURCES = \
	tools/dattest/channel.c \
	tools/dattest/channel.h \
	tools/dattest/host.c \
	tools/dattest/host.h \
	tools/dattest/main.c \
	tools/dattest/results.c \
	tools/dattest/results.h \
	tools/dattest/supervisor.c \
	tools/dattest/supervisor.h
dattest_LDADD = $(tool_libraries)
dattest_LDFLAGS = $(tool_ldflags) $(conformance_suite_ldflags)
EXTRA_dattest_DEPENDENCIES = $(conformance_suite)
dist_man_MANS += man/dattest.1

include test/dattest/Makefile.inc
