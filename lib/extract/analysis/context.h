/* What the function around a nest does with the nest's variables. */
#ifndef OFFCUT_EXTRACT_ANALYSIS_CONTEXT_H
#define OFFCUT_EXTRACT_ANALYSIS_CONTEXT_H

#include "extract/analysis/analysis.h"
#include "extract/syntax/source.h"

/* Marks the variables that a pointer might reach. Declines if one cannot be named at the loop, or if a
 * private one is needed afterwards; the outermost counter is set for that. */
void offcut_check_context(const struct offcut_analysis *analysis, const struct offcut_source *source,
                          const struct offcut_definition *function, const struct offcut_syntax *loop);

#endif
