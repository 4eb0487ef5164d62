/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * One text for each thread, in each library. It is not thread_local, which in a library that
 * dlopen() loads is allocated at its first use, and ends the process if that fails.
 */
#ifndef COMMON_THREAD_TEXT_H
#define COMMON_THREAD_TEXT_H

/* With no memory for a copy, the text becomes "". */
void thread_text_set(const char *text);
/* It lasts until this thread sets another. */
const char *thread_text(void);

#endif
