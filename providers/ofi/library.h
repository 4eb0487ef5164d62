/* SPDX-License-Identifier: BSD-2-Clause */
/* libfabric, loaded on first use. The rest of its API is inline, and needs no symbol. */
#ifndef OFI_LIBRARY_H
#define OFI_LIBRARY_H

#include "dapl/transport.h"

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

struct ofi_library {
	typeof(fi_getinfo) *getinfo;
	typeof(fi_dupinfo) *dupinfo;
	typeof(fi_freeinfo) *freeinfo;
	typeof(fi_fabric) *fabric;
	typeof(fi_strerror) *strerror;
	typeof(fi_version) *version;
};

extern struct ofi_library libfabric;

/* For one thread at a time. Fails through dapl_open_failed(). */
DAT_RETURN ofi_library_load(void);

#endif
