/* The right to run one more job. It comes from a fixed count, from GNU make's jobserver, or from slots that
 * all launchers of this user share. For use by one thread at a time. */
#ifndef OFFCUT_EXEC_TOKENS_H
#define OFFCUT_EXEC_TOKENS_H

#include "base/buf.h"

#include <sched.h>

enum offcut_token_source { OFFCUT_TOKENS_FIXED, OFFCUT_TOKENS_JOBSERVER, OFFCUT_TOKENS_SLOTS };

struct offcut_tokens {
    enum offcut_token_source source;
    uint32_t limit, held; /* a jobserver sets no limit here */
    int fd;
    struct offcut_buf taken; /* the jobserver's bytes, or the numbers of the locked slots */
    cpu_set_t cpus;
};

/* Call this before opening any descriptor: make names its pipe by number even where it has closed it.
 * `jobs` is a fixed count, or 0. */
void offcut_tokens_open(struct offcut_tokens *tokens, uint32_t jobs);
/* Never waits. */
bool offcut_tokens_take(struct offcut_tokens *tokens);
void offcut_tokens_give_back(struct offcut_tokens *tokens);
/* Gives back all that are still held. */
void offcut_tokens_close(struct offcut_tokens *tokens);
const char *offcut_tokens_describe(const struct offcut_tokens *tokens);

#endif
