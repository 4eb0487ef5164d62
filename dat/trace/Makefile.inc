libdat2_la_SOURCES += \
	dat/trace/call.c \
	dat/trace/call.h \
	dat/trace/counters.c \
	dat/trace/counters.h \
	dat/trace/describe.c \
	dat/trace/describe.h \
	dat/trace/extensions.c \
	dat/trace/file.c \
	dat/trace/file.h \
	dat/trace/guard.c \
	dat/trace/guard.h \
	dat/trace/json.c \
	dat/trace/json.h \
	dat/trace/objects.c \
	dat/trace/objects.h \
	dat/trace/stats.c \
	dat/trace/stats.h \
	dat/trace/timeline.c \
	dat/trace/timeline.h \
	dat/trace/trace.c \
	dat/trace/trace.h

dist_doc_DATA += docs/tracing.md

TESTS += test/trace/trace.sh
EXTRA_DIST += test/trace/cases.py test/trace/trace.sh

check_PROGRAMS += test/trace/scenarios
test_trace_scenarios_SOURCES = test/trace/scenarios.c
test_trace_scenarios_CFLAGS = $(test_cflags)
test_trace_scenarios_LDFLAGS = $(test_ldflags)
test_trace_scenarios_LDADD = libdat2.la
