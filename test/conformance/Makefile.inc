EXTRA_DIST += test/conformance/without-cma.sh

# The main program of any suite that is written on the harness.
harness_runner = test/conformance/harness/runner.c test/conformance/harness/workers.c

# The suite is compiled once, for the program below and for dattest. Nothing refers to a test,
# which registers itself, so the linker must be told to take them all.
conformance_suite = test/conformance/libsuite.a
conformance_suite_ldflags = -Wl,--whole-archive,$(conformance_suite),--no-whole-archive

noinst_LIBRARIES = test/conformance/libsuite.a
test_conformance_libsuite_a_AR = $(AR) cr
test_conformance_libsuite_a_CFLAGS = $(test_cflags)
# Topics run in this order.
test_conformance_libsuite_a_SOURCES = \
	test/conformance/harness/allocator.c \
	test/conformance/harness/allocator.h \
	test/conformance/harness/assertions.h \
	test/conformance/harness/control.c \
	test/conformance/harness/control.h \
	test/conformance/harness/ends.c \
	test/conformance/harness/fixture.c \
	test/conformance/harness/fixture.h \
	test/conformance/harness/harness.h \
	test/conformance/harness/ranks.c \
	test/conformance/harness/state.h \
	test/conformance/harness/workers.c \
	test/conformance/harness/workers.h \
	test/conformance/exclusions.c \
	test/conformance/library.c \
	test/conformance/ia.c \
	test/conformance/attributes.c \
	test/conformance/handles.c \
	test/conformance/evd.c \
	test/conformance/cno.c \
	test/conformance/lmr.c \
	test/conformance/ep.c \
	test/conformance/connect.c \
	test/conformance/service_points.c \
	test/conformance/disconnect.c \
	test/conformance/dto.c \
	test/conformance/fence.c \
	test/conformance/delivery.c \
	test/conformance/delivery.h \
	test/conformance/protection.c \
	test/conformance/transfers.c \
	test/conformance/polled.c \
	test/conformance/progress.c \
	test/conformance/stopped.c \
	test/conformance/rmr.c \
	test/conformance/srq.c \
	test/conformance/immediate.c \
	test/conformance/atomics.c \
	test/conformance/counters.c \
	test/conformance/ud.c \
	test/conformance/allocation.c \
	test/conformance/threads.c \
	test/conformance/process.c \
	test/conformance/restrictions.c \
	test/conformance/consumers.c \
	test/conformance/mpi.c \
	test/conformance/model.c \
	test/conformance/timeouts.c

if HAVE_CMOCKA
check_PROGRAMS += test/conformance/conformance
TESTS += test/conformance/conformance test/conformance/without-cma.sh

test_conformance_conformance_SOURCES = test/conformance/harness/runner.c
test_conformance_conformance_CFLAGS = $(test_cflags)
test_conformance_conformance_LDFLAGS = $(test_ldflags) $(conformance_suite_ldflags)
test_conformance_conformance_LDADD = libdat2.la $(CMOCKA_LIBS)
EXTRA_test_conformance_conformance_DEPENDENCIES = $(conformance_suite)
endif
