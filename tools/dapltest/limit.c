/* SPDX-License-Identifier: BSD-2-Clause */
/* dapltest -T L: how many of each object an adapter gives. */
#include <stdlib.h>
#include <sys/mman.h>

#include "dapltest.h"
#include "tools/lib/adapter.h"
#include "tools/lib/link.h"
#include "tools/lib/watch.h"

#define QUEUE_LENGTH 8
#define PAGE 4096U
#define MAX_WIDTH 1000U
#define MAX_OBJECTS 10000000U

/* What it takes to make any other object. Objects are spread over `width` of these. */
struct set {
	DAT_IA_HANDLE ia;
	DAT_PZ_HANDLE pz;
	DAT_EVD_HANDLE transfers, connections, requests;
};

struct object {
	DAT_HANDLE handle;
	DAT_EP_HANDLE ep; /* that it stands on, if any */
};

struct limit {
	const char *label;
	DAT_RETURN (*create)(const struct set *set, struct object *object);
	DAT_RETURN (*free)(DAT_HANDLE handle);
	void (*run)(void); /* in place of those two */
};

static uint32_t maximum = 1000, width = 1, chosen;
static struct set *sets;
static alignas(PAGE) uint8_t page[PAGE];

static DAT_RETURN create_ia(const struct set *, struct object *object)
{
	DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;

	return dat_ia_open(adapter.name, QUEUE_LENGTH, &async_evd, &object->handle);
}

static DAT_RETURN close_ia(DAT_IA_HANDLE ia)
{
	return dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG);
}

static DAT_RETURN create_pz(const struct set *set, struct object *object)
{
	return dat_pz_create(set->ia, &object->handle);
}

static DAT_RETURN create_cno(const struct set *set, struct object *object)
{
	return dat_cno_create(set->ia, DAT_OS_WAIT_PROXY_AGENT_NULL, &object->handle);
}

static DAT_RETURN create_evd(const struct set *set, struct object *object)
{
	return dat_evd_create(set->ia, QUEUE_LENGTH, DAT_HANDLE_NULL, DAT_EVD_DTO_FLAG,
			      &object->handle);
}

static DAT_RETURN create_ep(const struct set *set, struct object *object)
{
	return dat_ep_create(set->ia, set->pz, set->transfers, set->transfers, set->connections,
			     NULL, &object->handle);
}

/* An RSP if the object has an endpoint. */
static DAT_RETURN create_service_point(const struct set *set, struct object *object)
{
	DAT_RETURN status =
		listen_on_free_qualifier(set->ia, object->ep, set->requests, &object->handle);

	next_qualifier();
	return status;
}

static DAT_RETURN create_rsp(const struct set *set, struct object *object)
{
	DAT_RETURN status = create_ep(set, object);

	if (status != DAT_SUCCESS)
		return status;
	object->ep = object->handle;
	status = create_service_point(set, object);
	if (status != DAT_SUCCESS)
		MUST(dat_ep_free(object->ep));
	return status;
}

static DAT_RETURN create_lmr(const struct set *set, struct object *object)
{
	struct buffer buffer = { .data = page, .size = sizeof(page) };
	DAT_RETURN status = buffer_register(&buffer, set->ia, set->pz);

	object->handle = buffer.lmr;
	return status;
}

/* Being refused is how a limit shows. Getting nothing at all is a failure. */
static void note_limit(const char *label, uint32_t count, DAT_RETURN status)
{
	if (!count)
		fail("%s: none: %s", label, status_text(status));
	if (status != DAT_SUCCESS)
		say("LimitTest: the next was refused with %s", status_text(status));
	report(&(struct result){ .test = label, .count = count });
}

static void count_objects(const struct limit *limit)
{
	struct object *objects = allocate(maximum, sizeof(*objects));
	DAT_RETURN status = DAT_SUCCESS;
	uint32_t count = 0;

	task_begin(limit->label, maximum, NULL);
	while (count < maximum && !(status = limit->create(&sets[count % width], &objects[count])))
		progress_set(++count);
	task_end();
	say("LimitTest: %s: %u", limit->label, count);
	note_limit(limit->label, count, status);
	while (count--) {
		must_succeed(limit->free(objects[count].handle), "freeing");
		if (objects[count].ep)
			MUST(dat_ep_free(objects[count].ep));
		watch_pet();
	}
	free(objects);
}

