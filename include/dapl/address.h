/* SPDX-License-Identifier: BSD-2-Clause */
/* An IA address as text, for the libraries and the tools. This file is not installed. */
#ifndef DAPL_ADDRESS_TEXT_H
#define DAPL_ADDRESS_TEXT_H

#include <arpa/inet.h>

/* On RoCE, ucm's address is an IPv4-mapped GID, with that IPv4 address at the front too. */
static inline bool is_ucm_ipv4(const struct in6_addr *address)
{
	const uint32_t *words = address->s6_addr32;

	return words[0] == words[3] && words[1] == 0 && words[2] == htonl(0xffff);
}

/* The text is empty unless @address is IPv4 or IPv6. */
static inline void format_address(const struct sockaddr *address, char text[INET6_ADDRSTRLEN])
{
	const struct sockaddr_in6 *ipv6 = (const void *)address;
	const struct sockaddr_in *ipv4 = (const void *)address;

	text[0] = '\0';
	if (address && address->sa_family == AF_INET)
		inet_ntop(AF_INET, &ipv4->sin_addr, text, INET6_ADDRSTRLEN);
	else if (address && address->sa_family == AF_INET6)
		inet_ntop(is_ucm_ipv4(&ipv6->sin6_addr) ? AF_INET : AF_INET6, &ipv6->sin6_addr,
			  text, INET6_ADDRSTRLEN);
}

#endif
