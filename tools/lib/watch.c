/* SPDX-License-Identifier: BSD-2-Clause */
/* A thread that watches for Ctrl-C, stalls and the peer's end, so that timed loops need not. */
#include "watch.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "peer.h"

#define TICK_MS 250

struct progress progress;

/* Guards the task and the terminal. Recursive, as a report may fail. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct {
	char name[64];
	uint64_t total;
	uint64_t start_ns;
	task_report *report;
	bool is_drawn;
} task;

static pthread_t thread;
static int epoll_fd, signal_fd, stop_fd;
static atomic_uint pets;

void watch_pet(void)
{
	atomic_fetch_add_explicit(&pets, 1, memory_order_relaxed);
}

static void erase_progress(void)
{
	if (task.is_drawn)
		fputs("\r\033[K", stderr);
	task.is_drawn = false;
}

static void draw_progress(uint64_t done)
{
	pthread_mutex_lock(&lock);
	if (task.total && seconds_since(task.start_ns) > 1 && !is_silent() &&
	    isatty(STDERR_FILENO)) {
		fprintf(stderr, "\r%s: %.0f%%, %.0f s\033[K", task.name,
			100 * (double)done / (double)task.total, seconds_since(task.start_ns));
		task.is_drawn = true;
	}
	pthread_mutex_unlock(&lock);
}

void watch_freeze(void)
{
	pthread_mutex_lock(&lock);
	erase_progress();
}

void task_begin(const char *name, uint64_t total, task_report *report_task)
{
	pthread_mutex_lock(&lock);
	snprintf(task.name, sizeof(task.name), "%s", name);
	task.total = total;
	task.report = report_task;
	progress_set(0);
	watch_pet();
	task.start_ns = now_ns();
	pthread_mutex_unlock(&lock);
}

static void end_task(const char *status)
{
	pthread_mutex_lock(&lock);
	erase_progress();
	if (task.report && progress.done)
		task.report(progress.done, seconds_since(task.start_ns), status);
	memset(&task, 0, sizeof(task));
	pthread_mutex_unlock(&lock);
}

void task_end(void)
{
	end_task(NULL);
}

static void take_signal(void)
{
	struct signalfd_siginfo info;

	/* Ctrl-C reaches both halves of --loopback. The client reports, then ends the server. */
	if (read(signal_fd, &info, sizeof(info)) != sizeof(info) || is_silent())
		return;
	watch_freeze();
	end_task("partial");
	fail_by_signal((int)info.ssi_signo);
}

/* Counts ticks rather than time, so that a suspended job carries on when it is resumed. */
static void tick(bool heard_peer)
{
	static uint64_t last_done, last_pets, idle_ticks;
	uint64_t done = progress.done, petted = pets;
	bool moved = done != last_done || petted != last_pets;

	last_done = done;
	last_pets = petted;
	if (moved)
		peer_heartbeat();
	idle_ticks = moved || heard_peer ? 0 : idle_ticks + 1;
	if (idle_ticks * TICK_MS >= settings.timeout * 1000ULL) {
		watch_freeze();
		fail("no progress for %u s%s%s (--timeout sets the limit)", settings.timeout,
		     task.total ? " in " : "", task.name);
	}
	draw_progress(done);
}

static void *watch(void *unused)
{
	uint64_t last_tick = now_ns();
	bool heard_peer = false;
	struct epoll_event event;

	for (;;) {
		if (epoll_wait(epoll_fd, &event, 1, TICK_MS) == 1) {
			if (event.data.fd == stop_fd)
				return unused;
			if (event.data.fd == signal_fd)
				take_signal();
			else if (peer_read())
				heard_peer = true;
			else
				epoll_ctl(epoll_fd, EPOLL_CTL_DEL, event.data.fd, NULL);
		}
		if (seconds_since(last_tick) * 1000 >= TICK_MS) {
			tick(heard_peer);
			heard_peer = false;
			last_tick = now_ns();
		}
	}
}

void watch_socket(int fd)
{
	struct epoll_event event = { .events = EPOLLIN, .data.fd = fd };

	if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event))
		fail("cannot watch for events: %s", strerror(errno));
}

void watch_start(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &set, NULL);
	epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	signal_fd = signalfd(-1, &set, SFD_CLOEXEC);
	stop_fd = eventfd(0, EFD_CLOEXEC);
	watch_socket(signal_fd);
	watch_socket(stop_fd);
	errno = pthread_create(&thread, NULL, watch, NULL);
	if (errno)
		fail("cannot start a thread: %s", strerror(errno));
}

void watch_stop(void)
{
	eventfd_write(stop_fd, 1);
	pthread_join(thread, NULL);
}
