/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Consumer notification objects.
 *
 * An EVD is reported when it gains an event, and again after each dequeue that leaves it with some.
 * So a consumer that takes one event per wake-up never stalls, and one that leaves an EVD alone
 * does not spin.
 */
#include "dapl/objects/cno.h"

#include "dapl/calls.h"
#include "dapl/dto/wait.h"
#include "dapl/objects/evd.h"

#include <sys/eventfd.h>
#include <unistd.h>

/* The header's DAT_CNO_FIELD_ALL is not the union of the other masks. */
#define CNO_FIELDS (DAT_CNO_FIELD_PROXY | DAT_CNO_FIELD_ALL)

struct cno_waiter {
	struct dapl_waiter waiter;
	struct dapl_cno *cno;
};

static struct dapl_cno *cno_from(DAT_CNO_HANDLE handle)
{
	return dapl_object_from(handle, DAT_HANDLE_TYPE_CNO);
}

static bool is_watched(const struct dapl_evd *evd)
{
	return !evd->disabled && list_empty(&evd->waiters);
}

static struct dapl_evd *next_to_report(const struct dapl_cno *cno)
{
	list_for_each(&cno->evds, struct dapl_evd, evd, cno_node) {
		if (evd->events.head && is_watched(evd) &&
		    !(evd->reported && evd->reported_round == cno->round))
			return evd;
	}
	return NULL;
}

static void update_fd(struct dapl_cno *cno)
{
	if (cno->fd < 0)
		return;
	if (next_to_report(cno)) {
		/* Every time: the consumer may have read the descriptor, or be edge-triggered. */
		dapl_eventfd_raise(cno->fd);
		cno->fd_raised = true;
	} else if (cno->fd_raised) {
		dapl_eventfd_clear(cno->fd);
		cno->fd_raised = false;
	}
}

/* With a descriptor or an agent, the consumer can be asleep where the library cannot see it. */
static void update_notifies(struct dapl_cno *cno)
{
	struct dapl_poll_mode *mode = &dapl_group_of(&cno->object.member)->poll_mode;
	const bool notifies = cno->fd >= 0 || cno->agent.proxy_agent_func;

	if (notifies == cno->notifies)
		return;
	cno->notifies = notifies;
	if (notifies)
		mode->notifiers++;
	else
		mode->notifiers--;
}

static void schedule_agent(struct dapl_cno *cno, struct dapl_evd *evd)
{
	cno->due_agent = cno->agent;
	cno->due_evd = evd;
	cno->agent = DAT_OS_WAIT_PROXY_AGENT_NULL;
	update_notifies(cno);
	dapl_timer_start(&cno->object.adapter->loop, &cno->agent_timer, 0);
}

static void cancel_agent(struct dapl_cno *cno)
{
	dapl_timer_stop(&cno->object.adapter->loop, &cno->agent_timer);
	cno->due_agent = DAT_OS_WAIT_PROXY_AGENT_NULL;
}

void dapl_cno_notify(struct dapl_evd *evd)
{
	struct dapl_cno *cno = evd->cno;

	evd->reported = false;
	update_fd(cno);
	if (!is_watched(evd))
		return;
	dapl_waiters_wake(&cno->waiters);
	if (cno->agent.proxy_agent_func && !cno->due_agent.proxy_agent_func)
		schedule_agent(cno, evd);
}

NOINLINE void dapl_cno_consumed(struct dapl_cno *cno)
{
	cno->round++;
	update_fd(cno);
	dapl_waiters_wake(&cno->waiters);
}

/* The agent may call DAT and may take long, so it runs with no lock and no wake-up held back. */
static void call_agent(struct dapl_timer *timer)
{
	struct dapl_cno *cno = container_of(timer, struct dapl_cno, agent_timer);
	struct dapl_adapter *adapter = cno->object.adapter;
	DAT_OS_WAIT_PROXY_AGENT agent;
	DAT_EVD_HANDLE evd;

	dapl_group_enter(&cno->object.member);
	agent = cno->due_agent;
	evd = cno->due_evd;
	cno->due_agent = DAT_OS_WAIT_PROXY_AGENT_NULL;
	adapter->calling = cno;
	dapl_adapter_unlock(adapter);
	dapl_sleepers_flush(&adapter->loop);
	agent.proxy_agent_func(agent.instance_data, evd);
	dapl_adapter_lock(adapter);
	adapter->calling = NULL;
}

