/* Turns an analysis into the tables of <offcut/guard.h>, and tries them. */
#ifndef OFFCUT_EXTRACT_ANALYSIS_TABLES_H
#define OFFCUT_EXTRACT_ANALYSIS_TABLES_H

#include "extract/analysis/analysis.h"

/* Numbers the arguments, fills the guard, and declines a nest that it could never let pass. It needs to know
 * which variables are exposed. */
void offcut_tabulate(struct offcut_analysis *analysis);
/* Whether a launch needs its value: it is an argument, or one is loaded through it. */
bool offcut_is_needed(const struct offcut_analysis *analysis, const struct offcut_variable *variable);

#endif
