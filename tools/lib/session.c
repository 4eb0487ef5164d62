/* SPDX-License-Identifier: BSD-2-Clause */
/* The start and the end of a test between two processes. */
#include "session.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "adapter.h"
#include "meeting.h"
#include "peer.h"
#include "report.h"
#include "watch.h"

struct sockaddr_in6 server_address;

void decoy_create(struct decoy *decoy)
{
	DAT_RETURN status;

	MUST(dat_evd_create(adapter.ia, 8, DAT_HANDLE_NULL, DAT_EVD_CR_FLAG, &decoy->evd));
	status = dat_psp_create(adapter.ia, settings.qualifier, decoy->evd, DAT_PSP_CONSUMER_FLAG,
				&decoy->psp);
	if (status != DAT_SUCCESS)
		fail("cannot listen on qualifier %u: %s", settings.qualifier, status_text(status));
}

const char *decoy_check(const struct decoy *decoy)
{
	DAT_EVENT event;

	if (!decoy->evd || dat_evd_dequeue(decoy->evd, &event) != DAT_SUCCESS)
		return NULL;
	dat_cr_reject(event.event_data.cr_arrival_event_data.cr_handle, 0, NULL);
	return "a client called the qualifier directly, as the old one of dapl 2.1 does; the two "
	       "cannot test each other: run dapl-ng's at both ends";
}

static void await_client(void)
{
	int listener = meeting_listen(), fd;
	struct decoy decoy = {};

	adapter_open(NULL);
	own_identity = identity_of_adapter();
	if (tool.old_client_calls_qualifier)
		decoy_create(&decoy);
	say("%s server on %s: waiting for a client on TCP port %u", tool.name, adapter.name,
	    settings.port);
	while ((fd = meeting_accept(listener)) < 0 || !peer_greet(fd)) {
		const char *complaint = decoy_check(&decoy);

		if (complaint)
			fail("%s", complaint);
	}
	close(listener);
	if (decoy.evd) {
		MUST(dat_psp_free(decoy.psp));
		MUST(dat_evd_free(decoy.evd));
	}
}

static void send_adapter(void)
{
	const struct sockaddr *address = adapter.limits.ia_address_ptr;
	struct sockaddr_in6 whole = {};

	memcpy(&whole, address, address->sa_family == AF_INET6 ? sizeof(whole) : sizeof(*address));
	whole.sin6_family = htons(whole.sin6_family);
	peer_send(adapter.name, sizeof(adapter.name));
	peer_send(&whole, sizeof(whole));
}

static void receive_adapter(char name[DAT_NAME_MAX_LENGTH])
{
	peer_receive(name, DAT_NAME_MAX_LENGTH);
	name[DAT_NAME_MAX_LENGTH - 1] = '\0';
	peer_receive(&server_address, sizeof(server_address));
	server_address.sin6_family = ntohs(server_address.sin6_family);
}

static void mention_servers_adapter(char *name)
{
	if (!strcmp(name, adapter.name))
		return;
	make_printable(name);
	say("The server opened %s", name);
}

/* Every other CPU. Two ends that poll on one CPU would measure the scheduler. */
static void take_half(cpu_set_t *set)
{
	bool is_servers = false;

	if (sched_getaffinity(0, sizeof(*set), set) || CPU_COUNT(set) < 2)
		return;
	for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (!CPU_ISSET(cpu, set))
			continue;
		if (is_servers != (bool)settings.server)
			CPU_CLR(cpu, set);
		is_servers = !is_servers;
	}
	sched_setaffinity(0, sizeof(*set), set);
}

void session_pin(void)
{
	uint32_t index = is_silent();
	cpu_set_t set;

	CPU_ZERO(&set);
	if (index < settings.cpu_count) {
		CPU_SET(settings.cpus[index], &set);
		if (sched_setaffinity(0, sizeof(set), &set))
			fail("cannot run on CPU %u: %s", settings.cpus[index], strerror(errno));
	} else if (settings.loopback && !settings.cpu_count) {
		take_half(&set);
	}
}

void session_join(enum wait_mode usual_mode)
{
	uint32_t clients_mode = settings.mode ? settings.mode : usual_mode;
	char servers_adapter[DAT_NAME_MAX_LENGTH];

	if (!settings.server)
		receive_adapter(servers_adapter);
	if (!*adapter.name)
		adapter_open(settings.server ? NULL : servers_adapter);
	if (settings.server)
		send_adapter();
	else
		mention_servers_adapter(servers_adapter);
	peer_share("wait mode", &clients_mode, MODE_POLL, MODE_CNO);
	if (!settings.mode)
		settings.mode = clients_mode;
	session_pin();
}

void session_start(enum wait_mode usual_mode)
{
	int fd = settings.loopback ? peer_fork() : -1;

	watch_start();
	if (!settings.server && settings.adapter)
		adapter_open(NULL);
	if (settings.loopback)
		peer_greet(fd);
	else if (settings.server)
		await_client();
	else
		peer_greet(meeting_dial());
	session_join(usual_mode);
}

void session_end(void)
{
	adapter_close();
	peer_finish();
}
