noinst_LTLIBRARIES += tools/lib/libwriter.la
tools_lib_libwriter_la_SOURCES = tools/lib/writer.c tools/lib/writer.h

noinst_LTLIBRARIES += tools/lib/libtester.la
tools_lib_libtester_la_SOURCES = \
	tools/lib/adapter.c tools/lib/adapter.h \
	tools/lib/bench.c tools/lib/bench.h \
	tools/lib/exchange.c tools/lib/exchange.h \
	tools/lib/link.c tools/lib/link.h \
	tools/lib/meeting.c tools/lib/meeting.h \
	tools/lib/options.c tools/lib/options.h \
	tools/lib/pattern.c tools/lib/pattern.h \
	tools/lib/peer.c tools/lib/peer.h \
	tools/lib/queue.c tools/lib/queue.h \
	tools/lib/report.c tools/lib/report.h \
	tools/lib/session.c tools/lib/session.h \
	tools/lib/tool.c tools/lib/tool.h \
	tools/lib/watch.c tools/lib/watch.h

tool_libraries = tools/lib/libtester.la tools/lib/libwriter.la libdat2.la

bin_PROGRAMS += dtest dtestx dtestcm dtestsrq dapltest

dtest_SOURCES = tools/dtest/dtest.c tools/dtest/sweep.c tools/dtest/sweep.h
dtest_LDADD = $(tool_libraries)
dtest_LDFLAGS = $(tool_ldflags)

dtestx_SOURCES = tools/dtest/dtestx.c
dtestx_LDADD = $(tool_libraries)
dtestx_LDFLAGS = $(tool_ldflags)

dtestcm_SOURCES = tools/dtest/dtestcm.c
dtestcm_LDADD = $(tool_libraries)
dtestcm_LDFLAGS = $(tool_ldflags)

dtestsrq_SOURCES = tools/dtest/dtestsrq.c
dtestsrq_LDADD = $(tool_libraries)
dtestsrq_LDFLAGS = $(tool_ldflags)

dapltest_SOURCES = tools/dapltest/dapltest.h tools/dapltest/function.c tools/dapltest/limit.c \
	tools/dapltest/main.c tools/dapltest/performance.c tools/dapltest/server.c \
	tools/dapltest/transaction.c
dapltest_LDADD = $(tool_libraries)
dapltest_LDFLAGS = $(tool_ldflags)

dist_man_MANS += man/dtest.1 man/dtestx.1 man/dtestcm.1 man/dtestsrq.1 man/dapltest.1
