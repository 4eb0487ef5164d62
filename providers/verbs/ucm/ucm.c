/* SPDX-License-Identifier: BSD-2-Clause */
/* libdaploucm: a verbs port, the CM QP that is its address, and its listeners. */
#include "providers/verbs/ucm/ucm.h"

#include "common/pages.h"

#include <errno.h>
#include <stdlib.h>

#define HOUR_IN_MS 3600000

/* With the keepalive that may follow, a dead peer ends a handshake within two minutes. */
#define SILENCE_MAX (105 * DAPL_SECOND)

static const DAT_SETTING reply_time = NUMBER_SETTING(
	"DAPL_UCM_REP_TIME", "First wait for the answer to a request, in ms", 800, 1, HOUR_IN_MS);
static const DAT_SETTING ready_time = NUMBER_SETTING(
	"DAPL_UCM_RTU_TIME", "First wait for the answer to an accept, in ms", 800, 1, HOUR_IN_MS);
static const DAT_SETTING retries = NUMBER_SETTING(
	"DAPL_UCM_RETRY", "Retries of a request or an accept; unset, they end after 105 s", 10, 0,
	UINT8_MAX);
static const DAT_SETTING disconnect_time =
	NUMBER_SETTING("DAPL_UCM_DREP_TIME", "First wait for the answer to a disconnect, in ms",
		       200, 1, HOUR_IN_MS);
static const DAT_SETTING disconnect_retries = NUMBER_SETTING(
	"DAPL_UCM_DREQ_RETRY", "Retries of a disconnect, which nobody waits for", 8, 0, UINT8_MAX);
static const DAT_SETTING time_wait = NUMBER_SETTING(
	"DAPL_UCM_WAIT_TIME", "How long a closed connection answers late messages, in ms", 60000, 0,
	HOUR_IN_MS);
static const DAT_SETTING keepalive_time = NUMBER_SETTING(
	"DAPL_UCM_PROBE_TIME", "Between keepalives on an idle connection, in ms; 0 is never", 10000,
	0, HOUR_IN_MS);
static const DAT_SETTING queue_size = NUMBER_SETTING(
	"DAPL_UCM_QP_SIZE", "Receives posted for connection messages at first; they grow with load",
	500, 1, INT32_MAX);

#define GROWS "Queues, tables and waits grow with load"

static const DAT_SETTING *const ucm_settings[] = {
	&reply_time,
	&ready_time,
	&retries,
	&disconnect_time,
	&disconnect_retries,
	&time_wait,
	&keepalive_time,
	&queue_size,
	IGNORED_SETTING("DAPL_UCM_CQ_SIZE", GROWS),
	IGNORED_SETTING("DAPL_UCM_ENTRY_BITS", GROWS),
	IGNORED_SETTING("DAPL_UCM_ARRAY_BITS", GROWS),
	IGNORED_SETTING("DAPL_NETWORK_NODES", GROWS),
	IGNORED_SETTING("DAPL_NETWORK_PPN", GROWS),
	IGNORED_SETTING("DAPL_NETWORK_PROCESS_NUM", GROWS),
	IGNORED_SETTING("DAPL_NETWORK_TRESHOLD", GROWS),
	IGNORED_SETTING("DAPL_UCM_TX_BURST",
			"Completions are collected when their slots are needed"),
	IGNORED_SETTING("DAPL_UCM_TIMER", "Timers are exact, and there is no tick"),
	NULL,
};

/* A user who sets the schedule gets all of it. */
static struct ucm_timeout timeout(const DAT_SETTING *first_wait, const DAT_SETTING *retry_count)
{
	return (struct ucm_timeout){
		.first_wait = setting_number(first_wait) * DAPL_MILLISECOND,
		.retries = setting_number(retry_count),
		.silence_max = setting_text(first_wait) || setting_text(retry_count) ? DAPL_NEVER :
										       SILENCE_MAX,
	};
}

/* A CM QP is the only address there is to listen on. */
static int ucm_listen(struct dapl_device *device, struct dapl_sp *sp,
		      const union dapl_address *address, DAT_CONN_QUAL qualifier,
		      struct dapl_listener **created)
{
	struct ucm_device *ucm = ucm_of(device);
	uint16_t port = qualifier & UINT16_MAX;
	struct ucm_listener *listener;
	struct queue_address own;

