/* Reads a report (report.h) back, one command at a time. */
#ifndef OFFCUT_LAUNCH_SUMMARY_LINES_H
#define OFFCUT_LAUNCH_SUMMARY_LINES_H

#include "base/error.h"
#include "base/json.h"

/* Set `path`, which is for messages, and `rest`, with the others zero. */
struct offcut_report_reader {
    const char *path;
    struct offcut_span rest;
    size_t number;     /* of the latest line */
    bool is_cut_short; /* that line is the last, is not whole, and was left out */
};

/* Gives the next command's line as a new object, or NULL at the end. */
bool offcut_report_next(struct offcut_report_reader *reader, json_t **out, struct offcut_error *err);

/* A key that is missing, or has a value of the wrong kind, gives "" or 0. */
const char *offcut_line_text(const json_t *line, const char *key);
double offcut_line_number(const json_t *line, const char *key);
bool offcut_line_is(const json_t *line, const char *key, const char *text);
/* The file that the command is known by: its source, or else its output or its compiler. */
const char *offcut_line_subject(const json_t *line);
/* Whether the compiler ran unchanged, so that the line's times are only Offcut's own. */
bool offcut_line_is_untimed(const json_t *line);

#endif
