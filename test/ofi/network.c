/* SPDX-License-Identifier: BSD-2-Clause */
/* Spoils the network namespace that this rank is in, and sets the adapter's timeout. */
#include "network.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

void reopen_with_timeout(unsigned int microseconds)
{
	char seconds[16];

	fixture_close();
	release_provider();
	snprintf(seconds, sizeof(seconds), "%u", microseconds / SECOND);
	if (microseconds != DEFAULT_TIMEOUT)
		setenv("DAPL_OFI_TIMEOUT", seconds, 1);
	fixture_open();
	unsetenv("DAPL_OFI_TIMEOUT");
}

void restore_timeout(void)
{
	barrier();
	reopen_with_timeout(DEFAULT_TIMEOUT);
}

static void run(const char *const arguments[])
{
	const pid_t child = start_child();

	if (!child) {
		execvp(arguments[0], (char *const *)arguments);
		_exit(127);
	}
	expect_clean_exit(child);
}

void filter_packets(const char *rule)
{
	char commands[256] = "flush ruleset";

	if (rule)
		snprintf(commands, sizeof(commands),
			 "add table inet fault; add chain inet fault in "
			 "{ type filter hook input priority 0; }; add rule inet fault in %s",
			 rule);
	run((const char *[]){ "nft", commands, NULL });
}

void limit_rate(const char *rate)
{
	if (rate)
		run((const char *[]){ "tc", "qdisc", "add", "dev", "wire", "root", "tbf", "rate",
				      rate, "burst", "16kb", "limit", "1mb", NULL });
	else
		run((const char *[]){ "tc", "qdisc", "del", "dev", "wire", "root", NULL });
}

/* With no service point, libfabric's is the only listening socket. */
static unsigned int data_port(void)
{
	for (int fd = 0; fd < FD_SETSIZE; fd++) {
		union address address = {};
		socklen_t size = sizeof(int), length = sizeof(address);
		int listening;

		if (!getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listening, &size) && listening &&
		    !getsockname(fd, &address.any, &length))
			return ntohs(address.ipv4.sin_port);
	}
	fail_msg("libfabric listens on no port");
	return 0;
}

void spoil_data_connection(const struct end *end, const char *action)
{
	char rule[128];

	transfer_between_ranks(end, 0, WRITE, 8);
	if (rank == 1) {
		snprintf(rule, sizeof(rule), "tcp dport %u %s", data_port(), action);
		filter_packets(rule);
	}
	barrier();
}

void expect_loss_found(const struct end *end, unsigned int timeout)
{
	DAT_EVENT event;
	DAT_COUNT more;

	succeeds(dat_evd_wait(end->connect_evd, timeout + TIMEOUT_MARGIN, 1, &event, &more));
	assert_int_equal(event.event_number, DAT_CONNECTION_EVENT_BROKEN);
	if (rank == 0)
		expect_status(end, WRITE, 0, DAT_DTO_ERR_FLUSHED);
	filter_packets(NULL);
}
