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
	dapl/address.h \
	dapl/attention.c \
	dapl/attention.h \
	dapl/calls.h \
	dapl/cno.c \
	dapl/cno.h \
	dapl/complete.c \
	dapl/connect.c \
	dapl/connection.c \
	dapl/connection.h \
	dapl/counters.c \
	dapl/counters.h \
	dapl/cr.c \
	dapl/cr.h \
	dapl/dequeue.c \
	dapl/ep.c \
	dapl/ep.h \
	dapl/ep_setup.c \
	dapl/evd.c \
	dapl/evd.h \
	dapl/extensions.c \
	dapl/ia.c \
	dapl/ia.h \
	dapl/inet.c \
	dapl/inet.h \
	dapl/lmr.c \
	dapl/lmr.h \
	dapl/lock.c \
	dapl/lock.h \
	dapl/loop.h \
	dapl/object.c \
	dapl/object.h \
	dapl/place.c \
	dapl/place.h \
	dapl/post.c \
	dapl/post.h \
	dapl/provider.c \
	dapl/pz.c \
	dapl/pz.h \
	dapl/queue.c \
	dapl/queue.h \
	dapl/rmr.c \
	dapl/rmr.h \
	dapl/software.c \
	dapl/software.h \
	dapl/sp.c \
	dapl/sp.h \
	dapl/srq.c \
	dapl/srq.h \
	dapl/stream.c \
	dapl/stream.h \
	dapl/thread.c \
	dapl/thread.h \
	dapl/transport.h \
	dapl/wait.c \
	dapl/wait.h \
	dapl/work.h

dist_doc_DATA += docs/architecture.md docs/behaviour.md
