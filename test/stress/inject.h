/* SPDX-License-Identifier: BSD-2-Clause */
/* Makes one allocation or system call fail, in whichever thread and library makes it. */
#ifndef STRESS_INJECT_H
#define STRESS_INJECT_H

/* Runs @body in a child, whose system calls this process decides. Returns its wait status. */
int inject_run(void (*body)(void));
/* In that child: the @nth call from now fails. */
void inject_arm(unsigned int nth);
/* Returns the name of the call that has failed, or NULL. */
const char *inject_disarm(void);
/* Lets calloc() succeed where a library with @library in its name calls it. */
void inject_spare_callocs_of(const char *library);

#endif
