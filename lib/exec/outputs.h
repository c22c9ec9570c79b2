/* An action's outputs as the cache holds them: a record (cache/record.h) of standard output, standard error,
 * the files, the numbers of parts and of kernels, the side files, the dependencies, and the
 * microseconds of CPU time that all this took. A record that ends before those is as good. Paths in messages
 * and dependencies start at the action's roots, so that a hit names the place where it is used. */
#ifndef OFFCUT_EXEC_OUTPUTS_H
#define OFFCUT_EXEC_OUTPUTS_H

#include "exec/action.h"

/* Before the work starts. */
void offcut_outputs_watch_side_files(struct offcut_action *action);
/* False if a side file cannot be read. */
bool offcut_outputs_record(struct offcut_action *action, struct offcut_buf *out);
/* Empty if the record is damaged. */
struct offcut_span offcut_outputs_first_file(struct offcut_span record);
/* Makes the action a hit, unless the record is damaged or its owner does not accept it. */
bool offcut_outputs_restore(struct offcut_action *action, struct offcut_span record);

#endif
