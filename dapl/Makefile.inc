# Every provider is libdapl_core.la and one transport, built with these.
provider_cflags = $(AM_CFLAGS) $(LTO_CFLAGS) -fno-semantic-interposition
# A provider is never unmapped, so that a handle used after its IA has closed is still refused.
provider_ldflags = $(AM_LDFLAGS) -version-info 2:0:0 -Wl,-z,defs -Wl,-z,nodelete
provider_libadd = libdapl_core.la libdat2.la
