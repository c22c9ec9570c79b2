/* The far end of a runner; see protocol.h. */
#ifndef OFFCUT_EXEC_SERVE_H
#define OFFCUT_EXEC_SERVE_H

#include "config/settings.h"

/* Makes the reply to a request, if its programs and files are the same here and its commands succeed. *signal
 * is the one that interrupted it, or 0. */
bool offcut_serve(const struct offcut_settings *settings, struct offcut_span message,
                  struct offcut_buf *reply, int *signal, struct offcut_error *err);

#endif
