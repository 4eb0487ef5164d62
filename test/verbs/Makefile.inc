EXTRA_DIST += test/verbs/adapters.sh test/verbs/guest.conf test/verbs/no-device.sh \
	test/verbs/opening.sh

if HAVE_VERBS
check_PROGRAMS += test/verbs/open-adapter
TESTS += test/verbs/no-device.sh
test_verbs_open_adapter_LDFLAGS = $(test_ldflags)
test_verbs_open_adapter_LDADD = libdat2.la

if HAVE_CMOCKA
check_PROGRAMS += test/verbs/units test/verbs/peers test/verbs/drivers
TESTS += test/verbs/units

test_verbs_units_CFLAGS = $(test_cflags) $(VERBS_CFLAGS)
test_verbs_units_LDFLAGS = $(test_ldflags)
test_verbs_units_LDADD = $(CMOCKA_LIBS)
test_verbs_units_SOURCES = \
	providers/verbs/path/message.c \
	common/table.c \
	test/verbs/fuzz-message.c \
	test/verbs/fuzz-message.h \
	test/verbs/units.c \
	test/verbs/wire.h

# These two need the guest, where scripts/test starts them.
test_verbs_harness = \
	test/conformance/harness/ends.c \
	test/conformance/harness/fixture.c \
	test/conformance/harness/ranks.c \
	$(harness_runner) \
	test/verbs/guest.c \
	test/verbs/guest.h

test_verbs_peers_CFLAGS = $(test_cflags) $(VERBS_CFLAGS)
test_verbs_peers_LDFLAGS = $(test_ldflags)
test_verbs_peers_LDADD = libdat2.la $(VERBS_LIBS) $(CMOCKA_LIBS)
test_verbs_peers_SOURCES = \
	$(test_verbs_harness) \
	test/verbs/cancel.c \
	test/verbs/data.c \
	test/verbs/liveness.c \
	test/verbs/loss.c \
	test/verbs/mock.c \
	test/verbs/mock.h \
	test/verbs/scm.c \
	test/verbs/timeouts.c \
	test/verbs/ucm.c

test_verbs_drivers_CFLAGS = $(test_verbs_peers_CFLAGS)
test_verbs_drivers_LDFLAGS = $(test_ldflags) -export-dynamic
test_verbs_drivers_LDADD = $(test_verbs_peers_LDADD)
test_verbs_drivers_SOURCES = \
	$(test_verbs_harness) \
	test/verbs/driver.c \
	test/verbs/driver.h \
	test/verbs/iwarp.c \
	test/verbs/rules.c
endif
endif
