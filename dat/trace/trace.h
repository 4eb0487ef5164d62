/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Records calls for DAT_TRACE and DAT_STATS. A call may come from inside another, from the
 * consumer's allocator or from a signal handler, so recording one allocates nothing.
 */
#ifndef DAT_TRACE_TRACE_H
#define DAT_TRACE_TRACE_H

#include "dat/trace/call.h"

#include <dat2/dat_descriptor.h>
#include <dat2/dat_registry.h>

extern const DAT_SETTING trace_folder_setting;
extern const DAT_SETTING trace_size_setting;
extern const DAT_SETTING trace_stats_setting;

/* Both preserve errno. @values has the address of each argument. */
void trace_enter(struct trace_call *call, const struct trace_signature *signature,
		 const void *const *values);
DAT_RETURN trace_leave(struct trace_call *call, DAT_RETURN status);

/* Records an extension operation, which @perform carries out. */
COLD DAT_RETURN trace_extension(DAT_HANDLE_EXTENDEDOP_FUNC perform, DAT_HANDLE handle,
				DAT_EXTENDED_OP op, va_list arguments);

/* Applies @macro to each of up to 16 lists in parentheses. Each rescan expands one more. */
#define FOR_EACH(macro, ...) RESCAN_4(RESCAN_4(RESCAN_4(FOR_EACH_STEP(macro, __VA_ARGS__))))
#define FOR_EACH_STEP(macro, list, ...) \
	macro list __VA_OPT__(FOR_EACH_AGAIN NO_ARGUMENTS(macro, __VA_ARGS__))
#define FOR_EACH_AGAIN() FOR_EACH_STEP
#define NO_ARGUMENTS ()
#define RESCAN_4(...) RESCAN(RESCAN(RESCAN(RESCAN(__VA_ARGS__))))
#define RESCAN(...) __VA_ARGS__

#define ALL_BUT_FIRST(...) DROP_FIRST(__VA_ARGS__)
#define DROP_FIRST(first, ...) __VA_ARGS__

#define TRACE_PARAMETER(type, name, format) { #name, FORMAT_##format, sizeof(type) },
#define TRACE_VALUE(type, name, format) &(name),

/* Records the call that @expression makes. Each further argument is (type, variable, format). */
#define TRACE_AND_RETURN(name, role, expression, ...)                                            \
	do {                                                                                     \
		static const struct trace_parameter parameters[] = { FOR_EACH(TRACE_PARAMETER,   \
									      __VA_ARGS__) };    \
		static const struct trace_signature signature = { name, ROLE_##role, parameters, \
								  ARRAY_SIZE(parameters) };      \
		const void *const values[] = { FOR_EACH(TRACE_VALUE, __VA_ARGS__) };             \
		struct trace_call call;                                                          \
                                                                                                 \
		trace_enter(&call, &signature, values);                                          \
		return trace_leave(&call, expression);                                           \
	} while (0)

#endif
