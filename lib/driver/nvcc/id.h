/* nvcc's module ID, which makes the names in a unit's anonymous namespaces and its static names unique. It
 * ends in the name of an external definition or, if the unit has none, in a random number. Two units with one
 * ID share those names, and one of them then launches the other's kernels.
 *
 * Offcut derives that number from all that could tell two units apart, so it changes with every edit. The
 * tools therefore run with a blank in its place, and their results are filled in afterwards. */
#ifndef OFFCUT_DRIVER_NVCC_ID_H
#define OFFCUT_DRIVER_NVCC_ID_H

#include "base/buf.h"
#include "base/hash.h"

/* The value of --frandom-seed that gives a blank ID. */
#define OFFCUT_NVCC_BLANK_SEED "0x0ffc0701"

/* Both have one length, and are equal unless the ID is random. */
struct offcut_nvcc_id {
    struct offcut_buf blank, final;
    bool is_random;
};

/* `made` is what a tool wrote to the module ID file, and `unit` identifies the unit. */
bool offcut_nvcc_id_open(struct offcut_arena *arena, struct offcut_span made,
                         const struct offcut_digest *unit, struct offcut_nvcc_id *out,
                         struct offcut_error *err);
/* Puts the hash of the source's real path into an ID, with which it starts. False if it has no such start. */
bool offcut_nvcc_id_set_place(struct offcut_buf *id, const char *path);
/* Puts a fixed value in place of the hash of the source's path, with which the ID starts. */
void offcut_nvcc_id_forget_place(struct offcut_buf *id);
/* Replaces one ID by another of its length, in C++ or PTX. Debug information, strings and cudafe++'s tables
 * spell it as a list of bytes. */
void offcut_nvcc_id_replace(struct offcut_buf *text, struct offcut_span from, struct offcut_span to);
/* The same for IDs of any length. False if that differs, and the ID stands anywhere but in the mangled names
 * of static functions and anonymous namespaces; the text, which lives in an arena, is then spoilt. */
bool offcut_nvcc_id_convert(struct offcut_buf *text, struct offcut_span from, struct offcut_span to);

#endif
