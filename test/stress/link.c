/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * In the guest: the link between rxe1 and rxe2 goes down, or rxe1 is removed, under traffic.
 * The adapters NAME-1 and NAME-2 of test/verbs/guest.conf are the link's two ends.
 */
#include "flow.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define FLOWS 3

#define REMOVE "rdma link delete rxe1"
#define ADD "rdma link add rxe1 type rxe netdev rdma1"
#define RESTORE "\"$top_srcdir/test/vm/link\" restore"

static const char *mishap;
static bool may_be_deferred;
static atomic_bool *under_way;

static void run_command(const char *command)
{
	assert_int_equal(access("/run/job/boot", F_OK), 0); /* only the guest has it */
	assert_int_equal(system(command), 0);
}

/*
 * A driver that cannot take a device from its users, as Soft-RoCE cannot, keeps it working until
 * they have closed it. Only RDMA-CM tells them.
 */
static void leave_if_still_working(struct hub *hub, struct flow *flows[FLOWS])
{
	const uint64_t later = now() + 3 * (uint64_t)SECOND;
	uint64_t operations;

	drive_until(hub, flows[0]->ending || now() > later);
	operations = hub->operations;
	drive_until(hub, flows[0]->ending || hub->operations > operations + 100);
	if (!flows[0]->ending)
		printf("%s: the device still works; disconnecting\n", adapter_name());
	for (size_t i = 0; i < FLOWS; i++)
		flow_disconnect(flows[i], DAT_CLOSE_ABRUPT_FLAG);
}

static void carry_traffic(void)
{
	struct flow *flows[FLOWS];
	char name[DAT_NAME_MAX_LENGTH];
	struct hub *hub;
	DAT_EVENT event;
	uint64_t start;

	snprintf(name, sizeof(name), "%s-%d", adapter_name(), rank + 1);
	setenv("DAT_TEST_ADAPTER", name, 1);
	fixture_open();
	hub = hub_create(FLOWS, 14);
	for (size_t i = 0; i < FLOWS; i++)
		flows[i] = flow_between_ranks(hub);
	for (size_t i = 0; i < FLOWS; i++)
		flow_grant(flows[i], ENDLESS);
	drive_until(hub, hub->operations > 100);
	hub_barrier(hub);
	if (!mishap) {
		fixture_close();
		return;
	}
	*under_way = true;
	start = now();
	if (may_be_deferred)
		leave_if_still_working(hub, flows);
	for (size_t i = 0; i < FLOWS; i++)
		flow_finish(flows[i]);
	printf("%s: every connection has ended %.1f s after \"%s\" began\n", name,
	       (double)(now() - start) / SECOND, mishap);
	while (dat_evd_dequeue(self.async_evd, &event) == DAT_SUCCESS)
		assert_true(event.event_number == DAT_ASYNC_ERROR_EP_BROKEN ||
			    event.event_number == DAT_ASYNC_ERROR_IA_CATASTROPHIC);
	hub_free(hub);
	fixture_close();
}

static void suffer(const char *command, const char *cure)
{
	pid_t child;

	under_way = allocate_shared(sizeof(*under_way));
	mishap = command;
	child = start_child();
	if (!child) {
		run_on_ranks(2, carry_traffic);
		_exit(EXIT_SUCCESS);
	}
	await((pause_for(QUIET_TIME), *under_way));
	run_command(command);
	expect_clean_exit(child);
	run_command(cure);
	mishap = NULL;
	run_on_ranks(2, carry_traffic);
}

/*
 * Once the kernel's connection manager has tried to send on a Soft-RoCE device with no route, it
 * never receives there again. Only a new device cures that, for rping too.
 */
TEST(goes_down)
{
	may_be_deferred = false;
	suffer("ip link set rdma1 down",
	       provider_is("CMA") ? REMOVE " && " ADD " && " RESTORE : RESTORE);
}

TEST(loses_its_device)
{
	may_be_deferred = !provider_is("CMA");
	suffer(REMOVE, ADD " && " RESTORE);
}
