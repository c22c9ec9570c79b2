/* Commands to run on another machine, and what came of them: the two messages that pass through a runner.
 * Everything travels on standard input and output, for a prefix such as ssh hands its arguments to a shell.
 *
 * A message is the line "offcut errand", a length of 8 bytes, and an entry (cache/entry.h); text around it,
 * such as a login banner, is ignored. The request's key stands for this release, and the reply's is the hash
 * of the request. The contents are records (cache/record.h):
 *
 *   request  the sender's scratch folder, which the far end replaces with its own in paths and arguments;
 *            the output's path; then items, each a number from the enum below and its fields
 *   reply    standard output, standard error, the output, the by-product, and CPU microseconds */
#ifndef OFFCUT_EXEC_PROTOCOL_H
#define OFFCUT_EXEC_PROTOCOL_H

#include "cache/store.h"

#define OFFCUT_PROTOCOL_OPTION "--serve-part"

enum offcut_protocol_item {
    OFFCUT_PROTOCOL_INPUT = 1,  /* a path in the scratch folder, and the contents */
    OFFCUT_PROTOCOL_FILE,       /* the path of a file that both ends must have, and its SHA-256 */
    OFFCUT_PROTOCOL_COMMAND,    /* the program's identity; then its arguments and variables, each counted */
    OFFCUT_PROTOCOL_BY_PRODUCT, /* the path of a second file to bring back */
};

enum { OFFCUT_PROTOCOL_MOST_BYTES = 1 << 30 };

struct offcut_digest offcut_protocol_request_key(void);
/* Appends the message that holds `contents`. False when memory runs out. */
bool offcut_protocol_wrap(struct offcut_span contents, const struct offcut_digest *key,
                          struct offcut_buf *out);
/* False unless the text holds a sound message under that key. *out starts empty. */
bool offcut_protocol_unwrap(struct offcut_span text, const struct offcut_digest *key, struct offcut_buf *out);

/* The far end: makes the reply to a request, if its programs and files are the same here and its commands
 * succeed. *signal is the one that interrupted it, or 0. */
bool offcut_protocol_serve(struct offcut_store *store, struct offcut_span message, struct offcut_buf *reply,
                           int *signal, struct offcut_error *err);

#endif
