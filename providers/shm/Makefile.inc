lib_LTLIBRARIES += libdaploshm.la
libdaploshm_la_SOURCES = \
	providers/shm/address.c \
	providers/shm/carrier.c \
	providers/shm/cm.c \
	providers/shm/cma.c \
	providers/shm/device.c \
	providers/shm/layout.h \
	providers/shm/offload.c \
	providers/shm/rendezvous.c \
	providers/shm/ring.h \
	providers/shm/segment.c \
	providers/shm/select.c \
	providers/shm/select.h \
	providers/shm/shm.h \
	providers/shm/task.c \
	providers/shm/tuning.h \
	providers/shm/worker.c
libdaploshm_la_CFLAGS = $(provider_cflags)
libdaploshm_la_LDFLAGS = $(provider_ldflags) \
	-Wl,--version-script=$(top_srcdir)/providers/shm/libdaploshm.map
libdaploshm_la_LIBADD = libdapl_swrc.la libdapl_sockcm.la $(provider_libadd)
EXTRA_libdaploshm_la_DEPENDENCIES = providers/shm/libdaploshm.map

EXTRA_DIST += providers/shm/libdaploshm.map
dist_dropin_DATA += providers/shm/90-shm.conf
