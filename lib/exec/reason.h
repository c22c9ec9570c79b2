/* Why a device compile went to the compiler unchanged. The names appear in reports and statistics. */
#ifndef OFFCUT_EXEC_REASON_H
#define OFFCUT_EXEC_REASON_H

enum offcut_reason {
    OFFCUT_REASON_NONE,
    OFFCUT_REASON_RELOCATABLE, /* no command has it, but statistics keep their keys */
    OFFCUT_REASON_NEW_DRIVER,
    OFFCUT_REASON_INTERMEDIATE_OUTPUT,
    OFFCUT_REASON_EXTRA_OUTPUT,
    OFFCUT_REASON_INSTRUMENTATION,
    OFFCUT_REASON_OPTION,
    OFFCUT_REASON_UNKNOWN_PLAN,
    OFFCUT_REASON_UNKNOWN_TOOLKIT,
    OFFCUT_REASON_UNREADABLE_IR,
    OFFCUT_REASON_SYSTEM,
    /* From here on the fault may be in the user's code, which only the stock compiler can tell. */
    OFFCUT_REASON_PART_FAILED,
    OFFCUT_REASON_JOB_FAILED,
    OFFCUT_REASON_CHECK_FAILED,
    OFFCUT_REASON_COUNT,
};

const char *offcut_reason_name(enum offcut_reason reason);

#endif
