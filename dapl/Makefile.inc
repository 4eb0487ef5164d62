# Every provider is libdapl_core.la and one transport, built with these.
PROVIDER_CFLAGS = $(AM_CFLAGS) $(LTO_CFLAGS) -fno-semantic-interposition
# A provider is never unmapped, so that a handle used after its IA has closed is still refused.
PROVIDER_LDFLAGS = $(AM_LDFLAGS) -version-info 2:0:0 -Wl,-z,defs -Wl,-z,nodelete
PROVIDER_LIBADD = libdapl_core.la libdat2.la
