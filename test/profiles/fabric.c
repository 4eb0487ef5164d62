/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An InfiniBand subnet over the guest's three devices. As on a real one, a wrong LID, GID, service
 * level or partition makes no call fail: the packets do not arrive.
 */
#include "test/profiles/layer.h"

#include <stdlib.h>
#include <string.h>

#define SUBNET_PREFIX UINT64_C(0xfe80000000000000)
#define GUID_PREFIX UINT64_C(0x0002c90300a00000)
#define PARTITIONS 3
#define PSN_MASK 0xffffff

/* A network's broadcast address needs no neighbour, and is no device's GID. */
#define NOWHERE 0xff

/* The addresses are those of test/vm/boot. No LID is another's with its bytes swapped. */
static const struct fabric_port {
	const char *device;
	uint32_t ipv4;
	uint16_t lid;
	uint16_t pkeys[PARTITIONS];
} ports[] = {
	{ "rxe0", 0xc0000201, 0x0102, { 0xffff, 0x8001, 0x8002 } },
	{ "rxe1", 0xc6336401, 0x0003, { 0xffff, 0x8001, 0x8002 } },
	{ "rxe2", 0xc6336402, 0xb004, { 0xffff, 0x8002, 0x8001 } },
};

static union ibv_gid roce_gid(uint32_t ipv4)
{
	return (union ibv_gid){ .global.interface_id = htobe64(UINT64_C(0xffff) << 32 | ipv4) };
}

static union ibv_gid gid_of(const struct fabric_port *port)
{
	return (union ibv_gid){ .global = { htobe64(SUBNET_PREFIX),
					    htobe64(GUID_PREFIX | port->lid) } };
}

static bool same_gid(union ibv_gid one, union ibv_gid other)
{
	return !memcmp(one.raw, other.raw, sizeof(one.raw));
}

void fabric_open(struct layer_context *context)
{
	union ibv_gid gid;

	if (!profile->infiniband)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(ports); i++)
		if (!strcmp(ports[i].device, ibv_get_device_name(context->ibv->device)))
			context->port = &ports[i];
	if (!context->port)
		layer_fatal("the device is not one of test/vm/run's");
	while (context->gid_index < UINT8_MAX &&
	       !REAL(ibv_query_gid)(context->ibv, 1, context->gid_index, &gid) &&
	       !same_gid(gid, roce_gid(context->port->ipv4)))
		context->gid_index++;
}

void fabric_describe_port(const struct layer_context *context, struct ibv_port_attr *attr)
{
	if (!context->port)
		return;
	attr->link_layer = IBV_LINK_LAYER_INFINIBAND;
	attr->lid = context->port->lid;
	attr->sm_lid = 1;
	attr->gid_tbl_len = 1;
	attr->pkey_tbl_len = PARTITIONS;
	attr->port_cap_flags &= ~(uint32_t)IBV_PORT_IP_BASED_GIDS;
	attr->flags = profile->grh_required ? IBV_QPF_GRH_REQUIRED : 0;
}

static const struct fabric_port *port_of(const struct ibv_context *context)
{
	const struct fabric_port *port;

	layer_lock();
	port = context_of(context)->port;
	layer_unlock();
	return port;
}

static int no_such_entry(int error)
{
	errno = error;
	return -1;
}

EXPORT int ibv_query_gid(struct ibv_context *context, uint8_t port, int index, union ibv_gid *gid)
{
	if (!profile->infiniband)
		return REAL(ibv_query_gid)(context, port, index, gid);
	if (port != 1 || index)
		return no_such_entry(EINVAL);
	*gid = gid_of(port_of(context));
	return 0;
}

EXPORT ssize_t _ibv_query_gid_table(struct ibv_context *context, struct ibv_gid_entry *entries,
				    size_t room, uint32_t flags, size_t entry_size)
{
	if (!profile->infiniband)
		return REAL(_ibv_query_gid_table)(context, entries, room, flags, entry_size);
	if (!room)
		return -EINVAL;
	*entries = (struct ibv_gid_entry){ .gid = gid_of(port_of(context)),
					   .port_num = 1,
					   .gid_type = IBV_GID_TYPE_IB };
	return 1;
}

