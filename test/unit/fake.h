/* SPDX-License-Identifier: BSD-2-Clause */
/* A provider with no transport, whose ia_params say how it behaves. */
#ifndef TEST_UNIT_FAKE_H
#define TEST_UNIT_FAKE_H

#include <dat2/dat_registry.h>

/*
 * "mlx5_0..." or "mlx5_1..."   opens
 * "related", "unrelated"       opens, and gives that answer about any other adapter
 * "fail STATUS [REASON]"       fails with that number and reason
 * "decline"                    does not register
 * anything else                fails with DAT_INVALID_ADDRESS and "no device ..."
 *
 * An IA reports the ia_params as its adapter_name, and refuses a graceful close.
 */

/* Names that are registered now, for a test to find with dlsym(). */
extern int fake_registered_count;

const char *fake_open_failure(void);

#endif
