/* SPDX-License-Identifier: BSD-2-Clause */
/* The IA that each test is given, its memory and its events. */
#define INSIDE_HARNESS
#include "fixture.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>

/* A prime, so that no misplaced page or ring lap can look right. */
#define PATTERN_PERIOD 65521

struct mapping {
	void *bytes;
	size_t size;
};

struct fixture self;
void (*spare_ia_observer)(DAT_IA_HANDLE ia);

static DAT_IA_HANDLE spare_ia;
static struct mapping mappings[4096];
static atomic_size_t mapping_count;
static uint8_t pattern[PATTERN_PERIOD];

char *adapter_name(void)
{
	char *name = getenv("DAT_TEST_ADAPTER");

	return name ? name : "ofa-v2-shm";
}

DAT_IA_HANDLE open_ia(DAT_EVD_HANDLE *async_evd)
{
	DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
	DAT_IA_HANDLE ia;

	succeeds(dat_ia_open(adapter_name(), 64, &evd, &ia));
	if (async_evd)
		*async_evd = evd;
	return ia;
}

void close_ia(DAT_CLOSE_FLAGS flags)
{
	succeeds(dat_ia_close(self.ia, flags));
	self.ia = DAT_HANDLE_NULL;
}

void release_provider(void)
{
	if (!spare_ia)
		return;
	if (spare_ia_observer)
		spare_ia_observer(DAT_HANDLE_NULL);
	succeeds(dat_ia_close(spare_ia, DAT_CLOSE_GRACEFUL_FLAG));
	spare_ia = DAT_HANDLE_NULL;
}

void close_adapter(void)
{
	if (self.ia)
		close_ia(DAT_CLOSE_ABRUPT_FLAG);
	release_provider();
}

static void make_pattern(void)
{
	uint64_t state = 0;

	for (size_t i = 0; i < sizeof(pattern); i++)
		pattern[i] = (uint8_t)(1 + random_below(&state, 255));
}

void fixture_open(void)
{
	const struct sockaddr *address;

	if (!pattern[0])
		make_pattern();
	if (!spare_ia) {
		spare_ia = open_ia(NULL);
		if (spare_ia_observer)
			spare_ia_observer(spare_ia);
	}

	memset(&self, 0, sizeof(self));
	self.ia = open_ia(&self.async_evd);
	succeeds(dat_ia_query(self.ia, NULL, DAT_IA_FIELD_ALL, &self.attr, DAT_PROVIDER_FIELD_ALL,
			      &self.provider));
	address = self.attr.ia_address_ptr;
	memcpy(&self.address, address,
	       address->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6) : sizeof(*address));
	self.pz = make_pz();
}

void fixture_close(void)
{
	DAT_EVENT event;

	if (self.ia) {
		/* A device may report a broken connection this way too. */
		while (dat_evd_dequeue(self.async_evd, &event) == DAT_SUCCESS)
			if (event.event_number != DAT_ASYNC_ERROR_EP_BROKEN)
				fail_msg("an async event %#x is left over", event.event_number);
		close_ia(DAT_CLOSE_ABRUPT_FLAG);
	}
	for (size_t i = 0; i < mapping_count; i++)
		munmap(mappings[i].bytes, mappings[i].size);
	mapping_count = 0;
}

const char *named_attribute(const char *name)
{
	for (DAT_COUNT i = 0; i < self.provider.num_provider_specific_attr; i++)
		if (!strcmp(self.provider.provider_specific_attr[i].name, name))
			return self.provider.provider_specific_attr[i].value;
	return "";
}

bool advertises(const char *name)
{
	return !strcmp(named_attribute(name), "TRUE");
}

void check_return(DAT_RETURN actual, DAT_RETURN expected, DAT_RETURN mask, const char *call)
{
	const char *names[4] = { "", "", "", "" };

	if ((actual & mask) == expected)
		return;
	dat_strerror(actual, &names[0], &names[1]);
	dat_strerror(expected, &names[2], &names[3]);
	fail_msg("%s\n  returned %#x %s %s\n  expected %#x %s %s", call, actual, names[0], names[1],
		 expected, names[2], names[3]);
}

void *allocate(size_t size)
{
	void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	size_t index = mapping_count++;

	assert_true(bytes != MAP_FAILED && index < ARRAY_SIZE(mappings));
	mappings[index] = (struct mapping){ bytes, size };
	return bytes;
}

struct memory register_memory(DAT_PZ_HANDLE pz, void *bytes, size_t size, DAT_MEM_PRIV_FLAGS access)
{
	struct memory memory = { .bytes = bytes, .size = size };

	succeeds(dat_lmr_create(self.ia, DAT_MEM_TYPE_VIRTUAL,
				(DAT_REGION_DESCRIPTION){ .for_va = bytes }, size, pz, access,
				DAT_VA_TYPE_VA, &memory.lmr, &memory.local_key, &memory.remote_key,
				NULL, NULL));
	return memory;
}

struct memory make_memory(size_t size, DAT_MEM_PRIV_FLAGS access)
{
	return register_memory(self.pz, allocate(size), size, access);
}

DAT_LMR_TRIPLET local_range(const struct memory *memory, size_t offset, size_t length)
{
	return (DAT_LMR_TRIPLET){ (uintptr_t)memory->bytes + offset, (DAT_SEG_LENGTH)length,
				  memory->local_key };
}

DAT_RMR_TRIPLET remote_range(const struct memory *memory, size_t offset, size_t length)
{
	return (DAT_RMR_TRIPLET){ (uintptr_t)memory->bytes + offset, (DAT_SEG_LENGTH)length,
				  memory->remote_key };
}

