/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Shows that the layer's subnet drops what a real one would, without which the tests that run on it
 * would prove little. It runs under an InfiniBand profile, and sends from rxe1 to rxe2.
 */
#include <infiniband/verbs.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <time.h>

#include <cmocka.h>

#define QKEY 0x11111111
#define PKEY 0x8001
#define GRH_BYTES 40
#define PATIENCE_SECONDS 60

static struct port {
	struct ibv_context *context;
	struct ibv_port_attr attr;
	union ibv_gid gid;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
} from, to;

static void open_port(struct port *port, const char *name)
{
	struct ibv_device **list = ibv_get_device_list(NULL);

	for (struct ibv_device **device = list; device && *device; device++)
		if (!strcmp(ibv_get_device_name(*device), name))
			port->context = ibv_open_device(*device);
	assert_non_null(port->context);
	ibv_free_device_list(list);
	assert_int_equal(ibv_query_port(port->context, 1, &port->attr), 0);
	assert_int_equal(port->attr.link_layer, IBV_LINK_LAYER_INFINIBAND);
	assert_int_equal(ibv_query_gid(port->context, 1, 0, &port->gid), 0);
	port->pd = ibv_alloc_pd(port->context);
	port->cq = ibv_create_cq(port->context, 16, NULL, NULL, 0);
	assert_true(port->pd && port->cq);
}

static int open_ports(void **)
{
	open_port(&from, "rxe1");
	open_port(&to, "rxe2");
	return 0;
}

static struct ibv_qp *make_qp(const struct port *port, uint16_t pkey)
{
	struct ibv_qp_init_attr init = { .send_cq = port->cq,
					 .recv_cq = port->cq,
					 .qp_type = IBV_QPT_UD,
					 .cap = { 1, 1, 1, 1 } };
	struct ibv_qp *qp = ibv_create_qp(port->pd, &init);
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.qkey = QKEY,
		.port_num = 1,
		.pkey_index = (uint16_t)ibv_get_pkey_index(port->context, 1, htobe16(pkey)),
	};

	assert_non_null(qp);
	assert_false(ibv_modify_qp(qp, &attr,
				   IBV_QP_STATE | IBV_QP_QKEY | IBV_QP_PORT | IBV_QP_PKEY_INDEX));
	attr.qp_state = IBV_QPS_RTR;
	assert_false(ibv_modify_qp(qp, &attr, IBV_QP_STATE));
	attr.qp_state = IBV_QPS_RTS;
	assert_false(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN));
	return qp;
}

static struct ibv_wc next_completion(struct ibv_cq *cq)
{
	const time_t deadline = time(NULL) + PATIENCE_SECONDS;
	struct ibv_wc wc;

	while (!ibv_poll_cq(cq, 1, &wc))
		assert_true(time(NULL) < deadline);
	assert_int_equal(wc.status, IBV_WC_SUCCESS);
	return wc;
}

/* Returns the number of the QP that sent it. */
static uint32_t send_datagram(const struct ibv_qp *receiver, struct ibv_ah_attr path, uint16_t pkey)
{
	struct ibv_qp *qp = make_qp(&from, pkey);
	struct ibv_send_wr *bad_wr, wr = {
		.opcode = IBV_WR_SEND,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.ud = { ibv_create_ah(from.pd, &path), receiver->qp_num, QKEY },
	};

	assert_non_null(wr.wr.ud.ah);
	assert_false(ibv_post_send(qp, &wr, &bad_wr));
	next_completion(from.cq);
	return qp->qp_num;
}

static struct ibv_ah_attr right_path(void)
{
	return (struct ibv_ah_attr){
		.dlid = to.attr.lid, .grh.dgid = to.gid, .is_global = true, .port_num = 1
	};
}

/* The only receive goes to a datagram that is sent afterwards. */
static void assert_dropped(struct ibv_ah_attr path, uint16_t pkey)
{
	static char grh[GRH_BYTES];
	struct ibv_qp *qp = make_qp(&to, PKEY);
	struct ibv_mr *mr = ibv_reg_mr(to.pd, grh, sizeof(grh), IBV_ACCESS_LOCAL_WRITE);
	struct ibv_sge sge = { (uintptr_t)grh, sizeof(grh), mr->lkey };
	struct ibv_recv_wr *bad_wr, wr = { .sg_list = &sge, .num_sge = 1 };
	uint32_t later;

	assert_false(ibv_post_recv(qp, &wr, &bad_wr));
	send_datagram(qp, path, pkey);
	later = send_datagram(qp, right_path(), PKEY);
	assert_int_equal(next_completion(to.cq).src_qp, later);
}

static void drops_a_lid_in_the_wrong_byte_order(void **)
{
	struct ibv_ah_attr path = right_path();

	path.dlid = __builtin_bswap16(path.dlid);
	assert_dropped(path, PKEY);
}

static void drops_another_ports_gid(void **)
{
	struct ibv_ah_attr path = right_path();

	path.grh.dgid = from.gid;
	assert_dropped(path, PKEY);
}

static void drops_another_service_level(void **)
{
	struct ibv_ah_attr path = right_path();

	path.sl = 1;
	assert_dropped(path, PKEY);
}

static void drops_another_partition(void **)
{
	assert_dropped(right_path(), 0xffff);
	assert_dropped(right_path(), 0x8002);
}

static void needs_a_grh_only_where_it_says_so(void **)
{
	struct ibv_ah_attr path = { .dlid = to.attr.lid, .port_num = 1 };

	assert_int_equal(!ibv_create_ah(from.pd, &path),
			 !!(from.attr.flags & IBV_QPF_GRH_REQUIRED));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(drops_a_lid_in_the_wrong_byte_order),
		cmocka_unit_test(drops_another_ports_gid),
		cmocka_unit_test(drops_another_service_level),
		cmocka_unit_test(drops_another_partition),
		cmocka_unit_test(needs_a_grh_only_where_it_says_so),
	};

	return cmocka_run_group_tests(tests, open_ports, NULL);
}
