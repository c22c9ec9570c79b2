/* The device's view of a source. Its outline has all tokens but those of plain host bodies (host_code.h),
 * which follow without the values of their run-time numbers. Two sources with one view give the same PTX.
 * They give the same stub too, but for its line markers; and if cudafe++ is silent on the second and cicc on
 * the first, cicc is on the second. */
#ifndef OFFCUT_SPLIT_CUDA_VIEW_H
#define OFFCUT_SPLIT_CUDA_VIEW_H

#include "split/cuda/source.h"

/* With `by_position`, the outline has the line and the column of each token. `keeps_numbers` is for a plan
 * without cudafe++. */
void offcut_cuda_write_view(const struct offcut_cuda_source *source, bool by_position, bool keeps_numbers,
                            struct offcut_buf *outline, struct offcut_buf *bodies);

/* Appends the stub, with a kernel's number in place of the file and the line where a marker names one of its
 * lines. False if a marker is left that names anything but `stub_name`. `source` may be NULL. */
bool offcut_cuda_detach_stub(const struct offcut_cuda_source *source, struct offcut_span stub,
                             const char *stub_name, struct offcut_buf *out);
/* The reverse, for any source with the same outline. False if the stub is of no such source. */
bool offcut_cuda_attach_stub(const struct offcut_cuda_source *source, struct offcut_span detached,
                             const char *stub_name, struct offcut_buf *out);

#endif
