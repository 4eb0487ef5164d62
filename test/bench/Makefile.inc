# `make bench` measures; nothing here is a test.
bench_probes = test/bench/floor test/bench/transfer
EXTRA_PROGRAMS = $(bench_probes)
CLEANFILES += $(bench_probes)

bench_pair = test/bench/pair.c test/bench/pair.h
bench_site = $(bench_pair) test/bench/site.c test/bench/site.h

test_bench_floor_SOURCES = test/bench/floor.c $(bench_pair)
test_bench_floor_CFLAGS = $(test_cflags)

test_bench_transfer_SOURCES = test/bench/transfer.c $(bench_site)
test_bench_transfer_CFLAGS = $(test_cflags)
test_bench_transfer_LDFLAGS = $(test_ldflags)
test_bench_transfer_LDADD = libdat2.la
