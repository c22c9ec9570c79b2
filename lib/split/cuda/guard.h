/* The text that cicc compiles in place of the source. Each kernel starts with a guard, which makes it return
 * at once unless the run is to compile it. The front end still sees every body, so each run means what the
 * source does, and gives the messages, the stub and the lowered code of the whole unit.
 *
 * A guard knows its kernel by an ID: a hash of __PRETTY_FUNCTION__, which tells a template's instances apart.
 */
#ifndef OFFCUT_SPLIT_CUDA_GUARD_H
#define OFFCUT_SPLIT_CUDA_GUARD_H

#include "split/cuda/source.h"

/* In the PTX of each kernel that stands in for the real one. */
#define OFFCUT_CUDA_ABSENT "// offcut-absent"
/* Starts every name that is added to the source. */
#define OFFCUT_CUDA_PREFIX "__offcut_"
/* In the lowered code, a guard is the first number, the kernel's ID, any statements, and the second number.
 */
#define OFFCUT_CUDA_GUARD_BEGIN "1151839283404210177ULL"
#define OFFCUT_CUDA_GUARD_END "1151839283404210178ULL"

/* Which kernels a run compiles: those with these IDs, or all others. */
struct offcut_cuda_choice {
    const uint64_t *ids;
    size_t count;
    bool compiles_others;
};

/* With `keeps_columns`, code that follows a kernel's opening brace moves to a line of its own. Returns
 * whether any did, for a message would then quote only a part of its line. */
bool offcut_cuda_write_guarded(const struct offcut_cuda_source *source,
                               const struct offcut_cuda_choice *choice, bool has_if_constexpr,
                               bool keeps_columns, struct offcut_buf *out);
/* Appends a run's messages as they would read for the source itself. */
void offcut_cuda_restore_messages(struct offcut_span log, struct offcut_buf *out);

#endif
