# The parser alone, for its tests.
noinst_LTLIBRARIES += libdatconf.la
libdatconf_la_SOURCES = \
	dat/conf/datconf.c \
	dat/conf/datconf.h \
	dat/conf/line.c \
	dat/conf/line.h \
	dat/conf/parser.c \
	dat/conf/search.c

lib_LTLIBRARIES += libdat2.la
libdat2_la_SOURCES = \
	dat/conf/discovery.c \
	dat/conf/order.c \
	dat/conf/relocate.c \
	dat/conf/relocate.h \
	dat/dispatch.c \
	dat/extension.c \
	dat/failure.c \
	dat/failure.h \
	dat/handle.h \
	dat/ia.c \
	dat/library.c \
	dat/library.h \
	dat/nearest.c \
	dat/nearest.h \
	dat/reason.c \
	dat/reason.h \
	dat/registration.c \
	dat/registration.h \
	dat/registry.c \
	dat/registry.h \
	dat/related.c \
	dat/resolve.c \
	dat/resolve.h \
	dat/settings.c \
	dat/settings.h \
	dat/strerror.c
libdat2_la_LIBADD = libdatconf.la libcommon.la
# Providers stay loaded and keep pointers into the registry, so it stays too.
libdat2_la_LDFLAGS = $(AM_LDFLAGS) -version-info 2:0:0 -Wl,-z,text,-z,nodelete \
	-Wl,--version-script=$(srcdir)/dat/libdat2.map
EXTRA_libdat2_la_DEPENDENCIES = dat/libdat2.map
EXTRA_DIST += dat/libdat2.map

pkgconfig_DATA = dat/dat2.pc
