/* What keeps a check from passing although no fault was found: code that was passed over, or is absent. */
#ifndef OFFCUT_CHECK_GAPS_H
#define OFFCUT_CHECK_GAPS_H

#include "check/check.h"

/* Whether it is unknown what loads the container, and for which GPUs. */
bool offcut_container_is_unplaced(const struct offcut_container *container);
/* For the latest file, whose images start at `first` and have their groups. */
void offcut_gaps_report(struct offcut_check *check, size_t first, const struct offcut_inventory *inventory);
/* Whether the files may have more code for the vendor's GPUs than they hold. */
bool offcut_gaps_has_moved_code(const struct offcut_check *check, enum offcut_vendor vendor);
/* Why a file in which no container was found may have device code all the same; or NULL. */
const char *offcut_gaps_hidden_code(struct offcut_span bytes);

/* How far a check has come. */
struct offcut_mark {
    size_t images, findings;
};

struct offcut_mark offcut_gaps_mark(const struct offcut_check *check);
/* For a path that the user named: reports it if all that was examined since then has no device code. */
void offcut_gaps_expect_code(struct offcut_check *check, struct offcut_mark since, const char *path);

#endif
