/* SPDX-License-Identifier: BSD-2-Clause */
/* dlopen, open, connect, close and dlclose, over and over, must leave the process as it was. */
#include "census.h"

#include <dat2/udat.h>
#include <dlfcn.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

/* Freed handles are kept for a while, 256 of each type, so that stale ones can be refused. */
#define CYCLES_TO_SETTLE 300
/* What the allocator's own caches vary by. The smallest leak passes it in 1000 cycles. */
#define HEAP_ALLOWANCE ((size_t)32 * 1024)
#define EVENT_TIMEOUT_US 20000000

static void *library;

static void check(DAT_RETURN status, const char *call)
{
	if (status != DAT_SUCCESS)
		errx(EXIT_FAILURE, "%s returned %#x", call, status);
}

#define CALL(function, ...) \
	check(((typeof(&(function)))dlsym(library, #function))(__VA_ARGS__), #function)

static DAT_EVENT expect(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER number)
{
	DAT_EVENT event;
	DAT_COUNT more;

	CALL(dat_evd_wait, evd, EVENT_TIMEOUT_US, 1, &event, &more);
	if (event.event_number != number)
		errx(EXIT_FAILURE, "the event is %#x, not %#x", event.event_number, number);
	return event;
}

static void cycle(char *adapter)
{
	DAT_HANDLE ia, async_evd = DAT_HANDLE_NULL, pz, evd, psp, eps[2];
	DAT_CONN_QUAL qualifier;
	DAT_IA_ATTR attr;
	DAT_EVENT event;

	library = dlopen("libdat2.so.2", RTLD_NOW);
	if (!library)
		errx(EXIT_FAILURE, "%s", dlerror());
	CALL(dat_ia_openv, adapter, 8, &async_evd, &ia, 2, 0, DAT_FALSE);
	CALL(dat_ia_query, ia, NULL, DAT_IA_FIELD_ALL, &attr, 0, NULL);
	CALL(dat_pz_create, ia, &pz);
	CALL(dat_evd_create, ia, 64, NULL,
	     DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG | DAT_EVD_CR_FLAG, &evd);
	CALL(dat_psp_create_any, ia, &qualifier, evd, DAT_PSP_CONSUMER_FLAG, &psp);
	for (int i = 0; i < 2; i++)
		CALL(dat_ep_create, ia, pz, evd, evd, evd, NULL, &eps[i]);
	CALL(dat_ep_connect, eps[0], attr.ia_address_ptr, qualifier, EVENT_TIMEOUT_US, 0, NULL,
	     DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG);
	event = expect(evd, DAT_CONNECTION_REQUEST_EVENT);
	CALL(dat_cr_accept, event.event_data.cr_arrival_event_data.cr_handle, eps[1], 0, NULL);
	for (int i = 0; i < 2; i++)
		expect(evd, DAT_CONNECTION_EVENT_ESTABLISHED);
	CALL(dat_ia_close, ia, DAT_CLOSE_ABRUPT_FLAG);
	dlclose(library);
}

int main(int argc, char **argv)
{
	const long count = argc == 4 ? strtol(argv[2], NULL, 10) : 0;
	const size_t excused = argc == 4 ? (size_t)count * strtoul(argv[3], NULL, 10) : 0;
	const long settling = count > CYCLES_TO_SETTLE ? CYCLES_TO_SETTLE : 1;
	struct census before, after;

	if (count <= 0)
		errx(2,
		     "usage: cycles ADAPTER COUNT LEAK-PER-CYCLE; the heap is checked if COUNT is "
		     "above %d",
		     CYCLES_TO_SETTLE);
	for (long i = 0; i < settling; i++)
		cycle(argv[1]);
	before = take_census();
	for (long i = 0; i < count; i++)
		cycle(argv[1]);
	if (!holds_no_more_than(before, settling > 1 ? HEAP_ALLOWANCE + excused : SIZE_MAX))
		return EXIT_FAILURE;
	after = take_census();
	printf("%ld cycles: %zu descriptors, %zu threads, heap from %zu to %zu bytes\n", count,
	       after.descriptors, after.threads, before.heap, after.heap);
	return EXIT_SUCCESS;
}
