# `make bench` measures; nothing here is a test. `make check` only compiles the probes.
bench_probes = test/bench/counted test/bench/floor test/bench/objects test/bench/threads \
	test/bench/transfer
check_PROGRAMS += $(bench_probes)
EXTRA_DIST += test/bench/run test/bench/bench.py test/bench/chart.py test/bench/measure.py \
	test/bench/rows.py
CLEANFILES += performance.svg test/bench/old.conf

bench_pair = test/bench/pair.c test/bench/pair.h

check_LTLIBRARIES += test/bench/libsite.la
test_bench_libsite_la_SOURCES = $(bench_pair) test/bench/site.c test/bench/site.h
test_bench_libsite_la_CFLAGS = $(test_cflags)
test_bench_libsite_la_LIBADD = libdat2.la

test_bench_counted_CFLAGS = $(test_cflags)
test_bench_counted_LDFLAGS = $(test_ldflags)
test_bench_counted_LDADD = test/bench/libsite.la

test_bench_objects_CFLAGS = $(test_cflags)
test_bench_objects_LDFLAGS = $(test_ldflags)
test_bench_objects_LDADD = test/bench/libsite.la

test_bench_threads_CFLAGS = $(test_cflags)
test_bench_threads_LDFLAGS = $(test_ldflags)
test_bench_threads_LDADD = test/bench/libsite.la

test_bench_transfer_CFLAGS = $(test_cflags)
test_bench_transfer_LDFLAGS = $(test_ldflags)
test_bench_transfer_LDADD = test/bench/libsite.la

test_bench_floor_SOURCES = test/bench/floor.c $(bench_pair)
test_bench_floor_CFLAGS = $(test_cflags)

if HAVE_VERBS
bench_probes += test/bench/bare-cm
test_bench_bare_cm_SOURCES = test/bench/bare-cm.c $(bench_pair)
test_bench_bare_cm_CFLAGS = $(test_cflags) $(VERBS_CFLAGS)
test_bench_bare_cm_LDADD = $(VERBS_LIBS)
endif

PHONY_TARGETS += bench
bench: all $(bench_probes)
	@$(srcdir)/test/bench/run $(BENCH)
dist_doc_DATA += docs/performance.md docs/performance.svg

clean-local:
	rm -rf test/bench/tunables
