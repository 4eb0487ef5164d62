if HAVE_CMOCKA
# scripts/test builds and runs these; "make check" does neither.
stress_programs = test/stress/stress test/stress/faults test/stress/cycles
EXTRA_PROGRAMS = $(stress_programs)
CLEANFILES += $(stress_programs)

PHONY_TARGETS += stress-programs
stress-programs: $(stress_programs) $(lib_LTLIBRARIES) $(noinst_DATA)

stress_base_sources = \
	test/conformance/harness/control.c \
	test/conformance/harness/ends.c \
	test/conformance/harness/fixture.c \
	test/conformance/harness/ranks.c \
	test/stress/census.c \
	test/stress/census.h \
	test/stress/flow.c \
	test/stress/flow.h \
	test/stress/stress.c \
	test/stress/stress.h

# suites.sh sets the time limits.
test_stress_stress_CFLAGS = $(test_cflags) -DTEST_TIME_LIMIT_MS=-1
test_stress_stress_LDFLAGS = $(test_ldflags)
test_stress_stress_LDADD = libdat2.la $(CMOCKA_LIBS)
test_stress_stress_SOURCES = \
	$(stress_base_sources) \
	test/conformance/exclusions.c \
	$(harness_runner) \
	test/stress/garbage.c \
	test/stress/kill.c \
	test/stress/link.c \
	test/stress/process.c \
	test/stress/revoke.c \
	test/stress/scale.c \
	test/stress/scheduler.c \
	test/stress/soak.c \
	test/stress/threads.c \
	test/stress/users.c

test_stress_faults_CFLAGS = $(test_cflags)
test_stress_faults_LDFLAGS = $(test_ldflags)
test_stress_faults_LDADD = libdat2.la $(CMOCKA_LIBS)
test_stress_faults_SOURCES = \
	$(stress_base_sources) \
	test/stress/faults.c \
	test/stress/inject.c \
	test/stress/inject.h

# It is not linked to libdat2, which it loads.
test_stress_cycles_CFLAGS = $(test_cflags)
test_stress_cycles_LDFLAGS = $(test_ldflags)
test_stress_cycles_SOURCES = test/stress/census.c test/stress/cycles.c
endif

EXTRA_DIST += test/stress/suites.sh test/stress/tcp.conf test/stress/models/check test/stress/models/lock.pml \
	test/stress/models/memory.pml test/stress/models/rcu.pml test/stress/models/revoke.pml \
	test/stress/models/ring.pml test/stress/models/wake.pml test/stress/tcp.supp
