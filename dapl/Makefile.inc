# Every provider is libdapl_core.la and one transport, built with these.
provider_cflags = $(AM_CFLAGS) $(LTO_CFLAGS) $(DATA_PATH_CFLAGS) -fno-semantic-interposition
# A provider is never unmapped, so that a handle used after its IA has closed is still refused.
provider_ldflags = $(AM_LDFLAGS) -version-info 2:0:0 -Wl,-z,defs,-z,text,-z,nodelete
provider_libadd = libdapl_core.la libdat2.la

noinst_LTLIBRARIES += libdapl_core.la
libdapl_core_la_CFLAGS = $(provider_cflags)
libdapl_core_la_LIBADD = libcommon.la
libdapl_core_la_SOURCES = \
	dapl/adapter.c \
	dapl/adapter.h \
	dapl/calls.h \
	dapl/cm/address.h \
	dapl/cm/connect.c \
	dapl/cm/connection.c \
	dapl/cm/connection.h \
	dapl/cm/cr.c \
	dapl/cm/cr.h \
	dapl/cm/report.c \
	dapl/cm/sp.c \
	dapl/cm/sp.h \
	dapl/dto/complete.c \
	dapl/dto/dequeue.c \
	dapl/dto/poll_mode.c \
	dapl/dto/poll_mode.h \
	dapl/dto/post.c \
	dapl/dto/post.h \
	dapl/dto/queue.c \
	dapl/dto/queue.h \
	dapl/dto/wait.c \
	dapl/dto/wait.h \
	dapl/extensions.c \
	dapl/group.c \
	dapl/group.h \
	dapl/inet.c \
	dapl/inet.h \
	dapl/objects/cno.c \
	dapl/objects/cno.h \
	dapl/objects/counters.c \
	dapl/objects/counters.h \
	dapl/objects/ep.c \
	dapl/objects/ep.h \
	dapl/objects/ep_setup.c \
	dapl/objects/evd.c \
	dapl/objects/evd.h \
	dapl/objects/ia.c \
	dapl/objects/ia.h \
	dapl/objects/key.c \
	dapl/objects/key.h \
	dapl/objects/lmr.c \
	dapl/objects/lmr.h \
	dapl/objects/object.c \
	dapl/objects/object.h \
	dapl/objects/pz.c \
	dapl/objects/pz.h \
	dapl/objects/rmr.c \
	dapl/objects/rmr.h \
	dapl/objects/srq.c \
	dapl/objects/srq.h \
	dapl/os/clock.c \
	dapl/os/clock.h \
	dapl/os/lock.c \
	dapl/os/lock.h \
	dapl/os/loop.c \
	dapl/os/loop.h \
	dapl/os/sleeper.c \
	dapl/os/sleeper.h \
	dapl/os/thread.c \
	dapl/os/thread.h \
	dapl/provider.c \
	dapl/status/fields.c \
	dapl/status/file.c \
	dapl/status/progress.c \
	dapl/status/status.h \
	dapl/transport.h \
	dapl/wr.h
