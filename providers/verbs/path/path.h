/* SPDX-License-Identifier: BSD-2-Clause */
/* Joins two queue pairs by what a message says, for scm and ucm. */
#ifndef VERBS_PATH_H
#define VERBS_PATH_H

#include "providers/verbs/path/message.h"
#include "providers/verbs/verbs.h"

/* verbs_device_open() for a "DEVICE [PORT]" whose paths we choose ourselves. */
DAT_RETURN path_device_open(struct verbs_device *device, const char *ia_params,
			    struct dapl_device_info *info);

/* Describes @qp in a request or a reply. @gid is the one of ours that the path is to use. */
void path_describe_qp(struct message *message, const struct verbs_qp *qp,
		      const struct verbs_gid *gid);
/* Fills in the reply to @request, and makes @qp ready to send. Returns 0 or an errno. */
int path_accept(struct verbs_qp *qp, const struct message *request, struct message *reply,
		DAT_IB_ADDR_HANDLE *ah);
/* Makes @qp ready to send. @ah is set, but for its address, only for datagrams. */
int path_join(struct verbs_qp *qp, const struct message *peer, DAT_IB_ADDR_HANDLE *ah);

#endif
