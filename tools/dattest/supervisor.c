/* SPDX-License-Identifier: BSD-2-Clause */
/* Runs this host's ranks of a test, and keeps them in step with those of the other host. */
#include "supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* How long after a test's time limit the other host must have reported it. */
#define GRACE_SECONDS 10U
/* The end of what the ranks print is kept. This leaves an outcome room for the harness's lines. */
#define OUTPUT_KEPT 3000U

/* The ranks come first in the set of descriptors. One that is -1 is no longer awaited. */
enum {
	WATCH_OUTPUT = RANKS_MAX,
	WATCH_PEER,
	WATCH_SIGNALS,
	WATCH_COUNT
};

struct run {
	const struct test *test; /* NULL for the workers' exit */
	struct pollfd watched[WATCH_COUNT];
	int running;
	bool has_ended[ROLE_COUNT];
	struct outcome outcomes[ROLE_COUNT];
	char output[OUTPUT_KEPT];
	size_t output_size;
	/* What the harness has to say of a failure. */
	FILE *log;
	char log_text[1024];
};

static int output_fd, signal_fd;
static sigset_t ending_signals;

static bool has_peer(void)
{
	return channel_socket() >= 0;
}

void supervisor_start(void)
{
	int ends[2];

	sigemptyset(&ending_signals);
	sigaddset(&ending_signals, SIGINT);
	sigaddset(&ending_signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &ending_signals, NULL);
	signal_fd = signalfd(-1, &ending_signals, SFD_CLOEXEC);
	if (signal_fd < 0 || pipe2(ends, O_CLOEXEC) || fcntl(ends[0], F_SETFL, O_NONBLOCK))
		give_up("cannot watch the workers: %s", strerror(errno));
	output_fd = ends[0];
	if (!has_peer())
		workers_init(PLACE_ALL_RANKS, ends[1]);
	else
		workers_init(settings.server ? PLACE_ODD_RANKS : PLACE_EVEN_RANKS, ends[1]);
}

/* Dying of the signal, which is pending, lets a shell loop around the tool stop too. */
static noreturn void end_by_signal(void)
{
	results_finish("interrupted");
	sigprocmask(SIG_UNBLOCK, &ending_signals, NULL);
	exit(EXIT_FAILURE);
}

/* False if there was none. */
static bool take_output(struct run *run)
{
	char bytes[OUTPUT_KEPT];
	const ssize_t count = read(output_fd, bytes, sizeof(bytes));
	size_t kept;

	if (count <= 0)
		return false;
	kept = MIN(run->output_size, OUTPUT_KEPT - (size_t)count);
	memmove(run->output, run->output + run->output_size - kept, kept);
	memcpy(run->output + kept, bytes, (size_t)count);
	run->output_size = kept + (size_t)count;
	return true;
}

/* Sends this host's outcome. What the ranks printed is shown only after a failure. */
static void conclude(struct run *run)
{
	struct outcome *outcome = &run->outcomes[own_role()];

	while (take_output(run))
		continue;
	fclose(run->log);
	if (outcome->status == STATUS_FAILED)
		snprintf(outcome->text, sizeof(outcome->text), "%.*s%s", (int)run->output_size,
			 run->output, run->log_text);
	sanitize_lines(outcome->text, sizeof(outcome->text));
	run->has_ended[own_role()] = true;
	if (has_peer())
		channel_send(FRAME_OUTCOME, outcome);
}

static void fail_ranks(struct run *run)
{
	run->outcomes[own_role()].status = STATUS_FAILED;
	workers_kill(run->test, run->log);
	for (int i = 0; i < RANKS_MAX; i++)
		run->watched[i].fd = -1;
	run->running = 0;
}

/* The counters are read before the offer, which a rank writes before it raises them. */
static void send_state(uint32_t rank)
{
	const struct rank_state *source = &rank_states[rank];
	struct frame_state state = { .rank = rank,
				     .barriers = source->barriers,
				     .step = source->step,
				     .stops = source->stops,
				     .is_gone = source->is_gone };

	if (!has_peer())
		return;
	memcpy(state.offer, source->offer, sizeof(state.offer));
	channel_send(FRAME_STATE, &state);
}

static void take_state(const struct frame_state *state)
{
	struct rank_state *copy = &rank_states[state->rank];

	if (!copy->is_remote)
		channel_refuse();
	memcpy(copy->offer, state->offer, sizeof(copy->offer));
	copy->stops = state->stops;
	copy->is_gone = state->is_gone;
	set_counter(&copy->step, state->step);
	set_counter(&copy->barriers, state->barriers);
}

