/* SPDX-License-Identifier: BSD-2-Clause */
/* IP addresses, and the interfaces that have them. */
#include "dapl/inet.h"

#include <linux/if.h>
#include <string.h>
#include <unistd.h>

#define UNASSIGNED_HOST 0xcb007101U /* 203.0.113.1, which is kept for documentation */
#define LINK_LOCAL_PREFIX 0xa9feU   /* 169.254 */

bool inet_copy(union dapl_address *to, const struct sockaddr *from, uint16_t port)
{
	union dapl_address copy = { .ipv6 = { .sin6_family = from->sa_family } };

	if (from->sa_family == AF_INET)
		memcpy(&copy, from, offsetof(struct sockaddr_in, sin_zero));
	else if (from->sa_family == AF_INET6)
		memcpy(&copy, from, sizeof(copy.ipv6));
	else
		return false;
	copy.ipv4.sin_port = htons(port); /* in the same place for both families */
	*to = copy;
	return true;
}

socklen_t inet_length(const union dapl_address *address)
{
	return address->any.sa_family == AF_INET ? sizeof(address->ipv4) : sizeof(address->ipv6);
}

bool inet_is_loopback(const union dapl_address *address)
{
	if (address->any.sa_family == AF_INET)
		return ntohl(address->ipv4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
	return IN6_IS_ADDR_LOOPBACK(&address->ipv6.sin6_addr);
}

bool inet_same_host(const union dapl_address *one, const union dapl_address *other)
{
	if (one->any.sa_family != other->any.sa_family)
		return false;
	if (one->any.sa_family == AF_INET)
		return one->ipv4.sin_addr.s_addr == other->ipv4.sin_addr.s_addr;
	return IN6_ARE_ADDR_EQUAL(&one->ipv6.sin6_addr, &other->ipv6.sin6_addr);
}

bool inet_means_this_host(const union dapl_address *address)
{
	const union dapl_address wildcard = { .ipv6.sin6_family = address->any.sa_family };

	return inet_is_loopback(address) || inet_same_host(address, &wildcard);
}

const char *inet_interface_with(const struct ifaddrs *all, const union dapl_address *address)
{
	union dapl_address each;

	for (; all; all = all->ifa_next)
		if (all->ifa_addr && inet_copy(&each, all->ifa_addr, 0) &&
		    inet_same_host(&each, address))
			return all->ifa_name;
	return NULL;
}

static int merit(const struct ifaddrs *entry)
{
	union dapl_address address;

	if (!entry->ifa_addr || !inet_copy(&address, entry->ifa_addr, 0))
		return 0;
	if (address.any.sa_family == AF_INET)
		return 3;
	return IN6_IS_ADDR_LINKLOCAL(&address.ipv6.sin6_addr) ? 1 : 2;
}

/* The source address of the default route, or none. A UDP connect sends nothing. */
static union dapl_address routed_address(void)
{
	const struct sockaddr_in nowhere = { .sin_family = AF_INET,
					     .sin_addr = { htonl(UNASSIGNED_HOST) } };
	const int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	union dapl_address source = {};
	socklen_t length = sizeof(source);

	if (fd < 0)
		return source;
	if (!connect(fd, (const struct sockaddr *)&nowhere, sizeof(nowhere)))
		getsockname(fd, &source.any, &length);
	close(fd);
	return source;
}

/* How likely other hosts are to reach an address. Host names mostly resolve to Ethernet, not IPoIB.
 */
static int reach(const struct ifaddrs *entry, const union dapl_address *routed)
{
	union dapl_address address;

	if (!entry->ifa_addr || entry->ifa_addr->sa_family != AF_INET ||
	    (entry->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP)
		return 0;
	inet_copy(&address, entry->ifa_addr, 0);
	if (!(entry->ifa_flags & IFF_LOWER_UP) ||
	    ntohl(address.ipv4.sin_addr.s_addr) >> 16 == LINK_LOCAL_PREFIX)
		return 1;
	if (inet_same_host(&address, routed))
		return 4;
	return strstr(entry->ifa_name, "ib") ? 2 : 3;
}

const char *inet_default_interface(const struct ifaddrs *all)
{
	const union dapl_address routed = routed_address();
	const struct ifaddrs *best = NULL;

	for (; all; all = all->ifa_next)
		if (reach(all, &routed) > (best ? reach(best, &routed) : 0))
			best = all;
	return best ? best->ifa_name : NULL;
}

const struct ifaddrs *inet_best_of(const struct ifaddrs *all, const char *interface)
{
	const struct ifaddrs *best = NULL;

	for (; all; all = all->ifa_next)
		if (!strcmp(all->ifa_name, interface) && merit(all) > (best ? merit(best) : 0))
			best = all;
	return best;
}

DAT_RETURN inet_address_of(const struct ifaddrs *all, const char *interface,
			   union dapl_address *address)
{
	const struct ifaddrs *best = inet_best_of(all, interface);

	while (all && strcmp(all->ifa_name, interface) != 0)
		all = all->ifa_next;
	if (!all)
		return dapl_open_failed(DAPL_NO_DEVICE,
					"there is no network interface %s; ip link lists them",
					interface);
	if (!(all->ifa_flags & IFF_UP))
		return dapl_open_failed(DAPL_PORT_DOWN, "interface %s is down; bring it up",
					interface);
	if (!best)
		return dapl_open_failed(DAPL_NO_ADDRESS,
					"interface %s has no IP address; give it one", interface);
	inet_copy(address, best->ifa_addr, 0);
	return DAT_SUCCESS;
}
