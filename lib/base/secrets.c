#include "base/secrets.h"

#include "base/bytes.h"

#include <stdlib.h>

#define TOKEN "OFFCUT_REMOTE_TOKEN"
#define LOCATION "OFFCUT_REMOTE_CACHE"

static bool has_credentials(const char *location)
{
    return *location != '/' && strchr(location, '@');
}

bool offcut_secrets_include(const char *entry)
{
    return offcut_starts(entry, TOKEN "=") ||
           (offcut_starts(entry, LOCATION "=") && has_credentials(entry + strlen(LOCATION "=")));
}

void offcut_secrets_unset(void)
{
    const char *location = getenv(LOCATION);
    if (location && has_credentials(location))
        (void)unsetenv(LOCATION);
    (void)unsetenv(TOKEN);
}
