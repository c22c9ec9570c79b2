#include "base/secrets.h"

#include "base/bytes.h"

#include <stdlib.h>
#include <strings.h>

#define TOKEN "OFFCUT_REMOTE_TOKEN"
#define LOCATION "OFFCUT_REMOTE_CACHE"

static const char *const aws_variables[] = { "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY",
                                             "AWS_SESSION_TOKEN" };

static bool is_on_s3(void)
{
    const char *location = getenv(LOCATION);
    return location && strncasecmp(location + strspn(location, " \t\r\n"), "s3://", strlen("s3://")) == 0;
}

static bool has_credentials(const char *location)
{
    return *location != '/' && strchr(location, '@');
}

bool offcut_secrets_include(const char *entry)
{
    for (size_t i = 0; i < OFFCUT_COUNT(aws_variables); i++)
        if (offcut_starts(entry, aws_variables[i]) && entry[strlen(aws_variables[i])] == '=')
            return is_on_s3();
    return offcut_starts(entry, TOKEN "=") ||
           (offcut_starts(entry, LOCATION "=") && has_credentials(entry + strlen(LOCATION "=")));
}

void offcut_secrets_unset_aws(void)
{
    for (size_t i = 0; i < OFFCUT_COUNT(aws_variables); i++)
        (void)unsetenv(aws_variables[i]);
}

void offcut_secrets_unset(void)
{
    if (is_on_s3())
        offcut_secrets_unset_aws();
    const char *location = getenv(LOCATION);
    if (location && has_credentials(location))
        (void)unsetenv(LOCATION);
    (void)unsetenv(TOKEN);
}
