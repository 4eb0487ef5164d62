/* SPDX-License-Identifier: BSD-2-Clause */
/* The progress thread, and the lanes of descriptors that it serves. */
#ifndef DAPL_THREAD_H
#define DAPL_THREAD_H

#include "dapl/os/loop.h"

#include <pthread.h>

struct dapl_poll_set_state {
	int epoll_fd;
	/* By descriptor, so that an event fetched without the lock never names freed memory. */
	struct dapl_watch **watches;
	size_t size;
};

struct dapl_loop {
	struct dapl_poll_set_state poll_sets[DAPL_POLL_SETS];
	struct dapl_watch
		data_poll_set; /* in the control poll set, unless a waiter has borrowed it */
	struct dapl_watch kick;
	struct list timers;
	uint64_t next_timer; /* no timer is due before this */
	bool kicked;
	bool running;
	bool stopping;
	pthread_t thread;
};

int dapl_loop_init(struct dapl_adapter *adapter);
void dapl_loop_destroy(struct dapl_adapter *adapter);
/* Closes every watched descriptor, so that a child does not keep its dead parent's peers waiting.
 */
void dapl_loop_atfork_child(struct dapl_adapter *adapter);

int dapl_thread_start(struct dapl_adapter *adapter);
/* Called without the lock. */
void dapl_thread_join(struct dapl_adapter *adapter);
bool dapl_on_thread(const struct dapl_adapter *adapter);
/* Makes the thread look again at its timers, the consumer's attention and the proxy agents. */
void dapl_thread_kick(struct dapl_adapter *adapter);

/* A sleeping waiter serves the data poll set itself, which saves it being woken at second hand. */
void dapl_data_poll_set_borrow(struct dapl_adapter *adapter);
void dapl_data_poll_set_return(struct dapl_adapter *adapter);
void dapl_data_poll_set_serve(struct dapl_adapter *adapter);

/* For an eventfd. Neither is a cancellation point. */
void dapl_eventfd_raise(int fd);
void dapl_eventfd_clear(int fd);

#endif
