noinst_LTLIBRARIES += libdapl_sockcm.la
libdapl_sockcm_la_CFLAGS = $(provider_cflags)
libdapl_sockcm_la_SOURCES = \
	providers/sockcm/cm_id.c \
	providers/sockcm/listener.c \
	providers/sockcm/private.h \
	providers/sockcm/sockcm.h \
	providers/sockcm/socket.c
