/* Which departures from IEEE 754 a device may have, and still give a nest the results that it must have. */
#ifndef OFFCUT_EXTRACT_ANALYSIS_TOLERANCE_H
#define OFFCUT_EXTRACT_ANALYSIS_TOLERANCE_H

#include "extract/tree.h"

/* The bits OFFCUT_RT_INEXACT_*. */
unsigned offcut_tolerance(const struct offcut_nest *nest);

#endif
