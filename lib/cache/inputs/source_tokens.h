/* What is left of a source file without its comments and spacing. Two files with the same digest preprocess
 * to the same tokens, but for __LINE__, and get the same warnings. */
#ifndef OFFCUT_CACHE_INPUTS_SOURCE_TOKENS_H
#define OFFCUT_CACHE_INPUTS_SOURCE_TOKENS_H

#include "base/hash.h"

struct offcut_source_tokens {
    bool known; /* false if the text has something that we may lex otherwise than a compiler */
    struct offcut_digest digest;
    uint64_t positions; /* a checksum of each token's line and column */
};

/* With `keeps_layout`, which is for warnings such as -Wmisleading-indentation, the digest also has the breaks
 * between lines, their indentation, and whether there is space between two tokens. */
struct offcut_source_tokens offcut_source_tokens_of(struct offcut_span text, bool keeps_layout);

#endif
