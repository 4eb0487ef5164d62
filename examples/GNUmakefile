# SPDX-License-Identifier: BSD-2-Clause
# Builds the examples against an installed dapl-ng. Try: ./server ofa-v2-shm &
#                                                        ./client ofa-v2-shm localhost hello
CFLAGS ?= -O2 -Wall
override CFLAGS := -std=gnu23 $(CFLAGS)
CPPFLAGS += $(shell pkg-config --cflags dat2)
LDLIBS = $(shell pkg-config --libs dat2)

all: client server libexample.so

client server linked: endpoint.o

# This one needs the archives of "configure --enable-static".
linked: LDLIBS = -static -ldaploshm $(shell pkg-config --static --libs dat2)

libexample.so: provider.c
	$(LINK.c) -shared -fPIC -Wl,-z,defs -o $@ $< $(LDLIBS)

clean:
	$(RM) client server linked libexample.so *.o

.PHONY: all clean
