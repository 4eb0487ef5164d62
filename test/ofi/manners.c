/* SPDX-License-Identifier: BSD-2-Clause */
/* What the provider takes from its process, and what it shows to the network. */
#include "test/conformance/harness/fixture.h"

#include <dlfcn.h>
#include <signal.h>
#include <sys/socket.h>

TEST(loading_libfabric_leaves_the_signal_handlers)
{
	static const int signals[] = { SIGINT, SIGTERM, SIGABRT, SIGSEGV, SIGBUS, SIGILL };
	struct sigaction action;
	Dl_info owner;

	for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
		assert_int_equal(sigaction(signals[i], NULL, &action), 0);
		if (dladdr((void *)action.sa_handler, &owner))
			assert_null(strstr(owner.dli_fname, "psm"));
	}
}

TEST(listens_only_on_its_own_address)
{
	int listeners = 0;

	make_listener();
	assert_usable(make_pair());
	for (int fd = 0; fd < 1024; fd++) {
		union address address;
		socklen_t length = sizeof(int);
		int listening;

		if (getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listening, &length) || !listening)
			continue;
		length = sizeof(address);
		assert_int_equal(getsockname(fd, &address.any, &length), 0);
		assert_own_address(&address.any);
		listeners++;
	}
	assert_true(listeners >= 2);
}

TEST_ON_RANKS(2, a_common_service_point_cannot_name_another_address)
{
	DAT_COMM comm = { AF_INET, SOCK_STREAM, IPPROTO_TCP };
	union address addresses[2], mine = service_address(unused_qualifier());
	DAT_CSP_HANDLE csp;

	gather(&mine, addresses, sizeof(mine));
	fails_with(dat_csp_create(self.ia, &comm, &addresses[!rank].any,
				  make_evd(DAT_EVD_CR_FLAG, 4), &csp),
		   DAT_INVALID_ADDRESS);
}

/* Over 256 keys, each bit is 1 and is changed about half the time: 64 is eight deviations. */
TEST(keys_follow_no_pattern)
{
	void *bytes = allocate(KiB);
	int ones[32] = { 0 }, changes[32] = {};
	uint32_t previous = 0;

	for (int i = 0; i < 256; i++) {
		const struct memory memory = register_memory(self.pz, bytes, KiB, ALL_ACCESS);

		for (int bit = 0; bit < 32; bit++) {
			ones[bit] += memory.remote_key >> bit & 1;
			changes[bit] += (memory.remote_key ^ previous) >> bit & 1;
		}
		previous = memory.remote_key;
		succeeds(dat_lmr_free(memory.lmr));
	}
	for (int bit = 0; bit < 32; bit++) {
		assert_in_range(ones[bit], 128 - 64, 128 + 64);
		assert_in_range(changes[bit], 128 - 64, 128 + 64);
	}
}
