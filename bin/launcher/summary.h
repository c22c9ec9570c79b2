/* offcut --summary. */
#ifndef OFFCUT_BIN_SUMMARY_H
#define OFFCUT_BIN_SUMMARY_H

#include <stdbool.h>

/* `page` is the file to write, "-", or NULL for none. Returns the exit status. */
int summarise(const char *report, bool as_json, const char *page);

#endif
