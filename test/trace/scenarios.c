/* SPDX-License-Identifier: BSD-2-Clause */
/* Programs for cases.py to trace. All but "transfers" run on a provider of their own. */
#include "common/util.h"

#include <dat2/dat_ib_extensions.h>
#include <dat2/dat_registry.h>
#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define SECRET "topsecret"
#define SECRET_NUMBER 0x5ec2e7u

#define REQUIRE(condition) ((condition) ? (void)0 : errx(1, "line %d: %s", __LINE__, #condition))
#define OK(call) REQUIRE((call) == DAT_SUCCESS)

static DAT_PROVIDER table;
static DAT_PROVIDER *objects[] = { &table, &table, &table };
static const DAT_HANDLE first = &objects[0];
static const DAT_HANDLE second = &objects[1];
static const DAT_HANDLE busy = &objects[2]; /* cannot be freed */
static DAT_IA_HANDLE ia;

static const DAT_EVENT *queued;
static void (*during_wait)(void);

static DAT_RETURN succeed(void)
{
	return DAT_SUCCESS;
}

static DAT_RETURN open_ia(DAT_NAME_PTR, DAT_COUNT, DAT_EVD_HANDLE *async_evd, DAT_IA_HANDLE *handle)
{
	*async_evd = *handle = first;
	return DAT_SUCCESS;
}

static DAT_RETURN dequeue(DAT_EVD_HANDLE, DAT_EVENT *event)
{
	if (!queued)
		return DAT_FAILURE(DAT_QUEUE_EMPTY, DAT_NO_SUBTYPE);
	*event = *queued;
	queued = NULL;
	return DAT_SUCCESS;
}

static DAT_RETURN time_out(DAT_EVD_HANDLE, DAT_TIMEOUT, DAT_COUNT, DAT_EVENT *, DAT_COUNT *)
{
	if (during_wait)
		during_wait();
	return DAT_FAILURE(DAT_TIMEOUT_EXPIRED, DAT_NO_SUBTYPE);
}

static DAT_RETURN free_unless_busy(DAT_HANDLE handle)
{
	return handle == busy ? DAT_FAILURE(DAT_INVALID_STATE, DAT_NO_SUBTYPE) : DAT_SUCCESS;
}

/* These ignore their arguments, and so leave in each result what the caller put there. */
#define SUCCEEDS(call) table.call##_func = (typeof(table.call##_func))(void (*)(void))succeed

static void open_own(void)
{
	static const DAT_PROVIDER_INFO info = { "own", 2, 0, DAT_FALSE };
	DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;

	table.ia_open_func = open_ia;
	table.evd_dequeue_func = dequeue;
	table.evd_wait_func = time_out;
	table.lmr_free_func = table.ep_free_func = free_unless_busy;
	SUCCEEDS(ia_close);
	SUCCEEDS(lmr_create);
	SUCCEEDS(ep_connect);
	SUCCEEDS(ep_dup_connect);
	SUCCEEDS(ep_post_send);
	SUCCEEDS(handle_extendedop);
	if (!ia)
		OK(dat_registry_add_provider(&table, &info));
	OK(dat_ia_open("own", 8, &async_evd, &ia));
}

static void post_send(DAT_EP_HANDLE ep, DAT_SEG_LENGTH length)
{
	DAT_LMR_TRIPLET segment = { .segment_length = length };

	errno = EDOM;
	OK(dat_ep_post_send(ep, 1, &segment, (DAT_DTO_COOKIE){ .as_64 = length }, 0));
	REQUIRE(errno == EDOM);
}

static void wait_on_first(DAT_TIMEOUT timeout)
{
	DAT_COUNT remaining;
	DAT_EVENT event;

	dat_evd_wait(first, timeout, 1, &event, &remaining);
}

static void register_as(DAT_LMR_HANDLE lmr, DAT_VLEN length)
{
	OK(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, (DAT_REGION_DESCRIPTION){}, length, first, 0,
			  DAT_VA_TYPE_VA, &lmr, NULL, NULL, NULL, NULL));
}

