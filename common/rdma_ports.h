/* SPDX-License-Identifier: BSD-2-Clause */
/* The kernel's own list of RDMA ports, which libibverbs may be unable to see. */
#ifndef COMMON_RDMA_PORTS_H
#define COMMON_RDMA_PORTS_H

#include <dat2/dat_diagnostics.h>

/*
 * Reads sysfs, at SYSFS_PATH if that is set. The list is in order of name and number. Returns
 * false, with an empty list, for want of memory or descriptors.
 */
bool rdma_ports_read(const DAT_RDMA_PORT **ports);
void rdma_ports_free(const DAT_RDMA_PORT *ports);

#endif
