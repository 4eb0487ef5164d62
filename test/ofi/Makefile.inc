EXTRA_DIST += test/ofi/bench test/ofi/loss.sh test/ofi/opening.sh

# scripts/test runs these. They need network namespaces, so `make check` only builds them.
if HAVE_OFI
if HAVE_CMOCKA
check_PROGRAMS += test/ofi/suite
test_ofi_suite_CFLAGS = $(test_cflags) $(ofi_cflags) -DRANKS_MAX=32
test_ofi_suite_LDFLAGS = $(test_ldflags)
test_ofi_suite_LDADD = libcommon.la libdat2.la $(CMOCKA_LIBS)
test_ofi_suite_SOURCES = \
	dapl/inet.c \
	providers/ofi/buffer.c \
	providers/ofi/cq.c \
	providers/ofi/fabric.c \
	providers/ofi/library.c \
	providers/ofi/peer.c \
	test/conformance/exclusions.c \
	test/conformance/harness/control.c \
	test/conformance/harness/ends.c \
	test/conformance/harness/fixture.c \
	test/conformance/harness/ranks.c \
	$(harness_runner) \
	test/ofi/network.c \
	test/ofi/network.h \
	test/ofi/manners.c \
	test/ofi/wire.c \
	test/ofi/mesh.c \
	test/ofi/buffers.c \
	test/ofi/failures.c \
	test/ofi/probes.c \
	test/ofi/timeouts.c
endif
endif
