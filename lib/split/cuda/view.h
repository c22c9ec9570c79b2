/* The device's view of a source: its tokens, without the host statements that cannot matter to the device's
 * compile (slice.h). Two sources with one view give the same PTX. They give the same stub too, but for its
 * line markers; and if cudafe++ is silent on the second and cicc on the first, cicc is on the second. */
#ifndef OFFCUT_SPLIT_CUDA_VIEW_H
#define OFFCUT_SPLIT_CUDA_VIEW_H

#include "split/cuda/source.h"

/* `host` is the text of the host pass; with NULL, nothing is left out. With `by_position`, the view has the
 * line and the column of each token. */
void offcut_cuda_write_view(const struct offcut_cuda_source *device, const struct offcut_cuda_source *host,
                            bool by_position, struct offcut_buf *out);

/* Appends the stub, with a kernel's number in place of the file and the line where a marker names one of its
 * lines. False if a marker is left that names anything but `stub_name`. `source` may be NULL. */
bool offcut_cuda_detach_stub(const struct offcut_cuda_source *source, struct offcut_span stub,
                             const char *stub_name, struct offcut_buf *out);
/* The reverse, for any source with the same view. False if the stub is of no such source. */
bool offcut_cuda_attach_stub(const struct offcut_cuda_source *source, struct offcut_span detached,
                             const char *stub_name, struct offcut_buf *out);

#endif
