/* SPDX-License-Identifier: BSD-2-Clause */
/* dapltest -T S: a process for each client, so that no test can bring the server down. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "dapltest.h"
#include "tools/lib/adapter.h"
#include "tools/lib/meeting.h"
#include "tools/lib/peer.h"
#include "tools/lib/session.h"
#include "tools/lib/watch.h"

#define MAX_CLIENTS 64
#define EXIT_ASKED_TO_QUIT 3

/* What the first process needs to know of the adapter. */
struct readiness {
	char name[DAT_NAME_MAX_LENGTH];
	struct server_identity identity;
};

/* The first process never opens an adapter or starts a thread: neither survives a fork. */
static int listener;
static pid_t holder;
static unsigned int clients, failures;
static bool is_quitting;

static pid_t start_child(void)
{
	pid_t pid = fork();

	if (pid < 0)
		fail("fork: %s", strerror(errno));
	if (!pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		close(listener);
		watch_start();
	}
	return pid;
}

/* Writes to `ready` once the adapter is open and the qualifier is ours. */
static noreturn void hold_qualifier(int ready)
{
	struct readiness readiness;
	struct decoy decoy;

	adapter_open(NULL);
	decoy_create(&decoy);
	memcpy(readiness.name, adapter.name, sizeof(readiness.name));
	readiness.identity = identity_of_adapter();
	if (write(ready, &readiness, sizeof(readiness)) < 0)
		_exit(EXIT_FAILURE);
	for (;; poll(NULL, 0, 100)) {
		const char *complaint = decoy_check(&decoy);

		if (complaint)
			fprintf(stderr, "%s: Warning: %s\n", tool.name, complaint);
		watch_pet();
	}
}

static bool start_holder(void)
{
	static struct readiness readiness;
	bool is_ready;
	int ends[2];

	if (pipe(ends))
		fail("pipe: %s", strerror(errno));
	holder = start_child();
	if (!holder)
		hold_qualifier(ends[1]);
	close(ends[1]);
	is_ready = read(ends[0], &readiness, sizeof(readiness)) == sizeof(readiness);
	close(ends[0]);
	settings.adapter = readiness.name;
	own_identity = readiness.identity;
	return is_ready;
}

static void reap(bool must_wait)
{
	int status;
	pid_t pid = waitpid(-1, &status, must_wait ? 0 : WNOHANG);

	if (pid <= 0)
		return;
	if (pid == holder)
		fail("the process that holds qualifier %u has ended", settings.qualifier);
	clients--;
	if (WIFSIGNALED(status))
		fprintf(stderr, "%s: Error: a test ended on signal %d\n", tool.name,
			WTERMSIG(status));
	if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_ASKED_TO_QUIT)
		is_quitting = true;
	else if (status)
		failures++;
}

static noreturn void run_client(int fd, bool (*serve_client)(void))
{
	bool quits;

	if (!peer_greet(fd))
		_exit(EXIT_SUCCESS);
	quits = serve_client();
	succeed();
	exit(quits ? EXIT_ASKED_TO_QUIT : EXIT_SUCCESS);
}

int serve(bool (*serve_client)(void))
{
	signal(SIGCHLD, SIG_DFL);
	listener = meeting_listen();
	if (!start_holder())
		return EXIT_FAILURE;
	trace("Clients meet this server on TCP port %u", settings.port);
	say("Dapltest: Service Point Ready - %s", settings.adapter);

	while (!is_quitting) {
		int fd = meeting_accept(listener);

		if (fd >= 0) {
			if (!start_child())
				run_client(fd, serve_client);
			close(fd);
			clients++;
		}
		reap(clients == MAX_CLIENTS);
	}
	close(listener);
	while (clients)
		reap(true);
	kill(holder, SIGKILL);
	waitpid(holder, NULL, 0);
	if (failures)
		fail("%u of the clients' tests failed", failures);
	say("DT_cs_Server (%s):  Exiting.", settings.adapter);
	return EXIT_SUCCESS;
}
