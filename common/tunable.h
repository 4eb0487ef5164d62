/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Constants that exist only for speed. The value 0 switches a mechanism off. `make bench` builds
 * providers with ENABLE_TUNABLES, which read DAPL_TUNE_<name>, to show what each one gains.
 */
#ifndef COMMON_TUNABLE_H
#define COMMON_TUNABLE_H

#ifdef ENABLE_TUNABLES
#include <stdlib.h>

#define TUNABLE(name, value)                                                           \
	({                                                                             \
		static long long tuned_ = -1;                                          \
		if (__builtin_expect(tuned_ < 0, 0)) {                                 \
			const char *text_ = getenv("DAPL_TUNE_" #name);                \
			tuned_ = text_ ? strtoll(text_, NULL, 0) : (long long)(value); \
		}                                                                      \
		(typeof(value))tuned_;                                                 \
	})
#else
#define TUNABLE(name, value) (value)
#endif

#endif
