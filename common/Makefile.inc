# Linked into the registry and into every provider, and exported by none.
noinst_LTLIBRARIES += libcommon.la
libcommon_la_SOURCES = \
	common/list.h \
	common/log.c \
	common/log.h \
	common/names.c \
	common/names.h \
	common/pages.h \
	common/rdma_ports.c \
	common/rdma_ports.h \
	common/settings.c \
	common/settings.h \
	common/table.c \
	common/table.h \
	common/text.c \
	common/text.h \
	common/thread_text.c \
	common/thread_text.h \
	common/tunable.h \
	common/util.h
libcommon_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden
