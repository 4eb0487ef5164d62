# Users build these with their own Makefile, against an installed dapl-ng.
examplesdir = $(docdir)/examples
dist_examples_DATA = \
	examples/GNUmakefile \
	examples/client.c \
	examples/endpoint.c \
	examples/endpoint.h \
	examples/linked.c \
	examples/provider.c \
	examples/server.c
