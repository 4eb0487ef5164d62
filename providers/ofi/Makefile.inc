dist_man_MANS += man/dapl-ofi.7
dist_doc_DATA += docs/ofi.md
dist_developerdoc_DATA += docs/developer/ofi.md
EXTRA_DIST += providers/ofi/libdaploofi.map

# libfabric's inline functions draw warnings outside a system folder, and 2.x deprecates the wait
# sets that only older releases need.
ofi_cflags = $(OFI_CFLAGS:-I%=-isystem%) -Wno-deprecated-declarations

if HAVE_OFI
lib_LTLIBRARIES += libdaploofi.la
libdaploofi_la_SOURCES = \
	providers/ofi/ack.c \
	providers/ofi/buffer.c \
	providers/ofi/cm.c \
	providers/ofi/cq.c \
	providers/ofi/device.c \
	providers/ofi/fabric.c \
	providers/ofi/fabric.h \
	providers/ofi/library.c \
	providers/ofi/library.h \
	providers/ofi/ofi.h \
	providers/ofi/peer.c \
	providers/ofi/probe.c \
	providers/ofi/progress.c \
	providers/ofi/qp.c \
	providers/ofi/wire.h
libdaploofi_la_CFLAGS = $(provider_cflags) $(ofi_cflags)
libdaploofi_la_LDFLAGS = $(provider_ldflags) \
	-Wl,--version-script=$(top_srcdir)/providers/ofi/libdaploofi.map
libdaploofi_la_LIBADD = libdapl_swrc.la libdapl_sockcm.la $(provider_libadd)
EXTRA_libdaploofi_la_DEPENDENCIES = providers/ofi/libdaploofi.map

dist_dropin_DATA += providers/ofi/80-ofi.conf
endif
