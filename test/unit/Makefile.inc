EXTRA_DIST += \
	$(unit_scripts) \
	test/unit/abi-check \
	test/unit/datconf \
	test/unit/fuzz \
	test/unit/fuzz-parser.c \
	test/unit/registry.sh \
	test/unit/stock-check

unit_scripts = test/unit/datconf.sh test/unit/datinfo.sh test/unit/host.sh test/unit/library.sh
TESTS += $(unit_scripts)

# The fakes are built beside libdat2. The second is like a provider of dapl 2.1: it has no
# descriptor and does not link libdat2.
fake_sources = test/unit/fake.c test/unit/fake.h
fake_ldflags = $(AM_LDFLAGS) -module -avoid-version -shared -rpath $(abs_top_builddir)
check_LTLIBRARIES += libdatfake.la libdatfakeold.la
libdatfake_la_SOURCES = $(fake_sources) test/unit/fake-descriptor.c
libdatfake_la_LDFLAGS = $(fake_ldflags)
libdatfake_la_LIBADD = libdat2.la
libdatfakeold_la_SOURCES = $(fake_sources)
libdatfakeold_la_LDFLAGS = $(fake_ldflags)

check_PROGRAMS += test/unit/client
test_unit_client_SOURCES = test/unit/client.c
test_unit_client_LDFLAGS = $(test_ldflags)

if HAVE_CMOCKA
unit_programs = test/unit/dispatch test/unit/linked test/unit/ofi-wire test/unit/open \
	test/unit/parser test/unit/select test/unit/settings test/unit/swrc/swrc
check_PROGRAMS += $(unit_programs)
TESTS += $(unit_programs)

test_unit_dispatch_SOURCES = test/unit/dispatch.c test/unit/unit.h
test_unit_dispatch_CFLAGS = $(test_cflags)
test_unit_dispatch_LDFLAGS = $(test_ldflags)
test_unit_dispatch_LDADD = libdat2.la $(CMOCKA_LIBS)

test_unit_linked_SOURCES = test/unit/linked.c $(libdatfake_la_SOURCES)
test_unit_linked_CFLAGS = $(test_cflags)
test_unit_linked_LDFLAGS = $(test_ldflags)
test_unit_linked_LDADD = libdat2.la $(CMOCKA_LIBS)

test_unit_ofi_wire_SOURCES = test/unit/ofi-wire.c
test_unit_ofi_wire_CFLAGS = $(test_cflags)
test_unit_ofi_wire_LDFLAGS = $(test_ldflags)
test_unit_ofi_wire_LDADD = $(CMOCKA_LIBS)

test_unit_open_SOURCES = test/unit/open.c
test_unit_open_CFLAGS = $(test_cflags)
test_unit_open_LDFLAGS = $(test_ldflags)
test_unit_open_LDADD = libdat2.la $(CMOCKA_LIBS)

test_unit_parser_SOURCES = test/unit/parser.c
test_unit_parser_CFLAGS = $(test_cflags)
test_unit_parser_LDFLAGS = $(test_ldflags)
test_unit_parser_LDADD = libdatconf.la libcommon.la $(CMOCKA_LIBS)

test_unit_select_SOURCES = test/unit/select.c providers/shm/select.c
test_unit_select_CFLAGS = $(test_cflags)
test_unit_select_LDFLAGS = $(test_ldflags)
test_unit_select_LDADD = $(CMOCKA_LIBS)

test_unit_settings_SOURCES = test/unit/settings.c
test_unit_settings_CFLAGS = $(test_cflags)
test_unit_settings_LDFLAGS = $(test_ldflags) -Wl,--wrap=syslog,--wrap=__syslog_chk
test_unit_settings_LDADD = libcommon.la $(CMOCKA_LIBS)

# The program is its own provider, and runs on the conformance suite's harness.
test_unit_swrc_swrc_CFLAGS = $(test_cflags)
test_unit_swrc_swrc_LDFLAGS = $(test_ldflags)
test_unit_swrc_swrc_LDADD = libdapl_swrc.la $(provider_libadd) $(CMOCKA_LIBS)
test_unit_swrc_swrc_SOURCES = \
	test/conformance/exclusions.c \
	test/conformance/harness/control.c \
	test/conformance/harness/ends.c \
	test/conformance/harness/fixture.c \
	test/conformance/harness/ranks.c \
	$(harness_runner) \
	test/unit/swrc/carrier.c \
	test/unit/swrc/device.c \
	test/unit/swrc/link.h \
	test/unit/swrc/mock.h \
	test/unit/swrc/model.c \
	test/unit/swrc/rules.c
endif