static uint32_t count_receives(const struct set *set, DAT_RETURN *status)
{
	struct buffer buffer = { .data = page, .size = sizeof(page) };
	DAT_EP_ATTR attr = { .max_message_size = PAGE,
			     .max_recv_dtos = (DAT_COUNT)adapter_depth(maximum),
			     .max_request_dtos = 1,
			     .max_recv_iov = 1,
			     .max_request_iov = 1 };
	DAT_LMR_TRIPLET segment;
	DAT_EVD_HANDLE evd;
	DAT_EP_HANDLE ep;
	uint32_t count = 0;

	MUST(buffer_register(&buffer, set->ia, set->pz));
	buffer_split(&buffer, 0, buffer.size, 1, &segment);
	MUST(dat_evd_create(set->ia, attr.max_recv_dtos, DAT_HANDLE_NULL, DAT_EVD_DTO_FLAG, &evd));
	MUST(dat_ep_create(set->ia, set->pz, evd, set->transfers, set->connections, &attr, &ep));
	while (count < maximum && !(*status = dat_ep_post_recv(ep, 1, &segment, cookie_of(count),
							       DAT_COMPLETION_DEFAULT_FLAG)))
		count++;
	MUST(dat_ep_free(ep));
	MUST(dat_evd_free(evd));
	MUST(dat_lmr_free(buffer.lmr));
	watch_pet();
	return count;
}

static void limit_receives(void)
{
	DAT_RETURN status = DAT_SUCCESS;
	uint32_t fewest = maximum;
	uint64_t total = 0;

	for (uint32_t i = 0; i < width; i++) {
		uint32_t count = count_receives(&sets[i], &status);

		fewest = MIN(fewest, count);
		total += count;
	}
	say("LimitTest: recv buffers posted per EP: %u", fewest);
	say("\t\t (total posted: %" PRIu64 ")", total);
	note_limit("recv buffers posted per EP", fewest, status);
}

/* Doubles from a page, at most `maximum` times. Pages are touched only if the provider does so. */
static void limit_region_size(void)
{
	DAT_RETURN status = DAT_SUCCESS;
	uint32_t largest = 0;

	for (uint32_t tries = 0; tries < maximum && largest < MAX_BYTES && !status; tries++) {
		struct buffer buffer = { .size = largest ? 2 * largest : PAGE };

		buffer.data = mmap(NULL, buffer.size, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		if (buffer.data == MAP_FAILED)
			break;
		status = buffer_register(&buffer, sets->ia, sets->pz);
		if (status == DAT_SUCCESS) {
			MUST(dat_lmr_free(buffer.lmr));
			largest = buffer.size;
		}
		munmap(buffer.data, buffer.size);
		watch_pet();
	}
	say("LimitTest: LMR of %#x bytes OK - stopping now.", largest);
	note_limit("bytes in an LMR", largest, status);
}

static const char *const limit_names[] = { "limit_ia",	     "limit_pz",  "limit_cno",
					   "limit_evd",	     "limit_ep",  "limit_rsp",
					   "limit_psp",	     "limit_lmr", "limit_rpost",
					   "limit_size_lmr", NULL };

static const struct limit limits[] = {
	{ "IAs opened", create_ia, close_ia, NULL },
	{ "PZs created", create_pz, dat_pz_free, NULL },
	{ "CNOs created", create_cno, dat_cno_free, NULL },
	{ "EVDs created", create_evd, dat_evd_free, NULL },
	{ "EPs created", create_ep, dat_ep_free, NULL },
	{ "RSPs created", create_rsp, dat_rsp_free, NULL },
	{ "PSPs created", create_service_point, dat_psp_free, NULL },
	{ "LMRs created", create_lmr, dat_lmr_free, NULL },
	{ .run = limit_receives },
	{ .run = limit_region_size },
};

static void take_word(const char *word)
{
	chosen |= 1U << parse_word("limit", word, limit_names);
}

static const struct flag flags[] = {
	FLAG_NUMBER('m', "maximum", "N", "stop at N of each object (1000)", &maximum, 1,
		    MAX_OBJECTS),
	FLAG_NUMBER('w', "width", "N", "spread them over N opens of the adapter (1)", &width, 1,
		    MAX_WIDTH),
	{ 0 },
};

static void create_set(struct set *set)
{
	struct object ia;

	must_succeed(create_ia(NULL, &ia), "dat_ia_open");
	set->ia = ia.handle;
	MUST(dat_pz_create(set->ia, &set->pz));
	MUST(dat_evd_create(set->ia, QUEUE_LENGTH, NULL, DAT_EVD_DTO_FLAG, &set->transfers));
	MUST(dat_evd_create(set->ia, QUEUE_LENGTH, NULL, DAT_EVD_CONNECTION_FLAG,
			    &set->connections));
	MUST(dat_evd_create(set->ia, QUEUE_LENGTH, NULL, DAT_EVD_CR_FLAG, &set->requests));
	watch_pet();
}

static void run(void)
{
	sets = allocate(width, sizeof(*sets));
	for (uint32_t i = 0; i < width; i++)
		create_set(&sets[i]);
	for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
		if (chosen && !(chosen & 1U << i))
			continue;
		say("Limitation Test                      %s", limit_names[i]);
		if (limits[i].run)
			limits[i].run();
		else
			count_objects(&limits[i]);
	}
	for (uint32_t i = 0; i < width; i++)
		must_succeed(close_ia(sets[i].ia), "dat_ia_close");
	free(sets);
}

const struct mode limit_mode = { flags, take_word, NULL, run };