static void deliver(const DAT_EVENT *event)
{
	DAT_EVENT result;

	queued = event;
	OK(dat_evd_dequeue(first, &result));
}

static void run_threads(size_t count, void *(*body)(void *))
{
	pthread_t threads[100];

	for (size_t i = 0; i < count; i++)
		REQUIRE(pthread_create(&threads[i], NULL, body, NULL) == 0);
	for (size_t i = 0; i < count; i++)
		REQUIRE(pthread_join(threads[i], NULL) == 0);
}

static void *poll_both(void *)
{
	DAT_EVENT event;

	for (int i = 0; i < 100; i++) {
		dat_evd_dequeue(second, &event);
		wait_on_first(0);
	}
	return NULL;
}

static void polls(void)
{
	poll_both(NULL);
	deliver(&(DAT_EVENT){ .event_number = DAT_SOFTWARE_EVENT });
	poll_both(NULL);
	wait_on_first(1);
	poll_both(NULL);
}

static void pollers(void)
{
	run_threads(100, poll_both);
}

static void die(void)
{
	raise(SIGKILL);
}

static void killed_waiting(void)
{
	for (DAT_SEG_LENGTH i = 0; i < 1000; i++)
		post_send(first, i);
	during_wait = die;
	wait_on_first(DAT_TIMEOUT_INFINITE);
}

static void killed_polling(void)
{
	poll_both(NULL);
	die();
}

static void register_and_free(void)
{
	register_as(first, 1);
	OK(dat_lmr_free(first));
}

static void nested(void)
{
	poll_both(NULL);
	during_wait = register_and_free;
	wait_on_first(0);
	wait_on_first(1);
}

static void flood(void)
{
	for (DAT_SEG_LENGTH i = 0; i < 6000; i++)
		post_send(first, i);
}

static void flood_in_wait(void)
{
	during_wait = flood;
	wait_on_first(1);
}

static void *send_while_cancelled(void *)
{
	pthread_cancel(pthread_self());
	for (DAT_SEG_LENGTH i = 0; i < 500; i++)
		post_send(first, i);
	return NULL;
}

static void threads(void)
{
	run_threads(4, send_while_cancelled);
}

static volatile sig_atomic_t handled;

static void send_from_handler(int)
{
	int saved_errno = errno;

	post_send(second, 1);
	handled++;
	errno = saved_errno;
}

static void signals(void)
{
	static const struct itimerval soon = { .it_value.tv_usec = 100 };

	REQUIRE(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = send_from_handler }, NULL) ==
		0);
	for (int round = 0; round < 50; round++) {
		REQUIRE(setitimer(ITIMER_REAL, &soon, NULL) == 0);
		while (handled == round)
			post_send(first, 0);
	}
}

static void forks(void)
{
	int status;

	post_send(first, 1);
	REQUIRE(chdir("/") == 0);
	if (fork() == 0) {
		post_send(first, 20);
		return;
	}
	REQUIRE(wait(&status) > 0 && status == 0);
	post_send(first, 300);
}

static void execs(void)
{
	execl(program_invocation_name, program_invocation_name, "polls", NULL);
	err(1, "exec");
}

static void closed_stdout(void)
{
	REQUIRE(write(STDOUT_FILENO, "x", 1) < 0);
}

static void registrations(void)
{
	register_as(first, 1000);
	register_as(busy, 200);
	OK(dat_lmr_free(first));
	REQUIRE(dat_lmr_free(busy) != DAT_SUCCESS);
	register_as(second, 1030);
	OK(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));

	open_own();
	OK(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
	open_own();
	register_as(first, 4);
}

