#include "exec/reason.h"

#include <stddef.h>

const char *offcut_reason_name(enum offcut_reason reason)
{
    static const char *const names[OFFCUT_REASON_COUNT] = {
        [OFFCUT_REASON_NONE] = NULL,
        [OFFCUT_REASON_RELOCATABLE] = "relocatable-device-code",
        [OFFCUT_REASON_NEW_DRIVER] = "new-offload-driver",
        [OFFCUT_REASON_INTERMEDIATE_OUTPUT] = "intermediate-output",
        [OFFCUT_REASON_EXTRA_OUTPUT] = "extra-output",
        [OFFCUT_REASON_INSTRUMENTATION] = "instrumentation",
        [OFFCUT_REASON_OPTION] = "unsupported-option",
        [OFFCUT_REASON_UNKNOWN_PLAN] = "unknown-plan",
        [OFFCUT_REASON_UNKNOWN_TOOLKIT] = "unknown-toolkit",
        [OFFCUT_REASON_UNREADABLE_IR] = "unreadable-ir",
        [OFFCUT_REASON_SYSTEM] = "system-error",
        [OFFCUT_REASON_PART_FAILED] = "part-failed",
        [OFFCUT_REASON_JOB_FAILED] = "job-failed",
        [OFFCUT_REASON_CHECK_FAILED] = "check-failed",
    };
    return names[reason];
}
