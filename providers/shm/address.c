/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The adapter's address: one of the host's IPv4 addresses, which is all that some consumers pass
 * on, with the host's identity in sin_zero for those that pass on all 16 bytes.
 */
#include "common/table.h"
#include "dapl/inet.h"
#include "providers/shm/shm.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static const unsigned char identity_mark[2] = { 0xda, 0x71 };

/* Abstract socket names end at a network namespace, so each of those counts as a host. */
static bool get_host_identity(uint64_t *identity)
{
	unsigned char boot_id[40];
	const int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
	const ssize_t length = fd < 0 ? 0 : read(fd, boot_id, sizeof(boot_id));
	struct stat network;

	if (fd >= 0)
		close(fd);
	/* /proc/self has no namespaces once the main thread has exited. */
	if (length <= 0 || stat("/proc/thread-self/ns/net", &network))
		return false;
	*identity = table_mix(network.st_ino, boot_id, (size_t)length);
	return true;
}

static bool has_identity(const struct sockaddr_in *address)
{
	return address->sin_family == AF_INET &&
	       memcmp(address->sin_zero, identity_mark, sizeof(identity_mark)) == 0;
}

struct sockaddr_in shm_host_address(void)
{
	union dapl_address result = { .ipv4 = { .sin_family = AF_INET,
						.sin_addr.s_addr = htonl(INADDR_LOOPBACK) } };
	struct ifaddrs *all;
	uint64_t identity;

	if (getifaddrs(&all) == 0) {
		const char *interface = inet_default_interface(all);

		if (interface)
			inet_copy(&result, inet_best_of(all, interface)->ifa_addr, 0);
		freeifaddrs(all);
	}
	if (get_host_identity(&identity)) {
		memcpy(result.ipv4.sin_zero, &identity, sizeof(identity));
		memcpy(result.ipv4.sin_zero, identity_mark, sizeof(identity_mark));
	}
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
	if (has_identity(own) && has_identity(&address->ipv4))
		return memcmp(address->ipv4.sin_zero, own->sin_zero, sizeof(own->sin_zero)) == 0;
	return inet_means_this_host(address) || is_on_an_interface(address);
}

int shm_check_local(const struct shm_device *device, const union dapl_address *address)
{
	if (address->any.sa_family != AF_INET && address->any.sa_family != AF_INET6)
		return EAFNOSUPPORT;
	return is_local(&device->address, address) ? 0 : EHOSTUNREACH;
}
