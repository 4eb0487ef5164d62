/* SPDX-License-Identifier: BSD-2-Clause */
/* The addresses that consumers pass in. */
#ifndef DAPL_ADDRESS_H
#define DAPL_ADDRESS_H

#include "dapl/transport.h"

#include <string.h>

/* Many consumers have only 16 bytes behind the pointer. */
static inline union dapl_address dapl_address_copy(const struct sockaddr *given)
{
	union dapl_address address;

	memset(&address, 0, sizeof(address));
	memcpy(&address, given, sizeof(address.any));
	if (address.any.sa_family == AF_INET6)
		memcpy(&address, given, sizeof(address.ipv6));
	return address;
}

/* For a common service point the port is the qualifier. */
static inline DAT_RETURN dapl_address_port(const union dapl_address *address, DAT_CONN_QUAL *port)
{
	if (address->any.sa_family != AF_INET && address->any.sa_family != AF_INET6)
		return DAT_FAILURE(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED);
	*port = ntohs(address->ipv4.sin_port); /* at the same place in both families */
	return *port ? DAT_SUCCESS :
		       DAT_FAILURE(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_MALFORMED);
}

#endif
