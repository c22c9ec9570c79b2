/* A bucket and a region become part of a host's name, so they may hold only what cannot end that name. */
#include "config/s3.h"

#include "config/config_file.h"

#include <stdlib.h>

#define LABEL_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-"
#define WORD_CHARACTERS LABEL_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define DEFAULT_REGION "us-east-1"

enum { LONGEST_LABEL = 63 };

struct offcut_s3 *offcut_s3_copy(const struct offcut_s3 *s3)
{
    struct offcut_s3 moved = *s3;
    const char **fields[] = { &moved.url,           &moved.region,  &moved.key_id,           &moved.secret,
                              &moved.session_token, &moved.problem, &moved.endpoint_variable };
    size_t size = sizeof moved;
    for (size_t i = 0; i < OFFCUT_COUNT(fields); i++)
        size += strlen(*fields[i]) + 1;
    struct offcut_s3 *copy = malloc(size);
    if (!copy)
        return NULL;
    char *next = copy->strings;
    for (size_t i = 0; i < OFFCUT_COUNT(fields); i++) {
        size = strlen(*fields[i]) + 1;
        *fields[i] = memcpy(next, *fields[i], size);
        next += size;
    }
    memcpy(copy, &moved, offsetof(struct offcut_s3, strings));
    return copy;
}

static const char *either(const char *name, const char *other)
{
    return offcut_config_variable(name) ? name : other;
}

/* Without white space around it; empty if it is unset. */
static const char *value_of(const char *name, struct offcut_arena *arena)
{
    const char *text = offcut_config_variable(name);
    struct offcut_buf value = { .arena = arena };
    offcut_buf_add_span(&value, offcut_config_trim(offcut_span_of(text ? text : "")));
    return offcut_buf_text(&value);
}

static bool is_label(struct offcut_span text, const char *characters)
{
    return text.size <= LONGEST_LABEL && strspn(text.data, characters) == text.size;
}

/* No value is quoted, for a secret may have been put in the wrong variable. */
static void find_problem(const struct offcut_s3 *s3, const char *endpoint, const char *region_variable,
                         struct offcut_buf *out)
{
    if (*endpoint && (!offcut_url_is_http(endpoint) || strchr(endpoint, '@')))
        offcut_buf_printf(out, "%s is not an http or https URL without a user or a query",
                          s3->endpoint_variable);
    else if (!is_label(offcut_span_of(s3->region), WORD_CHARACTERS))
        offcut_buf_printf(out, "%s is not the name of a region", region_variable);
    else if (*s3->key_id && !*s3->secret)
        offcut_buf_add_text(out, "AWS_ACCESS_KEY_ID is set, but AWS_SECRET_ACCESS_KEY is not");
    else if (!*s3->key_id && (*s3->secret || *s3->session_token))
        offcut_buf_printf(out, "%s is set, but AWS_ACCESS_KEY_ID is not",
                          *s3->secret ? "AWS_SECRET_ACCESS_KEY" : "AWS_SESSION_TOKEN");
    else if (!offcut_remote_is_token(s3->key_id) || !offcut_remote_is_token(s3->session_token))
        offcut_buf_printf(out, "%s is not one word",
                          offcut_remote_is_token(s3->key_id) ? "AWS_SESSION_TOKEN" : "AWS_ACCESS_KEY_ID");
}

/* Amazon wants the bucket in the host's name, where that and its certificate can hold it. */
static void add_url(const char *path, const char *endpoint, const char *region, struct offcut_buf *out)
{
    struct offcut_span bucket = { path, strcspn(path, "/") }, server = offcut_span_of(endpoint);
    const char *domain = offcut_starts(region, "cn-") ? "amazonaws.com.cn" : "amazonaws.com";
    while (server.size && server.data[server.size - 1] == '/')
        server.size--;
    if (server.size)
        offcut_buf_printf(out, "%.*s/%s", (int)server.size, server.data, path);
    else if (is_label(bucket, LABEL_CHARACTERS))
        offcut_buf_printf(out, "https://%.*s.s3.%s.%s%s", (int)bucket.size, path, region, domain,
                          path + bucket.size);
    else
        offcut_buf_printf(out, "https://s3.%s.%s/%s", region, domain, path);
}

struct offcut_s3 *offcut_s3_read(const char *path)
{
    struct offcut_arena arena;
    struct offcut_error ignored;
    offcut_arena_open(&arena);
    struct offcut_buf url = { .arena = &arena }, problem = url;
    const char *region_variable = either("AWS_REGION", "AWS_DEFAULT_REGION"),
               *endpoint_variable = either("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"),
               *region = value_of(region_variable, &arena), *endpoint = value_of(endpoint_variable, &arena);
    struct offcut_s3 s3 = { .region = *region ? region : DEFAULT_REGION,
                            .key_id = value_of("AWS_ACCESS_KEY_ID", &arena),
                            .secret = value_of("AWS_SECRET_ACCESS_KEY", &arena),
                            .session_token = value_of("AWS_SESSION_TOKEN", &arena),
                            .endpoint_variable = *endpoint ? endpoint_variable : "" };
    find_problem(&s3, endpoint, region_variable, &problem);
    if (!problem.size)
        add_url(path, endpoint, s3.region, &url);
    s3.url = offcut_buf_text(&url);
    s3.problem = offcut_buf_text(&problem);
    struct offcut_s3 *copy = offcut_arena_ok(&arena, &ignored) ? offcut_s3_copy(&s3) : NULL;
    offcut_arena_close(&arena);
    return copy;
}
