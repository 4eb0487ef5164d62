lib_LTLIBRARIES += libdaploshm.la
libdaploshm_la_SOURCES = \
	providers/shm/address.c \
	providers/shm/channel.c \
	providers/shm/device.c \
	providers/shm/initiator.c \
	providers/shm/joint.c \
	providers/shm/layout.h \
	providers/shm/link.c \
	providers/shm/memory.c \
	providers/shm/memory.h \
	providers/shm/peer.c \
	providers/shm/request.h \
	providers/shm/retire.c \
	providers/shm/ring.h \
	providers/shm/route.c \
	providers/shm/route.h \
	providers/shm/shm.h \
	providers/shm/target.c
libdaploshm_la_CFLAGS = $(provider_cflags)
libdaploshm_la_LDFLAGS = $(provider_ldflags) \
	-Wl,--version-script=$(top_srcdir)/providers/shm/libdaploshm.map
libdaploshm_la_LIBADD = $(provider_libadd)
EXTRA_libdaploshm_la_DEPENDENCIES = providers/shm/libdaploshm.map

EXTRA_DIST += providers/shm/libdaploshm.map
dist_dropin_DATA += providers/shm/90-shm.conf
