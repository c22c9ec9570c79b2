/* The library describes a failure; only main() prints it or exits. */
#ifndef OFFCUT_BASE_ERROR_H
#define OFFCUT_BASE_ERROR_H

#include <stdbool.h>

enum offcut_code {
    OFFCUT_EIO = 1,          /* a file could not be read */
    OFFCUT_EFORMAT = 2,      /* the input is malformed, or past a limit */
    OFFCUT_ENOMEM = 3,       /* out of memory */
    OFFCUT_EUNSUPPORTED = 4, /* valid input that this release does not handle */
    OFFCUT_EUSAGE = 5,       /* a wrong option or setting */
    OFFCUT_ETOOL = 6,        /* another program is missing, or failed */
    OFFCUT_EWRITE = 7,       /* a file or folder could not be written */
};

struct offcut_error {
    enum offcut_code code;
    char text[1024];
};

void offcut_error_set(struct offcut_error *err, enum offcut_code code, const char *fmt, ...)
    __attribute__((format(printf, 3, 4)));

/* Fills *err and yields false, so that failing takes one statement. The result is spelled out here
 * because static analysers do not look into variadic functions. */
#define offcut_fail(err, code, ...) (offcut_error_set(err, code, __VA_ARGS__), offcut_false())

static inline bool offcut_false(void)
{
    return false;
}

static inline bool offcut_fail_memory(struct offcut_error *err)
{
    return offcut_fail(err, OFFCUT_ENOMEM, "out of memory");
}

/* "PATH: cannot ACTION: strerror(errno)". */
void offcut_error_set_errno(struct offcut_error *err, const char *path, const char *action);

static inline bool offcut_fail_errno(struct offcut_error *err, const char *path, const char *action)
{
    offcut_error_set_errno(err, path, action);
    return false;
}

#endif