EXPORT int ibv_query_pkey(struct ibv_context *context, uint8_t port, int index, __be16 *pkey)
{
	if (!profile->infiniband)
		return REAL(ibv_query_pkey)(context, port, index, pkey);
	if (port != 1 || index < 0 || index >= PARTITIONS)
		return no_such_entry(EINVAL);
	*pkey = htobe16(port_of(context)->pkeys[index]);
	return 0;
}

EXPORT int ibv_get_pkey_index(struct ibv_context *context, uint8_t port, __be16 pkey)
{
	__be16 entry;

	for (int index = 0; !ibv_query_pkey(context, port, index, &entry); index++)
		if (entry == pkey)
			return index;
	return no_such_entry(ENOENT);
}

/* The subnet's switches drop every service level but this one. */
static uint8_t service_level(void)
{
	const char *level = getenv("DAT_TEST_SL");

	return level ? (uint8_t)strtoul(level, NULL, 10) : 0;
}

static uint32_t destination(const struct fabric_port *own, const struct ibv_ah_attr *attr)
{
	for (size_t i = 0; i < ARRAY_SIZE(ports) && attr->sl == service_level(); i++)
		if (ports[i].lid == attr->dlid &&
		    (!attr->is_global || same_gid(attr->grh.dgid, gid_of(&ports[i]))))
			return ports[i].ipv4;
	return own->ipv4 | NOWHERE;
}

/* The kernel's connection manager knows that the port is RoCE, and its paths are left alone. */
static bool is_from_rdma_cm(const struct ibv_ah_attr *attr)
{
	return attr->is_global && attr->grh.dgid.global.interface_id &&
	       attr->grh.dgid.global.subnet_prefix != htobe64(SUBNET_PREFIX);
}

static int route(const struct layer_context *context, struct ibv_ah_attr *attr)
{
	if (!context->port || is_from_rdma_cm(attr))
		return 0;
	if (attr->is_global ? attr->grh.sgid_index : profile->grh_required)
		return EINVAL;
	*attr = (struct ibv_ah_attr){
		.grh = { .dgid = roce_gid(destination(context->port, attr)),
			 .sgid_index = context->gid_index,
			 .hop_limit = 64 },
		.is_global = true,
		.port_num = attr->port_num,
	};
	return 0;
}

EXPORT struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *wanted)
{
	struct ibv_ah_attr attr = *wanted;
	int error;

	if (profile->no_ud)
		return refuse(EOPNOTSUPP);
	layer_lock();
	error = route(context_of(pd->context), &attr);
	layer_unlock();
	return error ? refuse(error) : REAL(ibv_create_ah)(pd, &attr);
}

/*
 * Soft-RoCE has one partition. So each of ours has Q_Keys of its own, and sequence numbers far from
 * the others', and a QP takes no data from a QP of another.
 */
uint32_t fabric_qkey(const struct layer_qp *qp, uint32_t qkey)
{
	return qkey ^ qp->partition << 24;
}

static uint32_t psn(const struct layer_qp *qp, uint32_t number)
{
	return (number + (qp->partition << 21)) & PSN_MASK;
}

int fabric_modify_qp(struct layer_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	const struct fabric_port *port = qp->context->port;

	if (!port)
		return 0;
	if (mask & IBV_QP_PKEY_INDEX) {
		if (attr->pkey_index >= PARTITIONS)
			return EINVAL;
		qp->partition = attr->pkey_index ? port->pkeys[attr->pkey_index] & 0xffU : 0;
		attr->pkey_index = 0;
	}
	attr->qkey = fabric_qkey(qp, attr->qkey);
	attr->sq_psn = psn(qp, attr->sq_psn);
	attr->rq_psn = psn(qp, attr->rq_psn);
	return mask & IBV_QP_AV ? route(qp->context, &attr->ah_attr) : 0;
}
