/* Users' bytes as JSON text. */
#ifndef OFFCUT_BASE_JSON_H
#define OFFCUT_BASE_JSON_H

#include "base/bytes.h"

#include <jansson.h>

/* A new JSON string. Paths and symbols need not be UTF-8: in one that is not, each byte above 127 becomes
 * U+FFFD. NULL when memory runs out. */
json_t *offcut_json_span(struct offcut_span text);
/* The same for a C string; NULL gives JSON null. */
json_t *offcut_json_text(const char *text);

#endif
