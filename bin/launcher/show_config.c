#include "show_config.h"

#include "common/cli.h"

#include "base/nearest.h"
#include "base/secrets.h"
#include "driver/outer_cache.h"

#include <stdio.h>
#include <unistd.h>

#define TOOL "offcut"
#define PREFIX "OFFCUT_"

enum { MAX_TYPOS = 2 };

void print_warnings(const struct offcut_strv *warnings)
{
    for (size_t i = 0; i < warnings->count; i++)
        (void)dprintf(offcut_outer_cache_message_fd(), TOOL ": warning: %s\n", warnings->items[i]);
}

int read_config(struct offcut_settings *out)
{
    struct offcut_error err;
    if (!offcut_settings_read(out, &err))
        return cli_error(TOOL, &err, CLI_BAD_CALL);
    if (out->remote.s3)
        offcut_secrets_unset_aws();
    print_warnings(&out->warnings);
    return CLI_OK;
}

/* Other programs have OFFCUT_ variables too, so an unknown one is no error, and only a near miss is named. */
static void warn_of_typo(const char *entry)
{
    const char *name = entry + strlen(PREFIX);
    struct offcut_nearest nearest = { .typed = { name, strcspn(name, "=") } };
    struct offcut_setting_view view, meant = { 0 };
    for (size_t i = 0; offcut_settings_view(NULL, i, &view); i++) {
        offcut_nearest_offer(&nearest, view.key);
        if (nearest.word == view.key)
            meant = view;
    }
    struct offcut_span variable = { entry, strcspn(entry, "=") };
    if (nearest.distance <= MAX_TYPOS && !offcut_span_is(variable, meant.variable))
        (void)fprintf(stderr, TOOL ": warning: %.*s is not a setting; the nearest is %s\n",
                      (int)variable.size, entry, meant.variable);
}

static json_t *describe_s3(const struct offcut_s3 *s3)
{
    if (!s3)
        return json_null();
    if (*s3->problem)
        return json_pack("{s:n, s:n, s:b, s:s}", "url", "region", "signed", false, "problem", s3->problem);
    return json_pack("{s:o, s:s, s:b, s:n}", "url", offcut_json_text(s3->url), "region", s3->region, "signed",
                     *s3->key_id != '\0', "problem");
}

static json_t *describe(const struct offcut_settings *settings)
{
    json_t *files = json_object(), *values = json_object();
    for (enum offcut_origin origin = OFFCUT_FROM_SYSTEM; origin <= OFFCUT_FROM_PROJECT; origin++) {
        const struct offcut_config_file *file = &settings->files[origin];
        (void)json_object_set_new(files, offcut_origin_name(origin),
                                  json_pack("{s:o, s:s?}", "path",
                                            offcut_json_text(file->path.size ? file->path.data : NULL),
                                            "unread", file->unread));
    }
    struct offcut_setting_view view;
    for (size_t i = 0; offcut_settings_view(settings, i, &view); i++)
        (void)json_object_set_new(values, view.key,
                                  json_pack("{s:o, s:s, s:s, s:o, s:o}", "value",
                                            offcut_json_text(view.value), "source",
                                            offcut_origin_name(view.origin), "variable", view.variable,
                                            "path", offcut_json_text(view.path), "line",
                                            view.path ? json_integer(view.line) : json_null()));
    return json_pack("{s:o, s:o, s:o}", "files", files, "settings", values, "s3",
                     describe_s3(settings->remote.s3));
}

static void print_value(const struct offcut_setting_view *view)
{
    int width = printf("%s = %s", view->key, view->value ? view->value : "");
    printf("%*s # %s", width < 40 ? 40 - width : 0, "", offcut_origin_name(view->origin));
    if (view->path)
        printf(": %s:%u", view->path, view->line);
    if (view->origin == OFFCUT_FROM_ENVIRONMENT)
        printf(": %s", view->variable);
    putchar('\n');
}

int show_config(const struct offcut_settings *settings, bool as_json)
{
    for (char **entry = environ; *entry; entry++) {
        if (offcut_starts(*entry, PREFIX))
            warn_of_typo(*entry);
    }
    if (as_json)
        return cli_print_json(TOOL, describe(settings));
    for (enum offcut_origin origin = OFFCUT_FROM_SYSTEM; origin <= OFFCUT_FROM_PROJECT; origin++) {
        const struct offcut_config_file *file = &settings->files[origin];
        printf("# %s file: %s", offcut_origin_name(origin), file->path.size ? file->path.data : "none");
        if (file->unread)
            printf(" (%s)", file->unread);
        putchar('\n');
    }
    struct offcut_setting_view view;
    for (size_t i = 0; offcut_settings_view(settings, i, &view); i++)
        print_value(&view);
    const struct offcut_s3 *s3 = settings->remote.s3;
    if (s3 && *s3->problem)
        printf("# S3 is not used: %s\n", s3->problem);
    else if (s3)
        printf("# S3: %s, region %s, %s\n", s3->url, s3->region, *s3->key_id ? "signed" : "anonymous");
    return CLI_OK;
}
