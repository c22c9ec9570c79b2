/* Keeps the code that stays on the host in step with buffers that a launch may leave on a device. */
#ifndef OFFCUT_EXTRACT_EMIT_COHERENCE_H
#define OFFCUT_EXTRACT_EMIT_COHERENCE_H

#include "extract/emit/edits.h"
#include "extract/syntax/source.h"

/* Adds calls to the runtime to each function that is marked or has an extracted loop. */
void offcut_keep_coherent(const struct offcut_source *source, struct offcut_edits *edits);

#endif
