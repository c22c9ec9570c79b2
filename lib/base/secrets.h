/* The variables that no program started by Offcut may inherit: the shared cache's token, and its location if
 * that holds a user or a password. */
#ifndef OFFCUT_BASE_SECRETS_H
#define OFFCUT_BASE_SECRETS_H

#include <stdbool.h>

/* `entry` is NAME=VALUE. */
bool offcut_secrets_include(const char *entry);
/* Takes them out of this process's environment, before an exec. */
void offcut_secrets_unset(void);

#endif
