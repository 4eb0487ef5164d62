/* SPDX-License-Identifier: BSD-2-Clause */
/* Connects with RDMA-CM alone. Prints nanoseconds for each connection, queue pair included. */
#include "pair.h"

#include <arpa/inet.h>
#include <err.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <unistd.h>

#define RESOLVE_TIMEOUT_MS 4000
#define MUST(call) ((call) ? err(1, "%s", #call) : (void)0)

static void create_queue_pair(struct rdma_cm_id *id)
{
	static struct ibv_cq *cq;
	struct ibv_qp_init_attr attr = { .cap = { 16, 16, 4, 4, 64 }, .qp_type = IBV_QPT_RC };

	if (!cq)
		MUST(!(cq = ibv_create_cq(id->verbs, 4096, NULL, NULL, 0)));
	attr.send_cq = attr.recv_cq = cq;
	MUST(rdma_create_qp(id, NULL, &attr));
}

static bool handle_event(struct rdma_event_channel *channel)
{
	struct rdma_conn_param param = { .responder_resources = 4, .initiator_depth = 4 };
	struct rdma_cm_event *event;
	enum rdma_cm_event_type type;
	struct rdma_cm_id *id;

	MUST(rdma_get_cm_event(channel, &event));
	type = event->event;
	id = event->id;
	rdma_ack_cm_event(event);
	if (type == RDMA_CM_EVENT_ADDR_RESOLVED) {
		MUST(rdma_resolve_route(id, RESOLVE_TIMEOUT_MS));
	} else if (type == RDMA_CM_EVENT_ROUTE_RESOLVED) {
		create_queue_pair(id);
		MUST(rdma_connect(id, &param));
	} else if (type == RDMA_CM_EVENT_CONNECT_REQUEST) {
		create_queue_pair(id);
		MUST(rdma_accept(id, &param));
	} else if (type != RDMA_CM_EVENT_ESTABLISHED) {
		errx(1, "%s", rdma_event_str(type));
	}
	return type == RDMA_CM_EVENT_ESTABLISHED;
}

int main(int argc, char **argv)
{
	struct sockaddr_in ours = { .sin_family = AF_INET }, theirs;
	struct rdma_event_channel *channel;
	struct rdma_cm_id *id;
	double start;
	bool leader;
	long count;

	if (argc != 3 || !inet_aton(argv[1], &ours.sin_addr))
		errx(2, "usage: bare-cm ADDRESS COUNT");
	count = number(argv[2]);
	leader = pair_start(false);
	MUST(!(channel = rdma_create_event_channel()));
	MUST(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
	MUST(rdma_bind_addr(id, (struct sockaddr *)&ours));
	MUST(rdma_listen(id, (int)count));
	ours.sin_port = rdma_get_src_port(id);
	pair_swap(&ours, &theirs, sizeof(ours));

	start = nanoseconds();
	for (long i = 0; leader && i < count; i++) {
		MUST(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
		MUST(rdma_resolve_addr(id, NULL, (struct sockaddr *)&theirs, RESOLVE_TIMEOUT_MS));
	}
	for (long established = 0; established < count;)
		established += handle_event(channel);
	pair_meet();
	if (leader)
		printf("%.1f\n", (nanoseconds() - start) / (double)count);
	pair_finish();
}
