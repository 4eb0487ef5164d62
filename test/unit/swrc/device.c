/* SPDX-License-Identifier: BSD-2-Clause */
/* The mock's adapter. It has one listener at a time, and a handshake takes no time. */
#include "test/unit/swrc/link.h"

#include <dat2/dat_registry.h>
#include <errno.h>
#include <stdlib.h>

#define ADAPTER_NAME "mock"

struct mock_id {
	struct dapl_cm_id base;
	struct mock_id *peer; /* until either is closed */
};

static struct swrc_key keys[SWRC_KEYS];
static struct swrc_device device;
static struct dapl_listener listener;

/* A copy is over before the call that makes it returns. */
static void revoke_key(struct swrc_device *, uint32_t)
{
}

static DAT_RETURN device_open(struct dapl_adapter *adapter, const char *,
			      struct dapl_device_info *info, struct dapl_device **result)
{
	device = (struct swrc_device){ .keys = keys,
				       .keys_max = SWRC_KEYS,
				       .qp_size = sizeof(struct mock_qp),
				       .revoke = revoke_key };
	swrc_device_init(&device, adapter, info);
	info->address.ipv4 = (struct sockaddr_in){ .sin_family = AF_INET,
						   .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	*result = &device.base;
	return DAT_SUCCESS;
}

static void device_close(struct dapl_device *base)
{
	swrc_device_destroy(swrc_device(base));
}

static int mock_listen(struct dapl_device *, struct dapl_sp *sp, const union dapl_address *,
		       DAT_CONN_QUAL, struct dapl_listener **result)
{
	if (listener.sp)
		return EADDRINUSE;
	listener.sp = sp;
	*result = &listener;
	return 0;
}

static void mock_unlisten(struct dapl_listener *base)
{
	base->sp = NULL;
}

static int mock_connect(struct dapl_qp *qp, struct dapl_connection *connection,
			const union dapl_address *address, DAT_CONN_QUAL,
			struct dapl_bytes private_data, struct dapl_cm_id **result)
{
	struct mock_id *active = malloc(sizeof(*active)), *passive = malloc(sizeof(*passive));

	if (!active || !passive || !listener.sp)
		abort();
	*active = (struct mock_id){ { DAPL_CM_REQ_SENT, qp, connection }, passive };
	*passive = (struct mock_id){ { .state = DAPL_CM_REQ_RCVD }, active };
	*result = &active->base;
	if (!dapl_conn_req_arrived(listener.sp, &(struct dapl_conn_req){ &passive->base, *address,
									 private_data, false }))
		abort();
	return 0;
}

static void mock_accept(struct dapl_cm_id *passive, struct dapl_qp *qp,
			struct dapl_connection *connection, struct dapl_bytes private_data)
{
	struct dapl_cm_id *active = &container_of(passive, struct mock_id, base)->peer->base;

	*passive = (struct dapl_cm_id){ DAPL_CM_ESTABLISHED, qp, connection };
	active->state = DAPL_CM_ESTABLISHED;
	mock_link_create(active->qp, qp);
	dapl_connection_established(active->connection, private_data, NULL);
	dapl_connection_established(connection, dapl_no_bytes, NULL);
}

static void mock_close(struct dapl_cm_id *base, bool broken)
{
	struct mock_id *id = container_of(base, struct mock_id, base);

	if (base->qp)
		mock_link_leave(base->qp, broken);
	if (id->peer)
		id->peer->peer = NULL;
	free(id);
}

static const DAT_SETTING *const *const no_settings[] = { NULL };

/* Nothing discovers it, and no test rejects a request. */
const struct dapl_cm_ops dapl_cm_ops = {
	.name = "MOCK",
	.settings = no_settings,
	.open = device_open,
	.close = device_close,
	.listen = mock_listen,
	.unlisten = mock_unlisten,
	.connect = mock_connect,
	.accept = mock_accept,
	.cm_id_close = mock_close,
};

/*
 * The core tries dapl_qp_send_eager() only for a transport that has a worker. This one does
 * nothing, so that neither a dequeue nor the progress thread moves a packet.
 */
void dapl_worker_poll(struct dapl_worker *)
{
}

static void worker_init(struct dapl_worker *)
{
}

static void worker_merge(struct dapl_worker *, struct dapl_worker *)
{
}

static void worker_arm(struct dapl_worker *, bool)
{
}

static bool worker_sweep(struct dapl_worker *)
{
	return false;
}

const struct dapl_data_ops dapl_data_ops = {
	SWRC_DATA_OPS,
	.worker_size = sizeof(struct dapl_worker),
	.worker_init = worker_init,
	.worker_merge = worker_merge,
	.worker_arm = worker_arm,
	.worker_sweep = worker_sweep,
};

__attribute__((constructor)) static void register_adapter(void)
{
	static const DAT_PROVIDER_INFO info = { ADAPTER_NAME, DAT_VERSION_MAJOR, DAT_VERSION_MINOR,
						DAT_THREADSAFE };

	setenv("DAT_TEST_ADAPTER", ADAPTER_NAME, 1);
	dat_provider_init(&info, "");
}
