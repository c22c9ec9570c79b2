/* One metadata note for a code object that was linked from several objects. */
#ifndef OFFCUT_FORMAT_AMD_NOTE_H
#define OFFCUT_FORMAT_AMD_NOTE_H

#include "base/error.h"

#include <stddef.h>

/* Replaces the NT_AMDGPU_METADATA notes with one that lists all kernels. No address or file offset moves,
 * and other notes are kept. Every other key, such as amdhsa.printf, must be the same in all notes that have
 * it. With one note or none, and on failure, the image is unchanged. */
bool offcut_note_merge(char *image, size_t size, struct offcut_error *err);

#endif