static void peers(void)
{
	struct sockaddr_in6 address = { AF_INET6, htons(7), .sin6_addr = IN6ADDR_LOOPBACK_INIT };
	DAT_IB_ADDR_HANDLE ah = { .qpn = 17, .ia_addr.sin6_family = AF_UNIX };
	DAT_LMR_TRIPLET segment = { .segment_length = 40 };

	OK(dat_ep_connect(first, (DAT_IA_ADDRESS_PTR)&address, 5, 1, 0, NULL, 0, 0));
	OK(dat_ep_dup_connect(busy, first, 1, 0, NULL, 0));
	REQUIRE(dat_ep_free(busy) != DAT_SUCCESS);
	post_send(first, UINT32_MAX);
	post_send(busy, UINT32_MAX);
	OK(dat_ep_free(first));
	post_send(first, 3);
	OK(dat_ib_post_send_ud(second, 1, &segment, &ah, (DAT_DTO_COOKIE){}, 0));
}

static void events(void)
{
	static const unsigned int numbers[] = { DAT_RMR_BIND_COMPLETION_EVENT,
						DAT_ASYNC_ERROR_EVD_OVERFLOW, 0x777 };
	DAT_EVENT event = {};

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		event.event_number = numbers[i];
		deliver(&event);
	}
	event.event_number = (DAT_EVENT_NUMBER)DAT_IB_DTO_EVENT;
	event.event_data.dto_completion_event_data.operation = (DAT_DTOS)DAT_IB_DTO_RECV_UD;
	event.event_data.dto_completion_event_data.transfered_length = 48;
	for (int status = DAT_DTO_SUCCESS; status <= DAT_DTO_ERR_LOCAL_LENGTH; status++) {
		event.event_data.dto_completion_event_data.status = status;
		deliver(&event);
	}
}

static void extensions(void)
{
	DAT_RMR_TRIPLET remote = {};
	DAT_LMR_TRIPLET local = {};
	DAT_HANDLE query = second;
	DAT_IB_ADDR_HANDLE ah = {};
	DAT_CONTEXT cookie = { .as_64 = UINT64_MAX };

	OK(dat_ib_post_fetch_and_add(first, SECRET_NUMBER, &local, cookie, &remote, 1));
	OK(dat_ib_post_cmp_and_swap(first, SECRET_NUMBER, SECRET_NUMBER, &local, cookie, &remote,
				    1));
	OK(dat_ib_post_rdma_write_immed(first, 1, &local, cookie, &remote, SECRET_NUMBER, 1));
	OK(dat_ib_post_send_ud(first, 1, &local, &ah, cookie, 1));
	OK(dat_ib_ud_cm_free(first, cookie));
	OK(dat_ib_ud_ah_free(first, &ah));
	OK(dat_ib_query_counters(ia, 0, NULL, 0));
	OK(dat_ib_print_counters(ia, 0, 0));
	OK(dat_ib_start_counter(ia, DCNT_IA_CM));
	OK(dat_ib_stop_counter(ia, DCNT_IA_CM));
	OK(dat_ib_open_query("own", &query, 0, NULL, 0, NULL));
	OK(dat_ib_close_query(query));
	OK(dat_extension_op(first, 999));
}

/* Every byte, in names of every kind of length. */
static void names(void)
{
	DAT_HA_RELATIONSHIP relationship;
	DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
	DAT_IA_HANDLE none;
	char name[1000] = {};

	for (int byte = 1; byte <= UCHAR_MAX; byte++) {
		memset(name, 0, sizeof(name));
		for (size_t length = 1; length < sizeof(name); length = length * 30 + 1) {
			memset(name, byte, length);
			REQUIRE(dat_ia_open(name, 8, &async_evd, &none) != DAT_SUCCESS);
		}
		REQUIRE(dat_registry_providers_related(name, name, &relationship) != DAT_SUCCESS);
	}
}

static DAT_EVENT await(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER number)
{
	DAT_COUNT remaining;
	DAT_EVENT event;

	OK(dat_evd_wait(evd, DAT_TIMEOUT_INFINITE, 1, &event, &remaining));
	REQUIRE(event.event_number == number);
	return event;
}

