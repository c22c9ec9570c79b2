/* Writes a static archive again, with new bytes for some of its members. */
#ifndef OFFCUT_REPACK_MEMBERS_H
#define OFFCUT_REPACK_MEMBERS_H

#include "repack/pieces.h"

struct offcut_new_member {
    struct offcut_span old; /* in the archive */
    struct offcut_pieces contents;
};

/* `members` are in the archive's order. The empty *out takes over their contents, and borrows the rest. */
bool offcut_members_replace(struct offcut_span archive, struct offcut_new_member *members, size_t count,
                            struct offcut_pieces *out, struct offcut_error *err);
/* Whether both archives have members of the same names, and each symbol in the index leads to the same one.
 */
bool offcut_members_match(struct offcut_span before, struct offcut_span after, struct offcut_error *err);

#endif
