bin_PROGRAMS += datinfo
datinfo_SOURCES = \
	tools/datinfo/attributes.c \
	tools/datinfo/check.c \
	tools/datinfo/datinfo.h \
	tools/datinfo/endpoint.c \
	tools/datinfo/endpoint.h \
	tools/datinfo/environment.c \
	tools/datinfo/explain.c \
	tools/datinfo/generate.c \
	tools/datinfo/main.c \
	tools/datinfo/ports.c \
	tools/datinfo/ports.h \
	tools/datinfo/process.c \
	tools/datinfo/process.h \
	tools/datinfo/report.c \
	tools/datinfo/report.h \
	tools/datinfo/snapshot.c \
	tools/datinfo/snapshot.h \
	tools/datinfo/survey.c \
	tools/datinfo/survey.h \
	tools/datinfo/table.c
datinfo_LDADD = libdat2.la tools/lib/libwriter.la
datinfo_LDFLAGS = $(tool_ldflags)

completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = tools/datinfo/completion/datinfo
dist_man_MANS += man/datinfo.1
