/* Changes how the names of symbols and sections end, in a file that is already compiled or linked. */
#ifndef OFFCUT_FORMAT_ELF_RENAME_H
#define OFFCUT_FORMAT_ELF_RENAME_H

#include "base/buf.h"

/* `to` is not longer than `from`, and no whole name is an ending of `from`. An object of LLVM's comes out as
 * LLVM would have written it. Fails with OFFCUT_EUNSUPPORTED if the file has `from` anywhere else, and is
 * then of no use. */
bool offcut_elf_rename(struct offcut_buf *file, const char *from, const char *to, struct offcut_error *err);

#endif
