ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -include $(top_builddir)/config.h -I$(top_srcdir)/include -I$(top_srcdir) \
	-DLIBDIR='"$(libdir)"' -DSYSCONFDIR='"$(sysconfdir)"'
AM_CFLAGS = -std=gnu23 -pthread -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes \
	-Wmissing-prototypes -Wformat=2 -Wvla $(WERROR_CFLAGS)
AM_LDFLAGS = -Wl,-z,relro,-z,now -Wl,--as-needed,--no-undefined-version

tool_ldflags = $(AM_LDFLAGS) $(RUNPATH_LDFLAGS)
test_cflags = -std=gnu23 -pthread -Wall $(WERROR_CFLAGS) $(CMOCKA_CFLAGS)

# Each fragment appends to these.
lib_LTLIBRARIES =
noinst_LTLIBRARIES =
bin_PROGRAMS =
noinst_PROGRAMS =
check_LTLIBRARIES =
check_PROGRAMS =
dist_man_MANS =
dist_doc_DATA = README.md CHANGELOG.md LICENSE
TESTS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST =
PHONY_TARGETS =

# A provider's entries for dat.conf.d. These are the originals, which etc/ copies into place.
dropindir = $(pkgdatadir)/dat.conf.d
dist_dropin_DATA =

developerdocdir = $(docdir)/developer
dist_developerdoc_DATA =

include include/Makefile.inc
include common/Makefile.inc
include dat/Makefile.inc
include dat/trace/Makefile.inc
include dapl/Makefile.inc
include providers/sockcm/Makefile.inc
include providers/swrc/Makefile.inc
include providers/shm/Makefile.inc
include providers/verbs/Makefile.inc
include providers/ofi/Makefile.inc
include tools/Makefile.inc
include tools/datinfo/Makefile.inc
include etc/Makefile.inc
include man/Makefile.inc
include docs/Makefile.inc
include examples/Makefile.inc
include test/Makefile.inc
include test/unit/Makefile.inc
include test/conformance/Makefile.inc
include tools/dattest/Makefile.inc
include test/tools/Makefile.inc
include test/status/Makefile.inc
include test/verbs/Makefile.inc
include test/profiles/Makefile.inc
include test/ofi/Makefile.inc
include test/interop/Makefile.inc
include test/bench/Makefile.inc
include test/stress/Makefile.inc
include test/arches/Makefile.inc

.PHONY: $(PHONY_TARGETS)
