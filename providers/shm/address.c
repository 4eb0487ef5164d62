/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The adapter's address: one of the host's IPv4 addresses, which is all that some consumers pass
 * on, with the host's identity in sin_zero for those that pass on all 16 bytes.
 */
#include "dapl/inet.h"
#include "providers/shm/shm.h"

#include <errno.h>
#include <fcntl.h>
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

struct sockaddr_in shm_host_address(void)
{
	union dapl_address result = { .ipv4 = { .sin_family = AF_INET,
						.sin_addr.s_addr = htonl(INADDR_LOOPBACK) } };
	const uint64_t identity = host_identity();
	struct ifaddrs *all;

	if (getifaddrs(&all) == 0) {
		const char *interface = inet_default_interface(all);

		if (interface)
			inet_copy(&result, inet_best_of(all, interface)->ifa_addr, 0);
		freeifaddrs(all);
	}
	memcpy(result.ipv4.sin_zero, &identity, sizeof(identity));
	memcpy(result.ipv4.sin_zero, identity_mark, sizeof(identity_mark));
	return result.ipv4;
}

static bool is_on_an_interface(const union dapl_address *wanted)
{
	struct ifaddrs *all;
	bool found;

	if (getifaddrs(&all))
		return false;
	found = inet_interface_with(all, wanted) != NULL;
	freeifaddrs(all);
	return found;
}

static bool is_local(const struct sockaddr_in *own, const union dapl_address *address)
{
	const unsigned char *identity = address->ipv4.sin_zero;

	if (address->any.sa_family == AF_INET &&
	    memcmp(identity, identity_mark, sizeof(identity_mark)) == 0)
		return memcmp(identity, own->sin_zero, sizeof(own->sin_zero)) == 0;
	return inet_means_this_host(address) || is_on_an_interface(address);
}

int shm_check_local(const struct dapl_device *device, const union dapl_address *address)
{
	if (address->any.sa_family != AF_INET && address->any.sa_family != AF_INET6)
		return EAFNOSUPPORT;
	return is_local(&device->address, address) ? 0 : EHOSTUNREACH;
}
