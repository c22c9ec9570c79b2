/* What a template means can depend on when it is first instantiated: a type may be incomplete then, an
 * overload not yet declared, or a friend not yet defined. A blank body instantiates nothing, so a part may
 * not mean what the whole source does, and no reading of the source can rule that out.
 *
 * Beside the PTX, cicc writes the device code as C, with every template and constant expression resolved:
 * nvcc's file *.cudafe1.gpu. The survey sees every body, so its C is that of the whole source. A part is
 * sound if it agrees with the survey on every function, variable and type. The check errs on the safe side:
 * it also fails where kernels give a template one array type under two names. */
#ifndef OFFCUT_SPLIT_CUDA_LOWERED_H
#define OFFCUT_SPLIT_CUDA_LOWERED_H

#include "base/buf.h"

/* Appends a sorted list with hashes of each declaration of the lowered code. They do not depend on `id`,
 * which is the module ID of the run that wrote it. If the text cannot be read, the list is empty. */
bool offcut_cuda_lowered_digest(struct offcut_span text, struct offcut_span id, struct offcut_buf *out,
                                struct offcut_error *err);
/* Takes two such lists. Fails with OFFCUT_EUNSUPPORTED unless the part is shown to be sound. */
bool offcut_cuda_lowered_check(struct offcut_span survey, struct offcut_span part, struct offcut_error *err);

#endif
