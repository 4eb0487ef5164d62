dist_doc_DATA += docs/adapters.md
dist_developerdoc_DATA += docs/developer/profiles.md
EXTRA_DIST += test/profiles/with

if HAVE_VERBS
check_LTLIBRARIES += test/profiles/libprofile.la
test_profiles_libprofile_la_CFLAGS = $(AM_CFLAGS) $(VERBS_CFLAGS) -fvisibility=hidden
# It finds librdmacm with dlsym() alone, and that must search it even if a provider loads it locally.
test_profiles_libprofile_la_LDFLAGS = -Wl,--no-as-needed -module -avoid-version -rpath /nowhere
test_profiles_libprofile_la_LIBADD = $(VERBS_LIBS)
test_profiles_libprofile_la_SOURCES = \
	common/table.c \
	test/profiles/data.c \
	test/profiles/events.c \
	test/profiles/fabric.c \
	test/profiles/iwarp.c \
	test/profiles/layer.c \
	test/profiles/layer.h \
	test/profiles/objects.c \
	test/profiles/profile.h \
	test/profiles/table.c

if HAVE_CMOCKA
check_PROGRAMS += test/profiles/subnet
test_profiles_subnet_SOURCES = test/profiles/subnet.c
test_profiles_subnet_CFLAGS = $(test_cflags) $(VERBS_CFLAGS)
test_profiles_subnet_LDFLAGS = $(test_ldflags)
test_profiles_subnet_LDADD = $(VERBS_LIBS) $(CMOCKA_LIBS)
endif
endif
