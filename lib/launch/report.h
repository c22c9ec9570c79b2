/* What a build leaves behind: counters, a line for OFFCUT_REPORT, and events for OFFCUT_TRACE. */
#ifndef OFFCUT_LAUNCH_REPORT_H
#define OFFCUT_LAUNCH_REPORT_H

#include "exec/build.h"

/* In the counters, a fallback is this followed by its reason's name. */
#define OFFCUT_FALLBACK_COUNTER "fallback:"

/* False if a file that the user asked for could not be written. */
bool offcut_report_write(const struct offcut_build *build, const char *compiler, struct offcut_error *err);

#endif
