#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void offcut_error_set(struct offcut_error *err, enum offcut_code code, const char *fmt, ...)
{
    /* Formatted aside, so that a caller can wrap err->text in more context. */
    char text[sizeof err->text];
    va_list args;
    va_start(args, fmt);
    (void)vsnprintf(text, sizeof text, fmt, args);
    va_end(args);
    err->code = code;
    memcpy(err->text, text, strlen(text) + 1);
}

void offcut_error_set_errno(struct offcut_error *err, const char *path, const char *action)
{
    char cause[128];
    offcut_error_set(err, OFFCUT_EIO, "%s: cannot %s: %s", path, action,
                     strerror_r(errno, cause, sizeof cause));
}
