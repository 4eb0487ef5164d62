/* SPDX-License-Identifier: BSD-2-Clause */
/* Runs this host's ranks of a test, and keeps them in step with those of the other host. */
#ifndef DATTEST_SUPERVISOR_H
#define DATTEST_SUPERVISOR_H

#include "channel.h"

/* From now on, SIGINT and SIGTERM end the program with a report. */
void supervisor_start(void);
/* Each of these records its result. Between two hosts, both must call them. */
enum status supervisor_run(const struct test *test);
void supervisor_finish(void);

#endif
