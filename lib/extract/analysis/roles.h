/* What becomes of the variables that a nest shares with the code around it. */
#ifndef OFFCUT_EXTRACT_ANALYSIS_ROLES_H
#define OFFCUT_EXTRACT_ANALYSIS_ROLES_H

#include "extract/tree.h"

/* Counts uses, and makes each outside variable that the nest changes a reduction, whose statements become
 * NODE_REDUCE, or else private. That a private one is set before it is read remains to be checked. */
void offcut_assign_roles(struct offcut_nest *nest);

#endif