void dapl_cno_attach(struct dapl_cno *cno, struct dapl_evd *evd)
{
	dapl_group_merge(&evd->object.member, &cno->object.member);
	dapl_hold(cno);
	evd->cno = cno;
	evd->watched = true;
	list_append(&cno->evds, &evd->cno_node);
}

void dapl_cno_detach(struct dapl_evd *evd)
{
	struct dapl_cno *cno = evd->cno;

	dapl_drop(cno);
	evd->cno = NULL;
	list_remove(&evd->cno_node);
	update_fd(cno);
	if (list_empty(&cno->evds))
		dapl_waiters_abort(&cno->waiters, DAPL_BAD_STATE(CNO_DEAD));
}

static void set_agent(struct dapl_cno *cno, DAT_OS_WAIT_PROXY_AGENT agent)
{
	cno->agent = agent;
	update_notifies(cno);
	if (!cno->notifies)
		return;
	dapl_poll_mode_leave(dapl_group_of(&cno->object.member));
	list_for_each(&cno->evds, struct dapl_evd, evd, cno_node) {
		dapl_evd_watch(evd);
		if (evd->events.head)
			dapl_cno_notify(evd);
	}
}

static DAT_RETURN cno_create(DAT_IA_HANDLE ia_handle, DAT_OS_WAIT_PROXY_AGENT agent, DAT_FD *fd,
			     DAT_CNO_HANDLE *handle)
{
	struct dapl_ia *ia = dapl_ia_from(ia_handle);
	struct dapl_cno *cno;

	if (!ia)
		return DAPL_BAD_HANDLE(_IA);
	if (!handle)
		return DAPL_BAD_ARGUMENT(3);

	DAPL_GUARD(ia);
	cno = dapl_object_create(ia, DAT_HANDLE_TYPE_CNO, sizeof(*cno));
	if (!cno)
		return DAPL_OUT_OF(MEMORY);
	list_init(&cno->evds);
	list_init(&cno->waiters);
	cno->agent_timer.expired = call_agent;
	if (!dapl_group_create(ia->object.adapter, &cno->object.member)) {
		dapl_object_destroy(&cno->object);
		return DAPL_OUT_OF(MEMORY);
	}
	cno->fd = fd ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1;
	if (fd && cno->fd < 0) {
		dapl_object_destroy(&cno->object);
		return DAPL_OUT_OF(DEVICE);
	}
	set_agent(cno, agent);
	if (fd)
		*fd = cno->fd;
	*handle = cno;
	return DAT_SUCCESS;
}

DAT_RETURN dapl_cno_create(DAT_IA_HANDLE ia_handle, DAT_OS_WAIT_PROXY_AGENT agent,
			   DAT_CNO_HANDLE *handle)
{
	return cno_create(ia_handle, agent, NULL, handle);
}

DAT_RETURN dapl_cno_fd_create(DAT_IA_HANDLE ia_handle, DAT_FD *fd, DAT_CNO_HANDLE *handle)
{
	if (!fd)
		return DAPL_BAD_ARGUMENT(2);
	return cno_create(ia_handle, DAT_OS_WAIT_PROXY_AGENT_NULL, fd, handle);
}