static void take_message(struct run *run, int rank)
{
	const struct worker_message message = worker_receive(rank);
	struct outcome *outcome = &run->outcomes[own_role()];
	const uint32_t target = (uint32_t)message.target;

	switch (message.event) {
	case WORKER_CHANGED_STATE:
		send_state(target);
		return;
	case WORKER_ASKS_STOP:
		channel_send(FRAME_STOP, &target);
		return;
	case WORKER_ASKS_RESUME:
		channel_send(FRAME_RESUME, &target);
		return;
	case WORKER_FAILED:
		worker_print_failure(rank, message.status, run->log);
		fail_ranks(run);
		return;
	case WORKER_DIED:
		send_state((uint32_t)rank);
		break;
	case WORKER_FINISHED:
		if (message.exclusion) {
			outcome->status = STATUS_SKIPPED;
			snprintf(outcome->text, sizeof(outcome->text), "%s", message.exclusion);
		}
	}
	run->watched[rank].fd = -1;
	run->running--;
}

/* The peer can name no process but by its rank, and only one that is in the test in hand. */
static void take_frame(struct run *run)
{
	const struct frame *frame = channel_receive();

	switch (frame->kind) {
	case FRAME_STATE:
		take_state(&frame->state);
		break;
	case FRAME_STOP:
		if (run->watched[frame->rank].fd >= 0)
			worker_stop((int)frame->rank);
		if (run->running)
			send_state(frame->rank);
		break;
	case FRAME_RESUME:
		if (run->watched[frame->rank].fd >= 0)
			worker_resume((int)frame->rank);
		break;
	case FRAME_OUTCOME:
		run->outcomes[peer_role()] = frame->outcome;
		run->has_ended[peer_role()] = true;
		run->watched[WATCH_PEER].fd = -1;
		if (frame->outcome.status == STATUS_FAILED && run->running)
			fail_ranks(run);
		break;
	default:
		channel_refuse();
	}
}

/* Waits for one round of events. False if the deadline has passed. */
static bool take_events(struct run *run, uint64_t deadline_ns)
{
	const uint64_t now = now_ns();

	if (now >= deadline_ns)
		return false;
	if (poll(run->watched, WATCH_COUNT, (int)((deadline_ns - now) / 1000000 + 1)) <= 0)
		return true;
	/* Ctrl-C kills the workers too, which is no failure of theirs. */
	if (run->watched[WATCH_SIGNALS].revents)
		end_by_signal();
	if (run->watched[WATCH_OUTPUT].revents)
		take_output(run);
	for (int i = 0; i < RANKS_MAX; i++)
		if (run->watched[i].fd >= 0 && run->watched[i].revents)
			take_message(run, i);
	if (run->watched[WATCH_PEER].revents)
		take_frame(run);
	return true;
}

static void begin_run(struct run *run, const struct test *test)
{
	*run = (struct run){ .test = test };
	run->log = fmemopen(run->log_text, sizeof(run->log_text) - 1, "w");
	if (!run->log)
		give_up("out of memory");
	for (int i = 0; i < WATCH_COUNT; i++)
		run->watched[i] = (struct pollfd){ .fd = -1, .events = POLLIN };
	run->watched[WATCH_OUTPUT].fd = output_fd;
	run->watched[WATCH_PEER].fd = channel_socket();
	run->watched[WATCH_SIGNALS].fd = signal_fd;
	run->has_ended[peer_role()] = !has_peer();
}

static void supervise(struct run *run)
{
	const uint64_t deadline_ns = now_ns() + settings.timeout * 1000000000ULL;

	while (run->running) {
		if (take_events(run, deadline_ns))
			continue;
		fprintf(run->log, "the test hangs: it has not ended after %u s\n",
			settings.timeout);
		fail_ranks(run);
	}
	conclude(run);
	while (!run->has_ended[peer_role()])
		if (!take_events(run, deadline_ns + GRACE_SECONDS * 1000000000ULL))
			give_up("the %s does not answer", role_name(peer_role()));
}

enum status supervisor_run(const struct test *test)
{
	struct run run;

	results_begin_test(test->name);
	begin_run(&run, test);
	workers_start(test);
	for (int i = 0; i < test->ranks; i++) {
		if (rank_states[i].is_remote)
			continue;
		run.watched[i].fd = worker_socket(i);
		run.running++;
	}
	supervise(&run);
	return results_end_test(run.outcomes);
}

void supervisor_finish(void)
{
	struct run run;

	begin_run(&run, NULL);
	if (!workers_exit_cleanly((int)settings.timeout * 1000, run.log))
		run.outcomes[own_role()].status = STATUS_FAILED;
	supervise(&run);
	results_note_exit(run.outcomes);
}
