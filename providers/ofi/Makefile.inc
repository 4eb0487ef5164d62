dist_man_MANS += man/dapl-ofi.7
dist_doc_DATA += docs/ofi.md
EXTRA_DIST += providers/ofi/libdaploofi.map

# libfabric's inline functions draw warnings outside a system folder, and 2.x deprecates the wait
# sets that only older releases need.
ofi_cflags = $(OFI_CFLAGS:-I%=-isystem%) -Wno-deprecated-declarations

if HAVE_OFI
lib_LTLIBRARIES += libdaploofi.la
libdaploofi_la_SOURCES = \
	providers/ofi/channel.c \
	providers/ofi/device.c \
	providers/ofi/fabric.c \
	providers/ofi/fabric.h \
	providers/ofi/handshake.c \
	providers/ofi/initiator.c \
	providers/ofi/library.c \
	providers/ofi/library.h \
	providers/ofi/link.c \
	providers/ofi/memory.c \
	providers/ofi/ofi.h \
	providers/ofi/packet.c \
	providers/ofi/progress.c \
	providers/ofi/target.c \
	providers/ofi/wire.h
libdaploofi_la_CFLAGS = $(provider_cflags) $(ofi_cflags)
libdaploofi_la_LDFLAGS = $(provider_ldflags) \
	-Wl,--version-script=$(top_srcdir)/providers/ofi/libdaploofi.map
libdaploofi_la_LIBADD = $(provider_libadd)
EXTRA_libdaploofi_la_DEPENDENCIES = providers/ofi/libdaploofi.map

dist_dropin_DATA += providers/ofi/80-ofi.conf
endif
