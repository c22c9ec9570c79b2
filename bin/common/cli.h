/* What the tools' main functions share: arguments, messages and exit statuses. */
#ifndef OFFCUT_BIN_CLI_H
#define OFFCUT_BIN_CLI_H

#include "base/json.h"
#include "base/strv.h"

enum { CLI_OK = 0, CLI_FAILED = 1, CLI_BAD_CALL = 2 };

/* The build defines these for each tool, from its page in share/doc/reference. The last is for the whole
 * tool, and has an empty command. */
extern const struct cli_help {
    const char *command, *text;
} cli_helps[];

/* Expands @FILE arguments, calls run(), and checks that standard output was written. */
int cli_main(const char *tool, char *const argv[], int (*run)(int argc, char **argv));
/* Prints "TOOL: error: TEXT" and returns `status`. */
int cli_error(const char *tool, const struct offcut_error *err, int status);
/* Prints the message and a pointer to --help; returns CLI_BAD_CALL. */
int cli_bad_call(const char *tool, const char *fmt, ...) __attribute__((format(printf, 2, 3)));
/* The same, for a '?' or ':' from getopt_long(), whose option string must start with ':'. */
int cli_bad_option(const char *tool, int result, char *const argv[]);
/* Prints the help of that command, or of the whole tool if it has no such command; returns CLI_OK. */
int cli_help(const char *command);
/* Prints the answer to --version; returns CLI_OK. */
int cli_version(const char *tool);
/* Prints and releases `value`, which is NULL if building it ran out of memory. */
int cli_print_json(const char *tool, json_t *value);

#endif