void fill(void *bytes, size_t length, uint64_t seed)
{
	for (size_t done = 0, step; done < length; done += step) {
		size_t start = (seed + done) % PATTERN_PERIOD;

		step = MIN(length - done, PATTERN_PERIOD - start);
		memcpy((uint8_t *)bytes + done, pattern + start, step);
	}
}

static void compare(const uint8_t *bytes, const uint8_t *expected, size_t count, size_t offset,
		    size_t length)
{
	if (!memcmp(bytes + offset, expected, count))
		return;
	for (size_t i = 0; i < count; i++)
		if (bytes[offset + i] != expected[i])
			fail_msg("byte %zu of %zu is %#x, not %#x", offset + i, length,
				 bytes[offset + i], expected[i]);
	fail_msg("some of %zu bytes were still arriving", length);
}

void assert_filled(const void *bytes, size_t length, uint64_t seed)
{
	for (size_t done = 0, step; done < length; done += step) {
		size_t start = (seed + done) % PATTERN_PERIOD;

		step = MIN(length - done, PATTERN_PERIOD - start);
		compare(bytes, pattern + start, step, done, length);
	}
}

void assert_blank(const void *bytes, size_t length)
{
	static const uint8_t zeros[4096];

	for (size_t done = 0; done < length; done += sizeof(zeros))
		compare(bytes, zeros, MIN(length - done, sizeof(zeros)), done, length);
}

DAT_PZ_HANDLE make_pz(void)
{
	DAT_PZ_HANDLE pz;

	succeeds(dat_pz_create(self.ia, &pz));
	return pz;
}

DAT_CNO_HANDLE make_cno(void)
{
	DAT_CNO_HANDLE cno;

	succeeds(dat_cno_create(self.ia, DAT_OS_WAIT_PROXY_AGENT_NULL, &cno));
	return cno;
}

DAT_EVD_HANDLE make_evd(DAT_EVD_FLAGS flags, DAT_COUNT length)
{
	DAT_EVD_HANDLE evd;

	succeeds(dat_evd_create(self.ia, length, DAT_HANDLE_NULL, flags, &evd));
	return evd;
}

DAT_RETURN post_software_event(DAT_EVD_HANDLE evd, void *pointer)
{
	DAT_EVENT event = { .event_number = DAT_SOFTWARE_EVENT,
			    .event_data.software_event_data.pointer = pointer };

	return dat_evd_post_se(evd, &event);
}

DAT_EVENT next_event(DAT_EVD_HANDLE evd)
{
	DAT_EVENT event;
	DAT_COUNT more;

	memset(&event, 0xa5, sizeof(event));
	succeeds(dat_evd_wait(evd, EVENT_TIMEOUT, 1, &event, &more));
	assert_ptr_equal(event.evd_handle, evd);
	return event;
}

DAT_EVENT poll_event(DAT_EVD_HANDLE evd)
{
	DAT_RETURN status;
	DAT_EVENT event;

	await(DAT_GET_TYPE(status = dat_evd_dequeue(evd, &event)) != DAT_QUEUE_EMPTY);
	succeeds(status);
	assert_ptr_equal(event.evd_handle, evd);
	return event;
}

DAT_EVENT expect_event(DAT_EVD_HANDLE evd, int number)
{
	DAT_EVENT event = next_event(evd);

	if ((int)event.event_number != number)
		fail_msg("the event is %#x, not %#x", event.event_number, number);
	return event;
}

DAT_COUNT expect_async(DAT_EVENT_NUMBER number, DAT_HANDLE handle)
{
	DAT_EVENT event = expect_event(self.async_evd, number);

	assert_ptr_equal(event.event_data.asynch_error_event_data.dat_handle, handle);
	return event.event_data.asynch_error_event_data.reason;
}

static void expect_no_event(DAT_RETURN status, const DAT_EVENT *event, DAT_RETURN type)
{
	if (status == DAT_SUCCESS)
		fail_msg("an event %#x has come unasked", event->event_number);
	fails_with(status, type);
}

void expect_empty(DAT_EVD_HANDLE evd)
{
	DAT_EVENT event;

	expect_no_event(dat_evd_dequeue(evd, &event), &event, DAT_QUEUE_EMPTY);
}

void expect_quiet(DAT_EVD_HANDLE evd)
{
	DAT_EVENT event;
	DAT_COUNT more;

	expect_no_event(dat_evd_wait(evd, QUIET_TIME, 1, &event, &more), &event,
			DAT_TIMEOUT_EXPIRED);
}

static void *wait_once(void *argument)
{
	struct waiter *waiter = argument;

	waiter->status = dat_evd_wait(waiter->evd, DAT_TIMEOUT_INFINITE, waiter->threshold,
				      &waiter->event, &waiter->more);
	waiter->returned = true;
	return NULL;
}

/* The EVD must be empty: a refused dequeue is what shows that the thread is waiting. */
struct waiter *start_waiter(DAT_EVD_HANDLE evd, DAT_COUNT threshold)
{
	struct waiter *waiter = allocate(sizeof(*waiter));
	DAT_EVENT event;

	waiter->evd = evd;
	waiter->threshold = threshold;
	waiter->thread = start_thread(wait_once, waiter);
	await(DAT_GET_TYPE(dat_evd_dequeue(evd, &event)) == DAT_INVALID_STATE);
	return waiter;
}

DAT_RETURN finish_waiter(struct waiter *waiter)
{
	await(waiter->returned);
	join_thread(waiter->thread);
	return waiter->status;
}
