noinst_LTLIBRARIES += libdapl_swrc.la
libdapl_swrc_la_CFLAGS = $(provider_cflags)
libdapl_swrc_la_SOURCES = \
	providers/swrc/carrier.h \
	providers/swrc/device.c \
	providers/swrc/first_receives.c \
	providers/swrc/keys.c \
	providers/swrc/keys.h \
	providers/swrc/mr.c \
	providers/swrc/pages.c \
	providers/swrc/place.c \
	providers/swrc/place.h \
	providers/swrc/qp.c \
	providers/swrc/receive.c \
	providers/swrc/requester.h \
	providers/swrc/responder.h \
	providers/swrc/swrc.h
