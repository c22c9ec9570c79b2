/* A finished check, for people and for programs. Each appends to *out, and marks that if memory runs out. */
#ifndef OFFCUT_CHECK_RENDER_RENDER_H
#define OFFCUT_CHECK_RENDER_RENDER_H

#include "base/json.h"
#include "check/check.h"

enum { OFFCUT_CHECK_SCHEMA = 1 };

struct offcut_text_style {
    bool colour;
    bool all;       /* every finding, and whole names */
    bool resources; /* a table of all kernels */
};

void offcut_render_text(const struct offcut_check *check, struct offcut_text_style style,
                        struct offcut_buf *out);
void offcut_render_json(const struct offcut_check *check, struct offcut_buf *out);
void offcut_render_sarif(const struct offcut_check *check, struct offcut_buf *out);
void offcut_render_html(const struct offcut_check *check, struct offcut_buf *out);

/* What the renderers share. */

/* A finding on one line, without its file and rule. Names are cut to `longest` bytes. */
void offcut_render_finding(const struct offcut_check *check, const struct offcut_finding *finding,
                           size_t longest, struct offcut_buf *out);
/* "passed", "incomplete" or "failed". */
const char *offcut_outcome_name(enum offcut_outcome outcome);
/* Appends `before` and the value, on one line, and releases that. A whole result would take several times its
 * text's memory as one tree, so long lists are written item by item. */
void offcut_render_value(const char *before, json_t *value, struct offcut_buf *out);
/* The members of the JSON result that come before its list of kernels, each followed by a comma. */
void offcut_render_json_head(const struct offcut_check *check, struct offcut_buf *out);

#endif
