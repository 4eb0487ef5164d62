check_PROGRAMS += test/interop/load-local
test_interop_load_local_SOURCES = test/interop/load-local.c

EXTRA_DIST += test/interop/fetch test/interop/sides.sh \
	test/interop/programs.sh test/interop/suites.sh test/interop/exclusions
