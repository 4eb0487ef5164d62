# A test program linked with these runs from the build tree with no libtool wrapper script.
test_ldflags = $(AM_LDFLAGS) -no-install

TEST_EXTENSIONS = .sh
SH_LOG_COMPILER = bash
AM_TESTS_ENVIRONMENT = . '$(abs_top_builddir)/test/env';

# Cancels a built-in rule, which would put a copy of datconf.sh in place of the folder datconf.
%: %.sh

noinst_DATA = test/env test/dat.conf
CLEANFILES += test/env test/dat.conf
EXTRA_DIST += test/env.in test/dat.conf.in test/vm/run test/vm/build-image test/vm/init \
	test/vm/boot test/vm/link

fill_in_directories = $(MKDIR_P) $(@D) && \
	sed -e 's|@SOURCE_DIR@|$(abs_top_srcdir)|g' -e 's|@BUILD_DIR@|$(abs_top_builddir)|g'

test/env: test/env.in Makefile
	$(AM_V_GEN)$(fill_in_directories) $(srcdir)/test/env.in >$@

test/dat.conf: test/dat.conf.in Makefile
	$(AM_V_GEN)$(fill_in_directories) $(srcdir)/test/dat.conf.in >$@

# For clang-tidy and clangd. Flags that only some targets have go in lint_cppflags.
lint_cppflags = $(VERBS_CFLAGS) $(CMOCKA_CFLAGS)
CLEANFILES += compile_flags.txt

compile_flags.txt: Makefile config.h $(BUILT_SOURCES)
	$(AM_V_GEN)printf '%s\n' -std=gnu23 $(DEFS) -I. $(AM_CPPFLAGS) $(lint_cppflags) >$@

# Runs "make check" in an instrumented build, and fails unless it reaches over 90% of the lines.
PHONY_TARGETS += coverage
coverage:
	$(MKDIR_P) coverage
	cd coverage && { test -f Makefile || '$(abs_top_srcdir)/configure' --disable-lto \
		--enable-assertions CFLAGS='-O0 -g --coverage -fprofile-update=atomic' \
		LDFLAGS=--coverage; }
	find coverage -name '*.gcda' -delete
	$(MAKE) -C coverage check
	gcovr --root '$(abspath $(top_srcdir))' --filter '$(abspath $(top_srcdir))/(dat|dapl)/' \
		--gcov-executable "'$(abs_top_srcdir)/scripts/gcov'" \
		--html-details coverage/index.html --txt - --print-summary --fail-under-line 90.1 \
		coverage/dat coverage/dapl

EXTRA_DIST += scripts test/as-user test/isolate test/lib.sh test/install test/self \
	.clang-format .clang-tidy test/.clang-tidy

# What "make check" builds, without running anything.
PHONY_TARGETS += test-programs
test-programs: $(check_LTLIBRARIES) $(check_PROGRAMS) $(check_DATA)
