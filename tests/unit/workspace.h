/* A fixture that makes an empty folder the working one, and ways to fill it. */
#ifndef OFFCUT_TESTS_WORKSPACE_H
#define OFFCUT_TESTS_WORKSPACE_H

#include "base/process.h"
#include "cache/inputs/files.h"
#include "samples.h"

#include <stdio.h>
#include <unistd.h>

/* The state is that of sample_folder_make(). */
static inline int workspace_enter(void **state)
{
    return sample_folder_make(state) == 0 ? chdir(offcut_buf_text(*state)) : -1;
}

static inline int workspace_leave(void **state)
{
    return chdir("/") == 0 ? sample_folder_remove(state) : -1;
}

/* The cache does not trust a file that has changed within the present tick of the clock. */
static inline void workspace_settle(const char *path)
{
    struct offcut_stamp stamp = offcut_stamp_at(path);
    while (offcut_stamp_since(&stamp, offcut_stamp_clock()))
        usleep(1000);
}

/* In place, so that a file keeps its inode. */
static inline void workspace_write(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
    workspace_settle(path);
}

static inline void workspace_shell(const char *script)
{
    struct offcut_strv argv = { 0 };
    struct offcut_error err;
    offcut_strv_add_each(&argv, "sh", "-ec", script, NULL);
    bool ok = offcut_process_check(&argv, NULL, &err);
    offcut_strv_free(&argv);
    if (!ok)
        fail_msg("%s", err.text);
}

#endif
