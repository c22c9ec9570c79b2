/* The two messages that pass through a runner: commands to run on another machine, and what came of them.
 * Everything travels on standard input and output, for a prefix such as ssh hands its arguments to a shell.
 *
 * A message is the line "offcut part", a length of 8 bytes, and an entry (cache/entry.h); text around it,
 * such as a login banner, is ignored. The request's key stands for this release, and the reply's is the hash
 * of the request. The contents are records (cache/record.h):
 *
 *   request  the sender's scratch folder, which the far end replaces with its own in paths and arguments;
 * then items, each a number from the enum below and its fields reply    standard output, standard error, each
 * output, and CPU microseconds */
#ifndef OFFCUT_EXEC_PROTOCOL_H
#define OFFCUT_EXEC_PROTOCOL_H

#include "cache/inputs/identity.h"

#define OFFCUT_PROTOCOL_OPTION "--serve-part"

enum offcut_protocol_item {
    OFFCUT_PROTOCOL_INPUT = 1, /* a path in the scratch folder, and the contents */
    OFFCUT_PROTOCOL_FILE,      /* the path of a file that both ends must have, and its SHA-256 */
    OFFCUT_PROTOCOL_COMMAND,   /* the program's identity; then its arguments and variables, each counted */
    OFFCUT_PROTOCOL_OUTPUT,    /* the path of a file to bring back, or an empty one */
};

enum { OFFCUT_PROTOCOL_MOST_BYTES = 1 << 30 };

struct offcut_request {
    const char *scratch;
    const struct offcut_strv *files; /* those in the scratch folder are sent along */
    const struct offcut_strv *commands;
    size_t command_count;
    const struct offcut_strv *env;
    const char *const *outputs; /* some may be NULL */
    size_t output_count;
};

/* Appends the request's contents. */
bool offcut_protocol_write_request(const struct offcut_request *request, struct offcut_identities *identities,
                                   struct offcut_buf *out, struct offcut_error *err);

struct offcut_digest offcut_protocol_request_key(void);
/* Appends the message that holds `contents`. False when memory runs out. */
bool offcut_protocol_wrap(struct offcut_span contents, const struct offcut_digest *key,
                          struct offcut_buf *out);
/* False unless the text holds a sound message under that key. *out starts empty. */
bool offcut_protocol_unwrap(struct offcut_span text, const struct offcut_digest *key, struct offcut_buf *out);

#endif
