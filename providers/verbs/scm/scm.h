/* SPDX-License-Identifier: BSD-2-Clause */
/* The connection manager of libdaploscm, on TCP. */
#ifndef VERBS_SCM_H
#define VERBS_SCM_H

#include "dapl/inet.h"
#include "providers/verbs/path/path.h"

struct scm_device {
	struct dapl_device verbs;
	union dapl_address address;
};

static inline struct scm_device *scm_of(struct dapl_device *device)
{
	return container_of(device, struct scm_device, verbs);
}

int scm_listen(struct dapl_device *device, struct dapl_sp *sp, const union dapl_address *address,
	       DAT_CONN_QUAL qualifier, struct dapl_listener **created);
void scm_unlisten(struct dapl_listener *listener);
int scm_connect(struct dapl_qp *qp, struct dapl_connection *connection,
		const union dapl_address *address, DAT_CONN_QUAL qualifier,
		struct dapl_bytes private_data, struct dapl_cm_id **created);
void scm_accept(struct dapl_cm_id *cm_id, struct dapl_qp *qp, struct dapl_connection *connection,
		struct dapl_bytes private_data);
void scm_reject(struct dapl_cm_id *cm_id, struct dapl_bytes private_data);
void scm_cm_id_close(struct dapl_cm_id *cm_id, bool broken);

#endif
