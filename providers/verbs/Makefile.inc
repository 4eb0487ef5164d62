dist_doc_DATA += docs/verbs.md
dist_developerdoc_DATA += docs/developer/verbs.md
EXTRA_DIST += providers/verbs/cma/cma.map providers/verbs/scm/scm.map providers/verbs/ucm/ucm.map

if HAVE_VERBS
lib_LTLIBRARIES += libdaplofa.la libdaploscm.la libdaploucm.la
dist_dropin_DATA += providers/verbs/cma/cma.conf providers/verbs/scm/scm.conf providers/verbs/ucm/ucm.conf

verbs_cflags = $(provider_cflags) $(VERBS_CFLAGS)
verbs_ldflags = $(provider_ldflags) -Wl,--version-script=$(top_srcdir)/providers/verbs
verbs_libadd = libdapl_verbs.la $(provider_libadd) $(VERBS_LIBS)

# The data path, and what scm and ucm share.
noinst_LTLIBRARIES += libdapl_verbs.la libdapl_path.la
libdapl_verbs_la_CFLAGS = $(verbs_cflags)
libdapl_verbs_la_SOURCES = \
	providers/verbs/ah.c \
	providers/verbs/completion.c \
	providers/verbs/cq.c \
	providers/verbs/device.c \
	providers/verbs/discover.c \
	providers/verbs/drain.c \
	providers/verbs/events.c \
	providers/verbs/fork.c \
	providers/verbs/gid.c \
	providers/verbs/keepalive.c \
	providers/verbs/mr.c \
	providers/verbs/mw.c \
	providers/verbs/order.c \
	providers/verbs/port.c \
	providers/verbs/post.c \
	providers/verbs/probe.c \
	providers/verbs/qp.c \
	providers/verbs/quirks.c \
	providers/verbs/quirks.h \
	providers/verbs/request.h \
	providers/verbs/srq.c \
	providers/verbs/tuning.c \
	providers/verbs/tuning.h \
	providers/verbs/verbs.h

libdapl_path_la_CFLAGS = $(verbs_cflags)
libdapl_path_la_SOURCES = \
	providers/verbs/path/message.c \
	providers/verbs/path/message.h \
	providers/verbs/path/path.c \
	providers/verbs/path/path.h

libdaplofa_la_CFLAGS = $(verbs_cflags)
libdaplofa_la_LDFLAGS = $(verbs_ldflags)/cma/cma.map
libdaplofa_la_LIBADD = $(verbs_libadd)
EXTRA_libdaplofa_la_DEPENDENCIES = providers/verbs/cma/cma.map
libdaplofa_la_SOURCES = \
	providers/verbs/cma/cm_id.c \
	providers/verbs/cma/cma.c \
	providers/verbs/cma/cma.h

libdaploscm_la_CFLAGS = $(verbs_cflags)
libdaploscm_la_LDFLAGS = $(verbs_ldflags)/scm/scm.map
libdaploscm_la_LIBADD = libdapl_sockcm.la libdapl_path.la $(verbs_libadd)
EXTRA_libdaploscm_la_DEPENDENCIES = providers/verbs/scm/scm.map
libdaploscm_la_SOURCES = \
	providers/verbs/scm/codec.c \
	providers/verbs/scm/scm.c \
	providers/verbs/scm/scm.h

libdaploucm_la_CFLAGS = $(verbs_cflags)
libdaploucm_la_LDFLAGS = $(verbs_ldflags)/ucm/ucm.map
libdaploucm_la_LIBADD = libdapl_path.la $(verbs_libadd)
EXTRA_libdaploucm_la_DEPENDENCIES = providers/verbs/ucm/ucm.map
libdaploucm_la_SOURCES = \
	providers/verbs/ucm/cm_id.c \
	providers/verbs/ucm/cm_qp.c \
	providers/verbs/ucm/cm_qp.h \
	providers/verbs/ucm/receive.c \
	providers/verbs/ucm/ucm.c \
	providers/verbs/ucm/ucm.h
endif
