/* What can be told for certain about a host function's body, from its tokens alone.
 *
 * A body is plain if it defines no lambda and no type, and has no pragma. It then holds no device code, and
 * can act on the device's compile only by the templates that it instantiates and by the messages that it
 * causes. */
#ifndef OFFCUT_SPLIT_CUDA_HOST_CODE_H
#define OFFCUT_SPLIT_CUDA_HOST_CODE_H

#include "split/cuda/source.h"

/* Whether the brace at this token of a body starts a block of statements. */
bool offcut_cuda_opens_block(const struct offcut_cuda_lexeme *items, uint32_t at);
bool offcut_cuda_is_plain(const struct offcut_cuda_source *source,
                          const struct offcut_cuda_function *function);
/* Appends the tokens of a plain body, with only the type of each number whose value is not needed before the
 * program runs. Two bodies that read alike then instantiate the same templates. */
void offcut_cuda_write_plain(const struct offcut_cuda_source *source,
                             const struct offcut_cuda_function *function, struct offcut_buf *out);

#endif