/* Two endpoints of a real adapter: two sends, a write and a read. */
static void transfers(void)
{
	static char memory[8192] = SECRET;
	DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
	DAT_EVD_HANDLE dto_evd, connect_evd, cr_evd;
	DAT_LMR_TRIPLET local[2] = { { (uintptr_t)memory, 60 }, { (uintptr_t)memory, 40 } };
	DAT_LMR_TRIPLET sink = { (uintptr_t)memory + 4096, 4096 };
	DAT_RMR_TRIPLET remote = { (uintptr_t)memory + 2048, 60 };
	const DAT_DTO_COOKIE cookie = {};
	DAT_EP_HANDLE active, passive;
	DAT_CONN_QUAL qualifier;
	DAT_PSP_HANDLE psp;
	DAT_LMR_HANDLE lmr;
	DAT_IA_ATTR attr;
	DAT_PZ_HANDLE pz;
	DAT_EVENT event;

	OK(dat_ia_open(getenv("DAT_TEST_ADAPTER") ?: "ofa-v2-shm", 8, &async_evd, &ia));
	OK(dat_ia_query(ia, &async_evd, DAT_IA_FIELD_ALL, &attr, 0, NULL));
	OK(dat_pz_create(ia, &pz));
	OK(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, (DAT_REGION_DESCRIPTION){ memory },
			  sizeof(memory), pz, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &lmr,
			  &sink.lmr_context, &remote.rmr_context, NULL, NULL));
	local[0].lmr_context = local[1].lmr_context = sink.lmr_context;
	OK(dat_evd_create(ia, 64, NULL, DAT_EVD_DTO_FLAG, &dto_evd));
	OK(dat_evd_create(ia, 8, NULL, DAT_EVD_CONNECTION_FLAG, &connect_evd));
	OK(dat_evd_create(ia, 8, NULL, DAT_EVD_CR_FLAG, &cr_evd));
	OK(dat_ep_create(ia, pz, dto_evd, dto_evd, connect_evd, NULL, &active));
	OK(dat_ep_create(ia, pz, dto_evd, dto_evd, connect_evd, NULL, &passive));
	OK(dat_psp_create_any(ia, &qualifier, cr_evd, DAT_PSP_CONSUMER_FLAG, &psp));

	OK(dat_ep_connect(active, attr.ia_address_ptr, qualifier, DAT_TIMEOUT_INFINITE,
			  sizeof(SECRET), memory, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
	event = await(cr_evd, DAT_CONNECTION_REQUEST_EVENT);
	OK(dat_cr_accept(event.event_data.cr_arrival_event_data.cr_handle, passive, sizeof(SECRET),
			 memory));
	for (int i = 0; i < 2; i++)
		await(connect_evd, DAT_CONNECTION_EVENT_ESTABLISHED);

	for (DAT_COUNT segment_count = 1; segment_count <= 2; segment_count++) {
		OK(dat_ep_post_recv(passive, 1, &sink, cookie, 0));
		OK(dat_ep_post_send(active, segment_count, local, cookie, 0));
	}
	OK(dat_ep_post_rdma_write(active, 1, local, cookie, &remote, 0));
	for (int i = 0; i < 5; i++)
		await(dto_evd, DAT_DTO_COMPLETION_EVENT);
	OK(dat_ep_post_rdma_read(active, 1, local, cookie, &remote, 0));
	await(dto_evd, DAT_DTO_COMPLETION_EVENT);
	OK(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
}

#define SCENARIO(name) { #name, name }

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} scenarios[] = {
		SCENARIO(closed_stdout),  SCENARIO(events),	    SCENARIO(execs),
		SCENARIO(extensions),	  SCENARIO(flood_in_wait),  SCENARIO(forks),
		SCENARIO(killed_polling), SCENARIO(killed_waiting), SCENARIO(names),
		SCENARIO(nested),	  SCENARIO(peers),	    SCENARIO(pollers),
		SCENARIO(polls),	  SCENARIO(registrations),  SCENARIO(signals),
		SCENARIO(threads),	  SCENARIO(transfers),
	};

	for (size_t i = 0; argc == 2 && i < ARRAY_SIZE(scenarios); i++) {
		if (strcmp(argv[1], scenarios[i].name) != 0)
			continue;
		if (scenarios[i].run != transfers)
			open_own();
		scenarios[i].run();
		return 0;
	}
	errx(2, "usage: scenarios NAME");
}
