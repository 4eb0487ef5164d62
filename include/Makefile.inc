dat2includedir = $(includedir)/dat2
dat2include_HEADERS = \
	include/dat2/dat.h \
	include/dat2/dat_attributes.h \
	include/dat2/dat_descriptor.h \
	include/dat2/dat_diagnostics.h \
	include/dat2/dat_error.h \
	include/dat2/dat_events.h \
	include/dat2/dat_ib_collectives.h \
	include/dat2/dat_ib_counters.h \
	include/dat2/dat_ib_extensions.h \
	include/dat2/dat_ib_operations.h \
	include/dat2/dat_parameters.h \
	include/dat2/dat_platform_specific.h \
	include/dat2/dat_redirection.h \
	include/dat2/dat_registry.h \
	include/dat2/dat_types.h \
	include/dat2/dat_vendor_specific.h \
	include/dat2/udat.h \
	include/dat2/udat_config.h \
	include/dat2/udat_redirection.h \
	include/dat2/udat_vendor_specific.h

noinst_HEADERS = include/dapl/address.h include/dapl/status.h
