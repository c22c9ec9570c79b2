/* The status alone cannot tell a missing entry from a missing bucket (404) or a wrong key (403); the page's
 * <Code> can. Pages quote the request, with its key and token, so the words here are our own. */
#include "cache/remote/s3_error.h"

#include <stdio.h>

#define WRONG_REGION "the bucket is in another region; set AWS_REGION"
#define WRONG_TOKEN "the server refuses AWS_SESSION_TOKEN"

enum { LONGEST_REGION = 24 };

static const struct {
    const char *code, *cause;
} causes[] = {
    { "NoSuchBucket", "the bucket does not exist" },
    { "InvalidBucketName", "the server refuses the bucket's name" },
    { "AllAccessDisabled", "the bucket is disabled" },
    { "InvalidAccessKeyId", "the server does not know AWS_ACCESS_KEY_ID, or it needs AWS_SESSION_TOKEN" },
    { "SignatureDoesNotMatch", "AWS_SECRET_ACCESS_KEY does not fit AWS_ACCESS_KEY_ID" },
    { "InvalidToken", WRONG_TOKEN },
    { "InvalidTokenId", WRONG_TOKEN },
    { "ExpiredToken", "AWS_SESSION_TOKEN has expired" },
    { "RequestTimeTooSkewed", "this machine's clock differs too much from the server's" },
    { "AuthorizationHeaderMalformed", "the region is wrong, or else the key is malformed; set AWS_REGION" },
    { "IllegalLocationConstraintException", WRONG_REGION },
    { "InvalidRegion", WRONG_REGION },
    { "PermanentRedirect", WRONG_REGION },
    { "TemporaryRedirect", WRONG_REGION },
    { "SlowDown", "the server asks for fewer requests" },
};

/* The text that follows the tag; empty if there is none. */
static struct offcut_span element(const char *page, const char *tag)
{
    const char *found = strstr(page, tag), *text = found ? found + strlen(tag) : "";
    return (struct offcut_span){ text, strcspn(text, "<") };
}

static bool is_other_region(const struct offcut_s3 *s3, struct offcut_span text)
{
    return text.size && text.size <= LONGEST_REGION && !offcut_span_is(text, s3->region) &&
           !offcut_span_is(text, s3->key_id) &&
           strspn(text.data, "abcdefghijklmnopqrstuvwxyz0123456789-") == text.size;
}

bool offcut_s3_error_explain(const struct offcut_s3 *s3, const char *page, bool is_put, char *problem,
                             size_t size)
{
    struct offcut_span code = element(page, "<Code>"), region = element(page, "<Region>");
    const char *cause = NULL;
    if (is_put && offcut_span_is(code, "AccessDenied"))
        cause = *s3->key_id ? "this key may not write there" : "AWS_ACCESS_KEY_ID is not set";
    for (size_t i = 0; i < OFFCUT_COUNT(causes); i++)
        if (offcut_span_is(code, causes[i].code))
            cause = causes[i].cause;
    if (cause && strstr(cause, "AWS_REGION") && is_other_region(s3, region))
        (void)snprintf(problem, size, WRONG_REGION " to %.*s (%.*s)", (int)region.size, region.data,
                       (int)code.size, code.data);
    else if (cause)
        (void)snprintf(problem, size, "%s (%.*s)", cause, (int)code.size, code.data);
    return cause != NULL;
}
