EXTRA_DIST += debian rpm test/arches/check-libraries $(packaging_tests)

packaging_tests = test/arches/libraries.sh test/arches/manual.sh
TESTS += $(packaging_tests)

# A library's one extra dependency is its version script.
PHONY_TARGETS += check-libraries
check-libraries: $(lib_LTLIBRARIES)
	@LINK='$(CC) $(CFLAGS) $(LDFLAGS)' $(srcdir)/test/arches/check-libraries \
		$(foreach name,$(lib_LTLIBRARIES:.la=), \
			.libs/$(name).so $(srcdir)/$(EXTRA_$(name)_la_DEPENDENCIES))
