dist_doc_DATA += docs/verbs.md
EXTRA_DIST += providers/verbs/cma.map providers/verbs/scm.map providers/verbs/ucm.map

if HAVE_VERBS
lib_LTLIBRARIES += libdaplofa.la libdaploscm.la libdaploucm.la
dist_dropin_DATA += providers/verbs/cma.conf providers/verbs/scm.conf providers/verbs/ucm.conf

verbs_cflags = $(provider_cflags) $(VERBS_CFLAGS)
verbs_ldflags = $(provider_ldflags) -Wl,--version-script=$(top_srcdir)/providers/verbs
verbs_libadd = libdapl_verbs.la $(provider_libadd) $(VERBS_LIBS)

# The data path, and what scm and ucm share.
noinst_LTLIBRARIES += libdapl_verbs.la libdapl_path.la
libdapl_verbs_la_CFLAGS = $(verbs_cflags)
libdapl_verbs_la_SOURCES = \
	providers/verbs/channel.c \
	providers/verbs/completion.c \
	providers/verbs/cq.c \
	providers/verbs/device.c \
	providers/verbs/discover.c \
	providers/verbs/events.c \
	providers/verbs/fork.c \
	providers/verbs/gid.c \
	providers/verbs/memory.c \
	providers/verbs/order.c \
	providers/verbs/port.c \
	providers/verbs/post.c \
	providers/verbs/probe.c \
	providers/verbs/request.h \
	providers/verbs/route.c \
	providers/verbs/shared.c \
	providers/verbs/tuning.c \
	providers/verbs/tuning.h \
	providers/verbs/verbs.h \
	providers/verbs/window.c

libdapl_path_la_CFLAGS = $(verbs_cflags)
libdapl_path_la_SOURCES = \
	providers/verbs/message.c \
	providers/verbs/message.h \
	providers/verbs/path.c \
	providers/verbs/path.h

libdaplofa_la_CFLAGS = $(verbs_cflags)
libdaplofa_la_LDFLAGS = $(verbs_ldflags)/cma.map
libdaplofa_la_LIBADD = $(verbs_libadd)
EXTRA_libdaplofa_la_DEPENDENCIES = providers/verbs/cma.map
libdaplofa_la_SOURCES = \
	providers/verbs/cma.c \
	providers/verbs/cma.h \
	providers/verbs/cma_link.c

libdaploscm_la_CFLAGS = $(verbs_cflags)
libdaploscm_la_LDFLAGS = $(verbs_ldflags)/scm.map
libdaploscm_la_LIBADD = libdapl_path.la $(verbs_libadd)
EXTRA_libdaploscm_la_DEPENDENCIES = providers/verbs/scm.map
libdaploscm_la_SOURCES = \
	providers/verbs/scm.c \
	providers/verbs/scm.h \
	providers/verbs/scm_link.c

libdaploucm_la_CFLAGS = $(verbs_cflags)
libdaploucm_la_LDFLAGS = $(verbs_ldflags)/ucm.map
libdaploucm_la_LIBADD = libdapl_path.la $(verbs_libadd)
EXTRA_libdaploucm_la_DEPENDENCIES = providers/verbs/ucm.map
libdaploucm_la_SOURCES = \
	providers/verbs/mailbox.c \
	providers/verbs/mailbox.h \
	providers/verbs/ucm.c \
	providers/verbs/ucm.h \
	providers/verbs/ucm_link.c \
	providers/verbs/ucm_receive.c
endif
