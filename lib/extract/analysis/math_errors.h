/* How a nest can report an error of arithmetic. C has two ways, and a device has neither. */
#ifndef OFFCUT_EXTRACT_ANALYSIS_MATH_ERRORS_H
#define OFFCUT_EXTRACT_ANALYSIS_MATH_ERRORS_H

#include "extract/tree.h"

struct offcut_math_errors {
    const struct offcut_math *sets_errno; /* one such function that it calls, or NULL */
    bool raises;                          /* a floating-point exception flag */
};

struct offcut_math_errors offcut_math_errors(const struct offcut_nest *nest);

#endif
