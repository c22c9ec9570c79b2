/* Bitcode reaches the splitter as text, through the llvm-dis of the LLVM that wrote it. */
#ifndef OFFCUT_SPLIT_IR_BITCODE_H
#define OFFCUT_SPLIT_IR_BITCODE_H

#include "base/buf.h"

bool offcut_bitcode_detect(struct offcut_span bytes);

/* Appends the path of an LLVM tool to *out, preferring that major version (0: any). It looks for Debian's
 * versioned names, in ROCm's folders and on PATH. */
bool offcut_llvm_tool_find(const char *name, unsigned version, struct offcut_buf *out);

/* Appends the text form of `bytes`, which came from `path`. With `tool` NULL, finds the matching one. */
bool offcut_bitcode_to_text(const char *path, struct offcut_span bytes, const char *tool,
                            struct offcut_buf *out, struct offcut_error *err);

#endif