	if (address && (!address_read(&own, address) || own.queue_pair != ucm->cm_qp.qp->qp_num))
		return EAFNOSUPPORT;
	if (!port)
		return EINVAL;
	if (table_find(&ucm->listeners, port))
		return EADDRINUSE;
	listener = malloc(sizeof(*listener));
	if (!listener)
		return ENOMEM;
	*listener = (struct ucm_listener){ .base.sp = sp, .ucm = ucm };
	table_insert(&ucm->listeners, &listener->by_port, port);
	*created = &listener->base;
	return 0;
}

static void ucm_unlisten(struct dapl_listener *base)
{
	struct ucm_listener *listener = container_of(base, struct ucm_listener, base);

	table_remove(&listener->ucm->listeners, &listener->by_port);
	free(listener);
}

static void ucm_close(struct dapl_device *device)
{
	struct ucm_device *ucm = ucm_of(device);

	dapl_timer_stop(device->loop, &ucm->timewait_timer);
	list_for_each_safe(&ucm->closed, struct ucm_id, cm_id, node)
		ucm_id_free(cm_id);
	table_release(&ucm->cm_ids);
	table_release(&ucm->listeners);
	cm_qp_close(&ucm->cm_qp);
	verbs_device_close(&ucm->verbs);
	free(ucm);
}

static DAT_RETURN start(struct ucm_device *ucm, const char *ia_params,
			struct dapl_device_info *info)
{
	DAT_RETURN status = path_device_open(&ucm->verbs, ia_params, info);
	int error;

	if (status != DAT_SUCCESS)
		return status;
	if (!info->datagram_size_max)
		return dapl_open_failed(DAT_FAILURE(DAT_MODEL_NOT_SUPPORTED, DAT_NO_SUBTYPE),
					"%s has no UD queue pairs; use libdaploscm.so.2",
					info->attr.adapter_name);
	error = cm_qp_open(&ucm->cm_qp, &ucm->verbs, setting_number(&queue_size));
	if (error)
		return verbs_open_error("set up the queue for connection messages", error);

	ucm->request_timeout = timeout(&reply_time, &retries);
	ucm->reply_timeout = timeout(&ready_time, &retries);
	ucm->disconnect_timeout = timeout(&disconnect_time, &disconnect_retries);
	ucm->time_wait = setting_number(&time_wait) * DAPL_MILLISECOND;
	verbs_keepalives_init(&ucm->verbs, setting_number(&keepalive_time));
	/* A peer may still remember the ids of an earlier process with this CM QP's number. */
	ucm->last_id = (uint32_t)(dapl_now() / DAPL_MICROSECOND);
	info->address = address_publish(&(struct queue_address){
		.gid = verbs_best_gid(&ucm->verbs)->gid,
		.lid = verbs_lid(&ucm->verbs, ucm->verbs.port_attr.lid),
		.queue_pair = ucm->cm_qp.qp->qp_num,
		.type = IBV_QPT_UD,
	});
	return DAT_SUCCESS;
}

static DAT_RETURN ucm_open(struct dapl_adapter *adapter, const char *ia_params,
			   struct dapl_device_info *info, struct dapl_device **device)
{
	struct ucm_device *ucm = pages_alloc(sizeof(*ucm));
	DAT_RETURN status;

	if (!ucm)
		return dapl_open_failed(DAPL_NO_MEMORY, "out of memory");
	ucm->cm_qp.delivered = ucm_message_arrived;
	ucm->timewait_timer.expired = ucm_timewait_expired;
	list_init(&ucm->closed);
	dapl_device_init(&ucm->verbs.base, adapter);
	status = start(ucm, ia_params, info);
	if (status == DAT_SUCCESS)
		*device = &ucm->verbs.base;
	else
		ucm_close(&ucm->verbs.base);
	return status;
}

static void ucm_discover(DAT_DISCOVERY *discovery, DAT_OFFER_FUNC offer)
{
	verbs_offer_ports(discovery, offer, MANAGER_UCM);
}

const struct dapl_cm_ops dapl_cm_ops = {
	.name = "UCM",
	.settings = (const DAT_SETTING *const *const[]){ tuning_device_settings,
							 tuning_path_settings, ucm_settings, NULL },
	.discover = ucm_discover,
	.open = ucm_open,
	.close = ucm_close,
	.listen = ucm_listen,
	.unlisten = ucm_unlisten,
	.connect = ucm_connect,
	.accept = ucm_accept,
	.reject = ucm_reject,
	.cm_id_close = ucm_cm_id_close,
};
