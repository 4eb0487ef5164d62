/* SPDX-License-Identifier: BSD-2-Clause */
/* A ucm peer that is only a datagram queue pair on the guest's rxe0. */
#include "mock.h"

#define QKEY 0x78654321
#define ROUTING_HEADER_SIZE 40
#define IPV4_GID_INDEX 1
#define SLOTS 64

static struct ibv_context *open_rxe0(void)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;

	for (size_t i = 0; list && list[i]; i++)
		if (!strcmp(ibv_get_device_name(list[i]), "rxe0"))
			context = ibv_open_device(list[i]);
	assert_non_null(context);
	ibv_free_device_list(list);
	return context;
}

static void post_slot(const struct mock *mock, uint64_t slot)
{
	struct ibv_sge segment = { (uintptr_t)&mock->slots[slot], sizeof(mock->slots->bytes),
				   mock->mr->lkey };
	struct ibv_recv_wr wr = { slot, NULL, &segment, 1 }, *refused;

	assert_int_equal(ibv_post_recv(mock->qp, &wr, &refused), 0);
}

static void move_qp(struct ibv_qp *qp, enum ibv_qp_state state, int mask)
{
	struct ibv_qp_attr attr = { .qp_state = state,
				    .port_num = 1,
				    .qkey = QKEY,
				    .qp_access_flags = IBV_ACCESS_REMOTE_WRITE };

	assert_int_equal(ibv_modify_qp(qp, &attr, IBV_QP_STATE | mask), 0);
}

static struct ibv_ah_attr path_to_self(void)
{
	struct ibv_ah_attr path = {
		.grh = { .sgid_index = IPV4_GID_INDEX, .hop_limit = 1 },
		.is_global = 1,
		.port_num = 1,
	};

	memcpy(&path.grh.dgid, ipv4_gid, GID_SIZE);
	return path;
}

struct ibv_qp *mock_create_rc_qp(const struct mock *mock)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = mock->send_cq,
		.recv_cq = mock->receive_cq,
		.cap = { 1, 1, 1, 1, 0 },
		.qp_type = IBV_QPT_RC,
	};
	struct ibv_qp *qp = ibv_create_qp(mock->pd, &attr);

	assert_non_null(qp);
	move_qp(qp, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
	return qp;
}

void mock_connect_rc_qp(struct ibv_qp *qp, uint32_t peer)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_RTR,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = peer,
		.rq_psn = 1,
		.ah_attr = path_to_self(),
	};

	assert_int_equal(ibv_modify_qp(qp, &attr,
				       IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU |
					       IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
					       IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER),
			 0);
}

struct mock mock_open(void)
{
	struct ibv_ah_attr path = path_to_self();
	struct ibv_qp_init_attr attr = { .cap = { 1, SLOTS, 1, 1, 0 }, .qp_type = IBV_QPT_UD };
	struct mock mock = { .context = open_rxe0(),
			     .slots = allocate(SLOTS * sizeof(struct wire)) };

	mock.pd = ibv_alloc_pd(mock.context);
	mock.mr = ibv_reg_mr(mock.pd, mock.slots, SLOTS * sizeof(struct wire),
			     IBV_ACCESS_LOCAL_WRITE);
	mock.ah = ibv_create_ah(mock.pd, &path);
	attr.send_cq = mock.send_cq = ibv_create_cq(mock.context, 1, NULL, NULL, 0);
	attr.recv_cq = mock.receive_cq = ibv_create_cq(mock.context, SLOTS, NULL, NULL, 0);
	mock.qp = ibv_create_qp(mock.pd, &attr);
	assert_true(mock.mr && mock.ah && mock.qp);
	move_qp(mock.qp, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
	move_qp(mock.qp, IBV_QPS_RTR, 0);
	move_qp(mock.qp, IBV_QPS_RTS, IBV_QP_SQ_PSN);
	for (uint64_t slot = 1; slot < SLOTS; slot++)
		post_slot(&mock, slot);
	return mock;
}

void mock_close(const struct mock *mock)
{
	ibv_destroy_qp(mock->qp);
	ibv_destroy_cq(mock->send_cq);
	ibv_destroy_cq(mock->receive_cq);
	ibv_destroy_ah(mock->ah);
	ibv_dereg_mr(mock->mr);
	ibv_dealloc_pd(mock->pd);
	ibv_close_device(mock->context);
}

union address mock_address(const struct mock *mock)
{
	struct wire wire = { .length = 0 };
	union address address;

	put(&wire, AT_QUEUE_PAIR, 4, mock->qp->qp_num);
	memcpy(wire.bytes + AT_GID, ipv4_gid, GID_SIZE);
	put(&wire, AT_TYPE, 1, TYPE_UD);
	memcpy(&address, wire.bytes, sizeof(address));
	address.any.sa_family = AF_INET6;
	return address;
}

static struct ibv_wc next_completion(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	await(ibv_poll_cq(cq, 1, &wc) == 1);
	assert_int_equal(wc.status, IBV_WC_SUCCESS);
	return wc;
}

void mock_send(const struct mock *mock, struct wire wire)
{
	struct ibv_sge segment = { (uintptr_t)mock->slots, (uint32_t)wire.length, mock->mr->lkey };
	struct ibv_send_wr *refused, wr = {
		.sg_list = &segment,
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.ud = { mock->ah, own_cm_qp(), QKEY },
	};

	mock->slots[0] = wire;
	assert_int_equal(ibv_post_send(mock->qp, &wr, &refused), 0);
	next_completion(mock->send_cq);
}

struct wire mock_receive(const struct mock *mock, enum wire_op op)
{
	for (;;) {
		struct ibv_wc wc = next_completion(mock->receive_cq);
		struct wire wire = { .length = wc.byte_len - ROUTING_HEADER_SIZE };

		memcpy(wire.bytes, mock->slots[wc.wr_id].bytes + ROUTING_HEADER_SIZE, wire.length);
		post_slot(mock, wc.wr_id);
		assert_int_equal(wc.src_qp, own_cm_qp());
		if (get(&wire, AT_OP, 2) == op)
			return wire;
		assert_int_not_equal(get(&wire, AT_RETRIES, 1), 0);
	}
}
