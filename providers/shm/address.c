/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The adapter's address: one of the host's IPv4 addresses, which is all that some consumers pass
 * on, with the host's identity in sin_zero for those that pass on all 16 bytes.
 */
#include "providers/shm/shm.h"

#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <sys/stat.h>
#include <unistd.h>

#define FNV_BASIS UINT64_C(0xcbf29ce484222325)
#define FNV_PRIME UINT64_C(0x100000001b3)

static const unsigned char identity_mark[2] = { 0xda, 0x71 };

/* Abstract socket names end at a network namespace, so each of those counts as a host. */
static uint64_t host_identity(void)
{
	unsigned char boot_id[40] = { 0 };
	const int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
	const ssize_t length = fd < 0 ? 0 : read(fd, boot_id, sizeof(boot_id));
	uint64_t hash = FNV_BASIS;
	struct stat network;

	if (fd >= 0)
		close(fd);
	if (stat("/proc/self/ns/net", &network) == 0)
		hash ^= network.st_ino;
	for (ssize_t i = 0; i < length; i++)
		hash = (hash ^ boot_id[i]) * FNV_PRIME;
	return hash;
}

static const union dapl_address *address_of(const struct ifaddrs *interface, sa_family_t family)
{
	const union dapl_address *address = (const union dapl_address *)interface->ifa_addr;

	return address && address->any.sa_family == family ? address : NULL;
}

struct sockaddr_in shm_host_address(void)
{
	struct sockaddr_in result = { .sin_family = AF_INET,
				      .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	const uint64_t identity = host_identity();
	struct ifaddrs *interfaces;

	memcpy(result.sin_zero, &identity, sizeof(identity));
	memcpy(result.sin_zero, identity_mark, sizeof(identity_mark));
	if (getifaddrs(&interfaces))
		return result;
	for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next) {
		const union dapl_address *address = address_of(each, AF_INET);

		if (address && (each->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP) {
			result.sin_addr = address->ipv4.sin_addr;
			break;
		}
	}
	freeifaddrs(interfaces);
	return result;
}

static bool is_on_an_interface(const union dapl_address *wanted)
{
	const sa_family_t family = wanted->any.sa_family;
	struct ifaddrs *interfaces;
	bool found = false;

	if (getifaddrs(&interfaces))
		return false;
	for (const struct ifaddrs *each = interfaces; each && !found; each = each->ifa_next) {
		const union dapl_address *address = address_of(each, family);

		if (address && family == AF_INET)
			found = address->ipv4.sin_addr.s_addr == wanted->ipv4.sin_addr.s_addr;
		else if (address)
			found = IN6_ARE_ADDR_EQUAL(&address->ipv6.sin6_addr,
						   &wanted->ipv6.sin6_addr);
	}
	freeifaddrs(interfaces);
	return found;
}

static bool is_local_ipv4(const struct sockaddr_in *own, const union dapl_address *address)
{
	const struct sockaddr_in *ipv4 = &address->ipv4;
	const in_addr_t host = ntohl(ipv4->sin_addr.s_addr);

	if (memcmp(ipv4->sin_zero, identity_mark, sizeof(identity_mark)) == 0)
		return memcmp(ipv4->sin_zero, own->sin_zero, sizeof(own->sin_zero)) == 0;
	return ipv4->sin_addr.s_addr == own->sin_addr.s_addr || host == INADDR_ANY ||
	       host >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET || is_on_an_interface(address);
}

int shm_check_local(const struct dapl_device *device, const union dapl_address *address)
{
	const struct in6_addr *ipv6 = &address->ipv6.sin6_addr;
	bool local;

	if (address->any.sa_family == AF_INET)
		local = is_local_ipv4(&device->address, address);
	else if (address->any.sa_family == AF_INET6)
		local = IN6_IS_ADDR_LOOPBACK(ipv6) || IN6_IS_ADDR_UNSPECIFIED(ipv6) ||
			is_on_an_interface(address);
	else
		return EAFNOSUPPORT;
	return local ? 0 : EHOSTUNREACH;
}
