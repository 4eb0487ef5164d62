check_PROGRAMS += test/interop/load-local
test_interop_load_local_SOURCES = test/interop/load-local.c

EXTRA_DIST += test/interop/run test/interop/fetch test/interop/harness.sh \
	test/interop/programs.sh test/interop/suites.sh test/interop/exclusions
