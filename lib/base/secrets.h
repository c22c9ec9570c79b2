/* The variables that no program started by Offcut may inherit: the shared cache's token, and its location if
 * that holds a user or a password. The AWS credentials count only if the shared cache is on S3, for otherwise
 * they are another program's. */
#ifndef OFFCUT_BASE_SECRETS_H
#define OFFCUT_BASE_SECRETS_H

#include <stdbool.h>

/* `entry` is NAME=VALUE. */
bool offcut_secrets_include(const char *entry);
/* Takes them out of this process's environment, before an exec. */
void offcut_secrets_unset(void);
/* The two above see only the variable that names the cache. Call this if a file puts it on S3. */
void offcut_secrets_unset_aws(void);

#endif
