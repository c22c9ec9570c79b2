/* One view of a build, from the lines of its report. The view is a JSON object, whose keys are in
 * share/doc/summary.md: add to them, never change them. The text and the page are made from that alone. */
#ifndef OFFCUT_LAUNCH_SUMMARY_SUMMARY_H
#define OFFCUT_LAUNCH_SUMMARY_SUMMARY_H

#include "launch/summary/lines.h"
#include "launch/summary/names.h"

/* Reads to the end, and gives a new object. A report with no commands is an error. */
bool offcut_summary_make(struct offcut_report_reader *reader, offcut_demangler *demangle, json_t **out,
                         struct offcut_error *err);

/* Each appends to *out, and marks that if memory runs out. */
void offcut_summary_text(const json_t *summary, struct offcut_buf *out);
void offcut_summary_html(const json_t *summary, struct offcut_buf *out);

#endif
