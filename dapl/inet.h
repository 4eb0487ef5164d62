/* SPDX-License-Identifier: BSD-2-Clause */
/* IP addresses, and the interfaces that have them. */
#ifndef DAPL_INET_H
#define DAPL_INET_H

#include "dapl/transport.h"

#include <ifaddrs.h>

/* Copies an IPv4 or IPv6 address and gives it a port. Returns false for any other family. */
bool inet_copy(union dapl_address *to, const struct sockaddr *from, uint16_t port);
socklen_t inet_length(const union dapl_address *address);
bool inet_is_loopback(const union dapl_address *address);
bool inet_same_host(const union dapl_address *one, const union dapl_address *other);
/* A loopback or a wildcard address. */
bool inet_means_this_host(const union dapl_address *address);

/* The first interface that has @address, or NULL. */
const char *inet_interface_with(const struct ifaddrs *all, const union dapl_address *address);

/* An interface with an IPv4 address that other hosts can reach, or NULL. */
const char *inet_default_interface(const struct ifaddrs *all);
/* The entry for an interface's best address: IPv4, then global IPv6, then link-local; or NULL. */
const struct ifaddrs *inet_best_of(const struct ifaddrs *all, const char *interface);
/* Its best address. Fails through dapl_open_failed(), as if a device were missing or down. */
DAT_RETURN inet_address_of(const struct ifaddrs *all, const char *interface,
			   union dapl_address *address);

#endif
