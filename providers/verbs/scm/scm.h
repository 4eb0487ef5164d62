/* SPDX-License-Identifier: BSD-2-Clause */
/* The connection manager of libdaploscm, on TCP. */
#ifndef VERBS_SCM_H
#define VERBS_SCM_H

#include "dapl/inet.h"
#include "providers/sockcm/sockcm.h"
#include "providers/verbs/path/path.h"

struct scm_device {
	struct verbs_device verbs;
	struct sockcm cm;
	union dapl_address address;
};

extern const struct sockcm_codec scm_codec;

#endif
