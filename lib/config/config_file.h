/* Where the files of settings are, and their syntax: lines of `key = value`, with comments from a # that
 * starts a line or follows a space. Quotes around a whole value are dropped. */
#ifndef OFFCUT_CONFIG_CONFIG_FILE_H
#define OFFCUT_CONFIG_CONFIG_FILE_H

#include "base/buf.h"

/* Where a value comes from. A later one wins. */
enum offcut_origin {
    OFFCUT_FROM_DEFAULT,
    OFFCUT_FROM_SYSTEM,
    OFFCUT_FROM_USER,
    OFFCUT_FROM_PROJECT,
    OFFCUT_FROM_ENVIRONMENT,
};

struct offcut_config_file {
    struct offcut_buf path; /* absolute; empty if there is no place to look */
    const char *unread;     /* why not, or NULL if it was read */
    bool named;             /* by a variable, so it must exist */
};

struct offcut_config_line {
    struct offcut_span key, value;
    unsigned number;
};

const char *offcut_origin_name(enum offcut_origin origin);
/* NULL if the variable is unset or blank. */
const char *offcut_config_variable(const char *name);
struct offcut_span offcut_config_trim(struct offcut_span text);
/* Ignores letter case, and white space around `value`. */
bool offcut_config_is_word(const char *value, const char *word);

/* Fails if a character of lookalikes.h spoils the name of one of our variables, or the path of a file. */
bool offcut_config_check_variables(struct offcut_error *err);

/* Finds the system's, the user's or the project's file, and appends its contents to *text. A file that is
 * absent is no failure. The caller frees out->path. */
bool offcut_config_load(enum offcut_origin origin, struct offcut_config_file *out, struct offcut_buf *text,
                        struct offcut_error *err);
/* Takes the next setting off *rest; its key is empty if there is none. Zero *line before the first call. */
bool offcut_config_next(const struct offcut_config_file *file, struct offcut_span *rest,
                        struct offcut_config_line *line, struct offcut_error *err);
/* Appends a path that stands in the file: ~ is the home folder, and a relative one starts at the file. */
void offcut_config_add_path(const struct offcut_config_file *file, struct offcut_span path,
                            struct offcut_buf *out);
/* Whether the file lies in or under one of the folders, which colons separate. */
bool offcut_config_is_under(const struct offcut_config_file *file, const char *folders);

#endif
