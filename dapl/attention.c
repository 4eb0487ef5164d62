/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Decides whether the consumer can be relied on to poll.
 *
 * One that polls now and then and spins on memory in between must not be: each message would wait
 * for the next check. It gives itself away by coming back as soon as the progress thread has placed
 * what was left waiting, and then has to poll for longer before it is believed again.
 */
#include "dapl/attention.h"

#include "dapl/adapter.h"

#define FIRST_INTERVAL DAPL_MILLISECOND
#define LONGEST_INTERVAL (4 * DAPL_MILLISECOND)

#define WAS_WAITING_WITHIN (100 * DAPL_MICROSECOND)
#define FIRST_PENALTY 4096U
#define PENALTY_FACTOR 8U
#define HIGHEST_PRICE (1U << 21)
#define FRUITFUL_POLLS_TO_FORGIVE 256

void dapl_attention_init(struct dapl_adapter *adapter)
{
	adapter->attention.next_check = DAPL_NEVER;
}

static void set_price(struct dapl_attention *attention)
{
	if (dapl_now() - attention->rescued_at > WAS_WAITING_WITHIN)
		attention->price = 0;
	else if (!attention->price)
		attention->price = FIRST_PENALTY;
	else
		attention->price = MIN(attention->price * PENALTY_FACTOR, HIGHEST_PRICE);
	attention->owed = attention->price;
	attention->rescued_at = 0;
}

NOINLINE void dapl_attention_claim(struct dapl_adapter *adapter)
{
	struct dapl_attention *attention = &adapter->attention;

	if (attention->notifiers)
		return;
	if (attention->rescued_at)
		set_price(attention);
	if (attention->owed) {
		attention->owed--;
		return;
	}
	attention->polling = true;
	attention->fruitful = 0;
	dapl_data_ops.set_attention(adapter->device, true);
	if (!attention->checking)
		dapl_thread_kick(adapter);
	attention->checking = true;
}

static bool sweep(struct dapl_adapter *adapter)
{
	const bool found = dapl_data_ops.sweep(adapter->device);

	dapl_settle(adapter);
	return found;
}

static void stop_polling(struct dapl_adapter *adapter)
{
	struct dapl_attention *attention = &adapter->attention;

	attention->polling = false;
	if (attention->fruitful >= FRUITFUL_POLLS_TO_FORGIVE)
		attention->price = 0;
	attention->owed = attention->price;
	/* Counts as activity, which keeps the checks going for the sweep that must follow. */
	dapl_attention_add(&attention->polls, 1);
	dapl_data_ops.set_attention(adapter->device, false);
}

void dapl_attention_release(struct dapl_adapter *adapter)
{
	if (!adapter->attention.polling)
		return;
	stop_polling(adapter);
	sweep(adapter);
}

void dapl_attention_doubted(struct dapl_adapter *adapter)
{
	if (!adapter->attention.polling)
		return;
	stop_polling(adapter);
	if (dapl_data_ops.sweep(adapter->device))
		adapter->attention.rescued_at = dapl_now();
}

void dapl_attention_busy(struct dapl_adapter *adapter)
{
	struct dapl_attention *attention = &adapter->attention;

	dapl_attention_add(&attention->polls,
			   (int)atomic_load_explicit(&attention->channels, memory_order_relaxed) +
				   1);
}

static void schedule_check(struct dapl_attention *attention, unsigned int polls, uint64_t interval)
{
	attention->polls_seen = polls;
	attention->interval = MIN(interval, LONGEST_INTERVAL);
	attention->next_check = dapl_now() + attention->interval;
}

/* With a poll for each channel, even the quiet ones have had their turn. */
bool dapl_attention_holds(struct dapl_adapter *adapter)
{
	struct dapl_attention *attention = &adapter->attention;
	const unsigned int polls = atomic_load_explicit(&attention->polls, memory_order_relaxed);
	const unsigned int channels =
		atomic_load_explicit(&attention->channels, memory_order_relaxed);

	if (polls - attention->polls_seen <= channels)
		return false;
	schedule_check(attention, polls, 2 * attention->interval);
	return true;
}

void dapl_attention_check(struct dapl_adapter *adapter, uint64_t now)
{
	struct dapl_attention *attention = &adapter->attention;
	const unsigned int polls = atomic_load_explicit(&attention->polls, memory_order_relaxed);

	if (!attention->checking)
		return;
	if (attention->next_check != DAPL_NEVER) {
		if (now < attention->next_check)
			return;
		if (polls != attention->polls_seen) {
			sweep(adapter);
		} else if (attention->polling) {
			dapl_attention_doubted(adapter);
			dapl_settle(adapter);
		} else {
			sweep(adapter);
			attention->checking = false;
			attention->next_check = DAPL_NEVER;
			return;
		}
	}
	schedule_check(attention, polls, FIRST_INTERVAL);
}