DAT_RETURN dapl_cno_modify_agent(DAT_CNO_HANDLE handle, DAT_OS_WAIT_PROXY_AGENT agent)
{
	struct dapl_cno *cno = cno_from(handle);

	if (!cno)
		return DAPL_BAD_HANDLE(_CNO);

	DAPL_GUARD(cno);
	cancel_agent(cno);
	set_agent(cno, agent);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_cno_query(DAT_CNO_HANDLE handle, DAT_CNO_PARAM_MASK mask, DAT_CNO_PARAM *param)
{
	const struct dapl_cno *cno = cno_from(handle);
	const DAT_RETURN status = dapl_check_query(mask, CNO_FIELDS, param);

	if (!cno)
		return DAPL_BAD_HANDLE(_CNO);
	if (status)
		return status;

	DAPL_GUARD(cno);
	*param = (DAT_CNO_PARAM){ .ia_handle = dapl_ia_handle(&cno->object) };
	if (cno->fd >= 0) {
		param->proxy_type = DAT_PROXY_TYPE_FD;
		param->proxy.fd = cno->fd;
	} else if (cno->agent.proxy_agent_func) {
		param->proxy_type = DAT_PROXY_TYPE_AGENT;
		param->proxy.agent = cno->agent;
	}
	return DAT_SUCCESS;
}

static bool wait_satisfied(struct dapl_waiter *waiter)
{
	struct dapl_cno *cno = container_of(waiter, struct cno_waiter, waiter)->cno;

	if (next_to_report(cno))
		return true;
	list_for_each(&cno->evds, struct dapl_evd, evd, cno_node) {
		if (is_watched(evd))
			dapl_evd_collect(evd, 1);
	}
	dapl_group_poll(dapl_group_of(&cno->object.member));
	return next_to_report(cno) != NULL;
}

static void wait_arm(struct dapl_waiter *waiter)
{
	const struct dapl_cno *cno = container_of(waiter, struct cno_waiter, waiter)->cno;

	list_for_each(&cno->evds, struct dapl_evd, evd, cno_node) {
		if (evd->cq && !evd->disabled)
			dapl_data_ops.cq_arm(evd->cq, false);
	}
}

static const struct dapl_wait_ops wait_ops = { .satisfied = wait_satisfied, .arm = wait_arm };

static struct dapl_evd *report(struct dapl_cno *cno)
{
	struct dapl_evd *evd = next_to_report(cno);

	evd->reported = true;
	evd->reported_round = cno->round;
	list_remove(&evd->cno_node);
	list_append(&cno->evds, &evd->cno_node);
	update_fd(cno);
	return evd;
}

static DAT_RETURN cno_wait(struct dapl_cno *cno, DAT_TIMEOUT timeout, DAT_EVD_HANDLE *evd)
{
	struct cno_waiter wait = {
		.waiter = { .ops = &wait_ops, .for_data = true },
		.cno = cno,
	};
	DAT_RETURN status = DAT_SUCCESS;
	struct dapl_group *group;
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	group = dapl_group_lock(&cno->object.member);
	if (!wait_satisfied(&wait.waiter))
		status = dapl_wait(&wait.waiter, group, &cno->waiters, timeout, cancel_state);
	*evd = status ? NULL : report(cno);
	if (!(status & DAT_CLASS_ERROR))
		dapl_group_unlock(dapl_group_of(&cno->object.member));
	pthread_setcancelstate(cancel_state, NULL);
	/* The last EVD has gone: that is a wake-up with no handle, not an error. */
	if (status == DAPL_BAD_STATE(CNO_DEAD))
		return DAT_SUCCESS;
	return status == DAT_TIMEOUT_EXPIRED ? DAT_QUEUE_EMPTY : status;
}

DAT_RETURN dapl_cno_wait(DAT_CNO_HANDLE handle, DAT_TIMEOUT timeout, DAT_EVD_HANDLE *evd)
{
	struct dapl_cno *cno = cno_from(handle);

	if (!cno)
		return DAPL_BAD_HANDLE(_CNO);
	return evd ? cno_wait(cno, timeout, evd) : DAPL_BAD_ARGUMENT(3);
}

DAT_RETURN dapl_cno_trigger(DAT_CNO_HANDLE handle, DAT_EVD_HANDLE *evd)
{
	struct dapl_cno *cno = cno_from(handle);

	if (!cno)
		return DAPL_BAD_HANDLE(_CNO);
	return evd ? cno_wait(cno, 0, evd) : DAPL_BAD_ARGUMENT(2);
}

void dapl_cno_destroy(struct dapl_cno *cno)
{
	struct dapl_adapter *adapter = cno->object.adapter;

	dapl_group_enter(&cno->object.member);
	dapl_waiters_abort(&cno->waiters, DAT_FAILURE(DAT_ABORT, DAT_NO_SUBTYPE));
	cancel_agent(cno);
	if (cno->fd >= 0)
		close(cno->fd);
	cno->fd = -1;
	set_agent(cno, DAT_OS_WAIT_PROXY_AGENT_NULL);
	dapl_object_destroy(&cno->object);
	/* The consumer may free the agent's data next. */
	for (unsigned int tries = 0;
	     adapter->calling == cno && !dapl_loop_is_current(&adapter->loop); tries++)
		dapl_adapter_yield(adapter, tries);
}

DAT_RETURN dapl_cno_free(DAT_CNO_HANDLE handle)
{
	struct dapl_cno *cno = cno_from(handle);

	if (!cno)
		return DAPL_BAD_HANDLE(_CNO);

	DAPL_GUARD(cno);
	if (cno->object.users || !list_empty(&cno->waiters))
		return DAPL_BAD_STATE(CNO_IN_USE);
	dapl_cno_destroy(cno);
	return DAT_SUCCESS;
}
