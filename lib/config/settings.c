/* Each origin in turn, from the defaults to the environment, replaces the text of the settings that it names.
 * A text is checked as it arrives, so a mistake shows even where it is overridden; the last one is then
 * parsed into its field.
 *
 * A project's file comes with a checkout, whose author the user may not know. Unless the user trusts it, it
 * can set only the rows marked ANY_PROJECT: none that runs a program, writes a file of its choosing, or says
 * where code or a secret comes from or goes. */
#include "config/settings.h"

#include "base/args.h"
#include "base/nearest.h"
#include "config/lookalikes.h"
#include "config/s3.h"
#include "split/split.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define PREFIX "OFFCUT_"
#define FIELD(name) .field = offsetof(struct offcut_settings, name)

enum { MAX_JOBS = 4096, MAX_LEVEL = 22, MAX_TYPOS = 4, MAX_TIMEOUT = 600000 };
enum { ANY_PROJECT = 1, NO_PROJECT = 2, SECRET = 4 };

struct setting_row;

struct setting_kind {
    bool (*parse)(const char *text, const struct setting_row *row, struct offcut_settings *out);
    const char *expected; /* with the row's `most`, if it has one, after it */
    const char *const *words;
};

struct setting_row {
    const char *key;
    const struct setting_kind *kind;
    size_t field;
    const char *preset; /* Without a preset, the field stays zero. */
    unsigned flags;
    uint32_t most;
};

struct offcut_setting_value {
    struct offcut_buf text, shown;
    enum offcut_origin origin;
    unsigned line;
};

static void *field_of(const struct setting_row *row, struct offcut_settings *settings)
{
    return (char *)settings + row->field;
}

/* That of the NULL at their end, if it is none of them. */
static size_t place_among(const char *const *words, const char *text)
{
    size_t i = 0;
    while (words[i] && !offcut_config_is_word(text, words[i]))
        i++;
    return i;
}

static const char *const switch_words[] = { "off", "on", "no", "yes", "false", "true", "0", "1", NULL };

static bool parse_switch(const char *text, const struct setting_row *row, struct offcut_settings *out)
{
    size_t i = place_among(switch_words, text);
    *(bool *)field_of(row, out) = i % 2;
    return switch_words[i];
}

static bool parse_count(const char *text, const struct setting_row *row, struct offcut_settings *out)
{
    uint64_t count = 0;
    bool ok = offcut_config_is_word(text, "auto") || offcut_args_number(text, 1, row->most, &count);
    *(uint32_t *)field_of(row, out) = (uint32_t)count;
    return ok;
}

static bool parse_size(const char *text, const struct setting_row *row, struct offcut_settings *out)
{
    return offcut_args_size(text, field_of(row, out));
}

static bool parse_memory(const char *text, const struct setting_row *row, struct offcut_settings *out)
{
    bool off = offcut_config_is_word(text, "off") || offcut_config_is_word(text, "0");
    *(uint64_t *)field_of(row, out) = off ? OFFCUT_MEMORY_UNCHECKED : 0;
    return off || offcut_config_is_word(text, "auto") || parse_size(text, row, out);
}

static bool parse_release(const char *text, const struct setting_row *row, struct offcut_settings *out)
{
    return offcut_config_is_word(text, "auto") || offcut_rocm_parse(text, field_of(row, out));
}

static bool parse_compression(const char *text, const struct setting_row *row, struct offcut_settings *out)
{
    struct offcut_error ignored;
    out->compress_auto = offcut_config_is_word(text, "auto");
    return out->compress_auto || offcut_compression_parse(text, field_of(row, out), &ignored);
}

static bool parse_path(const char *text, const struct setting_row *row, struct offcut_settings *out)
{
    *(const char **)field_of(row, out) = text;
    return true;
}

/* `off` lets a variable undo what a file sets. */
static bool parse_text(const char *text, const struct setting_row *row, struct offcut_settings *out)
{
    return parse_path(offcut_config_is_word(text, "off") ? NULL : text, row, out);
}

static const char *const layouts[] = {
    [OFFCUT_LAYOUT_SUBDIRS] = "subdirs", [OFFCUT_LAYOUT_FLAT] = "flat", [OFFCUT_LAYOUT_BAZEL] = "bazel", NULL
};

static bool parse_layout(const char *text, const struct setting_row *row, struct offcut_settings *out)
{
    size_t i = place_among(layouts, text);
    *(enum offcut_remote_layout *)field_of(row, out) = (enum offcut_remote_layout)i;
    return layouts[i];
}

static const char *const preamble_words[] = { [OFFCUT_PREAMBLES_AUTO] = "auto",
                                              [OFFCUT_PREAMBLES_ALWAYS] = "always",
                                              [OFFCUT_PREAMBLES_NEVER] = "never",
                                              NULL };

static bool parse_preambles(const char *text, const struct setting_row *row, struct offcut_settings *out)
{
    size_t i = place_among(preamble_words, text);
    *(enum offcut_preambles *)field_of(row, out) = (enum offcut_preambles)i;
    return preamble_words[i];
}

static bool parse_location(const char *text, const struct setting_row *row, struct offcut_settings *out)
{
    return parse_text(text, row, out) && (!out->remote.location || offcut_remote_is_location(text));
}

static bool parse_token(const char *text, const struct setting_row *row, struct offcut_settings *out)
{
    return parse_text(text, row, out) && offcut_remote_is_token(text);
}

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* The comments give the type of the field. */
static const struct setting_kind a_switch = { parse_switch, "on or off (or 1 or 0)",
                                              switch_words },                               /* bool */
    a_count = { parse_count, "auto or a number from 1 to", WORDS("auto") },                 /* uint32_t */
    a_size = { parse_size, "a size such as 500M or 20G", NULL },                            /* uint64_t */
    a_memory = { parse_memory, "a size such as 800M or 4G, or off", WORDS("auto", "off") }, /* uint64_t */
    a_release = { parse_release, "a ROCm release such as 6.1", WORDS("auto") },             /* unsigned */
    a_path = { parse_path, NULL, NULL },                                                    /* const char * */
    a_text = { parse_text, NULL, NULL };                                                    /* const char * */
static const struct setting_kind a_compression = { parse_compression,
                                                   "auto, off, fast, max or a zstd level from 1 to",
                                                   WORDS("auto", "off", "fast", "max") };
static const struct setting_kind
    a_layout = { parse_layout, "subdirs, flat or bazel", layouts },
    a_preambles = { parse_preambles, "auto, always or never", preamble_words },
    a_location = { parse_location,
                   "an absolute path, one http, https or file URL without a query or |attributes, or "
                   "s3://BUCKET/PREFIX with only letters, digits and -._ between its slashes",
                   NULL },
    a_token = { parse_token, "one word", NULL };

/* share/doc/settings.md describes them, for --help too. */
static const struct setting_row rows[] = {
    { "jobs", &a_count, FIELD(jobs), .preset = "auto", .flags = ANY_PROJECT, .most = MAX_JOBS },
    { "job_memory", &a_memory, FIELD(job_memory), .preset = "auto", .flags = ANY_PROJECT },
    { "parts", &a_count, FIELD(parts), .preset = "auto", .flags = ANY_PROJECT, .most = OFFCUT_MAX_PARTS },
    { "cache", &a_switch, FIELD(cache_on), .preset = "on", .flags = ANY_PROJECT },
    { "cache_dir", &a_path, FIELD(cache_dir) },
    { "cache_size", &a_size, FIELD(cache_size), .preset = "5G" },
    { "preambles", &a_preambles, FIELD(preambles), .preset = "auto", .flags = ANY_PROJECT },
    { "compress", &a_compression, FIELD(compression), .preset = "auto", .flags = ANY_PROJECT,
      .most = MAX_LEVEL },
    { "min_rocm", &a_release, FIELD(min_rocm), .preset = "auto", .flags = ANY_PROJECT },
    { "strict", &a_switch, FIELD(strict), .preset = "off", .flags = ANY_PROJECT },
    { "verify", &a_switch, FIELD(verify), .preset = "off", .flags = ANY_PROJECT },
    { "report", &a_path, FIELD(report) },
    { "trace", &a_path, FIELD(trace) },
    { "remote_cache", &a_location, FIELD(remote.location) },
    { "remote_layout", &a_layout, FIELD(remote.layout), .preset = "subdirs" },
    { "remote_token", &a_token, FIELD(remote.token), .flags = SECRET },
    { "remote_insecure_hosts", &a_text, FIELD(remote.insecure_hosts) },
    { "remote_read_only", &a_switch, FIELD(remote.read_only), .preset = "off" },
    { "remote_timeout", &a_count, FIELD(remote.timeout_ms), .preset = "auto", .most = MAX_TIMEOUT },
    { "runner", &a_text, FIELD(runner) },
    { "runner_jobs", &a_count, FIELD(runner_jobs), .preset = "auto", .most = MAX_JOBS },
    { "runner_timeout", &a_count, FIELD(runner_timeout), .preset = "auto", .most = MAX_TIMEOUT },
    { "trusted_projects", &a_text, FIELD(trusted_projects), .flags = NO_PROJECT },
};

static void name_variable(const struct setting_row *row, char *out, size_t size)
{
    (void)snprintf(out, size, PREFIX "%s", row->key);
    for (; *out; out++)
        *out = (char)toupper((unsigned char)*out);
}

/* Sets *nearest to the valid key that is most like `key`, and returns its row if it is the same. */
static const struct setting_row *find_row(struct offcut_span key, struct offcut_nearest *nearest)
{
    if (key.size > strlen(PREFIX) && strncasecmp(key.data, PREFIX, strlen(PREFIX)) == 0)
        key = offcut_span_between(key.data + strlen(PREFIX), key.data + key.size);
    *nearest = (struct offcut_nearest){ .typed = key };
    for (size_t i = 0; i < OFFCUT_COUNT(rows); i++) {
        offcut_nearest_offer(nearest, rows[i].key);
        if (nearest->distance == 0)
            return &rows[i];
    }
    return NULL;
}

static struct offcut_setting_value *value_named(struct offcut_settings *settings, const char *key)
{
    size_t i = 0;
    while (strcmp(rows[i].key, key) != 0)
        i++;
    return &settings->values[i];
}

/* Leaves out a secret, the user and password of a URL, and control characters. */
static void show(const struct setting_row *row, struct offcut_setting_value *value)
{
    const char *text = offcut_buf_text(&value->text), *host = strstr(text, "://");
    const char *user = host ? host + strlen("://") : text;
    const char *at = host || (row->kind == &a_location && *text != '/') ? strrchr(user, '@') : NULL;
    offcut_buf_resize(&value->shown, 0);
    if (row->flags & SECRET)
        offcut_buf_add_text(&value->shown, "(hidden)");
    else if (strchr(text, '|') && row->kind == &a_location)
        offcut_buf_add_text(&value->shown, "(hidden)|..."); /* ccache's attributes may hold a token. */
    else if (at)
        offcut_buf_printf(&value->shown, "%.*s(hidden)%s", (int)(user - text), text, at);
    else
        offcut_buf_add_text(&value->shown, text);
    for (size_t i = 0; i < value->shown.size; i++)
        value->shown.data[i] =
            (char)(iscntrl((unsigned char)value->shown.data[i]) ? '?' : value->shown.data[i]);
}

static void add_suggestion(const struct setting_row *row, const char *text, struct offcut_buf *out)
{
    char *end;
    long long number = strtoll(text, &end, 10);
    struct offcut_nearest nearest = { .typed = offcut_span_of(text) };
    for (const char *const *word = row->kind->words; word && *word; word++)
        offcut_nearest_offer(&nearest, *word);
    if (row->most && end > text)
        offcut_buf_printf(out, "; the nearest is %lld",
                          number < 1           ? 1
                          : number > row->most ? row->most
                                               : number);
    else if (nearest.word && end == text && nearest.distance <= MAX_TYPOS)
        offcut_buf_printf(out, "; the nearest is '%s'", nearest.word);
}

/* `name` says where the value stands, and what it is called there. */
static bool check(const struct setting_row *row, struct offcut_setting_value *value, const char *name,
                  struct offcut_error *err)
{
    struct offcut_settings scratch = { 0 };
    show(row, value);
    if (!offcut_buf_ok(&value->text, err) || !offcut_buf_ok(&value->shown, err))
        return false;
    if (!value->text.size || row->kind->parse(value->text.data, row, &scratch))
        return true;
    struct offcut_buf more = { 0 };
    if (row->most)
        offcut_buf_printf(&more, " %u", row->most);
    add_suggestion(row, value->text.data, &more);
    offcut_error_set(err, OFFCUT_EUSAGE, "%s is '%.200s'; expected %s%s", name, value->shown.data,
                     row->kind->expected, offcut_buf_text(&more));
    offcut_buf_free(&more);
    return false;
}

/* The value is not quoted, for it may be a secret, and would look right anyway. */
static bool check_characters(const struct setting_row *row, struct offcut_span text, const char *name,
                             struct offcut_error *err)
{
    bool has_paths =
        row->kind == &a_path || row->kind == &a_text ||
        (row->kind == &a_location && (offcut_span_starts(text, "/") || offcut_span_starts(text, "file:")));
    const char *found = has_paths ? offcut_lookalike_around_words(text) : offcut_lookalike_in(text);
    return !found || offcut_fail(err, OFFCUT_EUSAGE, "%s has %s; " OFFCUT_LOOKALIKE_ADVICE, name, found);
}

/* Empties the row's value, for a new text. */
static struct offcut_setting_value *replace(struct offcut_settings *settings, const struct setting_row *row,
                                            enum offcut_origin origin, unsigned line)
{
    struct offcut_setting_value *value = &settings->values[row - rows];
    offcut_buf_resize(&value->text, 0);
    value->origin = origin;
    value->line = line;
    return value;
}

static bool project_may_set(struct offcut_settings *settings, const struct setting_row *row)
{
    const struct offcut_config_file *file = &settings->files[OFFCUT_FROM_PROJECT];
    if (row->flags & (ANY_PROJECT | NO_PROJECT))
        return row->flags & ANY_PROJECT;
    const char *trusted = offcut_config_variable(PREFIX "TRUSTED_PROJECTS");
    return file->named || offcut_config_is_under(
                              file, trusted ? trusted : value_named(settings, "trusted_projects")->text.data);
}

static bool take_line(struct offcut_settings *settings, enum offcut_origin origin,
                      const struct offcut_config_line *line, struct offcut_error *err)
{
    const struct offcut_config_file *file = &settings->files[origin];
    struct offcut_nearest nearest;
    const struct setting_row *row = find_row(line->key, &nearest);
    /* A token in base 64, pasted by itself, reads as a key without a value. */
    if (!row && nearest.distance > MAX_TYPOS && (!line->value.size || offcut_span_is(line->value, "=")))
        return offcut_fail(err, OFFCUT_EUSAGE, "%s:%u: this is not a setting", file->path.data, line->number);
    if (!row)
        return offcut_fail(err, OFFCUT_EUSAGE, "%s:%u: '%.*s' is not a setting; the nearest is '%s'",
                           file->path.data, line->number, (int)line->key.size, line->key.data, nearest.word);
    char name[sizeof err->text];
    (void)snprintf(name, sizeof name, "%s:%u: %s", file->path.data, line->number, row->key);
    if (origin == OFFCUT_FROM_PROJECT && !project_may_set(settings, row)) {
        offcut_strv_printf(&settings->warnings, "%s is ignored: %s", name,
                           row->flags & NO_PROJECT
                               ? "a project cannot set it"
                               : "to allow it, add that folder to trusted_projects in your own offcut.conf");
        return true;
    }
    struct offcut_setting_value *value = replace(settings, row, origin, line->number);
    if (row->kind == &a_path && line->value.size)
        offcut_config_add_path(file, line->value, &value->text);
    else
        offcut_buf_add_span(&value->text, line->value);
    return check_characters(row, line->value, name, err) && check(row, value, name, err);
}

static bool take_file(struct offcut_settings *settings, enum offcut_origin origin, struct offcut_error *err)
{
    struct offcut_buf text = { 0 };
    struct offcut_config_line line = { 0 };
    bool ok = offcut_config_load(origin, &settings->files[origin], &text, err);
    for (struct offcut_span rest = offcut_buf_span(&text); ok && rest.size;)
        ok = offcut_config_next(&settings->files[origin], &rest, &line, err) &&
             (!line.key.size || take_line(settings, origin, &line, err));
    offcut_buf_free(&text);
    return ok;
}

static bool take_variable(struct offcut_settings *settings, const struct setting_row *row,
                          struct offcut_error *err)
{
    char name[64];
    name_variable(row, name, sizeof name);
    const char *text = offcut_config_variable(name);
    if (!text)
        return true;
    struct offcut_setting_value *value = replace(settings, row, OFFCUT_FROM_ENVIRONMENT, 0);
    struct offcut_span span = offcut_span_of(text);
    offcut_buf_add_span(&value->text, row->kind == &a_path ? span : offcut_config_trim(span));
    return check_characters(row, offcut_buf_span(&value->text), name, err) && check(row, value, name, err);
}

static void preset_cache_dir(struct offcut_buf *dir)
{
    const char *xdg = offcut_config_variable("XDG_CACHE_HOME"), *home = offcut_config_variable("HOME");
    if (xdg && *xdg == '/')
        offcut_buf_printf(dir, "%s/offcut", xdg);
    else if (home)
        offcut_buf_printf(dir, "%s/.cache/offcut", home);
}

static bool settle(struct offcut_settings *settings, const struct setting_row *row, struct offcut_error *err)
{
    struct offcut_setting_value *value = &settings->values[row - rows];
    if (!value->text.size && row->preset)
        offcut_buf_add_text(&value->text, row->preset);
    if (!value->text.size && row->field == offsetof(struct offcut_settings, cache_dir))
        preset_cache_dir(&value->text);
    return check(row, value, row->key, err) &&
           (!value->text.size || row->kind->parse(value->text.data, row, settings));
}

static bool read_s3(struct offcut_remote_options *remote, struct offcut_error *err)
{
    const char *path = remote->location ? offcut_remote_s3_path(remote->location) : NULL;
    return !path || (remote->s3 = offcut_s3_read(path)) || offcut_fail_memory(err);
}

static bool check_exposure(const struct offcut_settings *settings, struct offcut_error *err)
{
    if (!settings->cache_on || offcut_url_exposure(&settings->remote) != OFFCUT_EXPOSURE_NETWORK)
        return true;
    const struct offcut_remote_options *remote = &settings->remote;
    struct offcut_span host = offcut_url_host(offcut_remote_address(remote));
    if (!host.size)
        host = offcut_span_of("its host");
    return offcut_fail(err, OFFCUT_EUSAGE,
                       "%s would cross the network in the clear, since %s starts with http://; "
                       "use https://, or add %.*s to OFFCUT_REMOTE_INSECURE_HOSTS",
                       remote->s3      ? "the AWS credentials"
                       : remote->token ? "OFFCUT_REMOTE_TOKEN"
                                       : "the URL's user and password",
                       remote->s3 ? remote->s3->endpoint_variable : PREFIX "REMOTE_CACHE", (int)host.size,
                       host.data);
}

bool offcut_settings_read(struct offcut_settings *out, struct offcut_error *err)
{
    *out = (struct offcut_settings){ .values = calloc(OFFCUT_COUNT(rows), sizeof *out->values) };
    if (!out->values)
        return offcut_fail_memory(err);
    bool ok = offcut_config_check_variables(err) && take_file(out, OFFCUT_FROM_SYSTEM, err) &&
              take_file(out, OFFCUT_FROM_USER, err) && take_file(out, OFFCUT_FROM_PROJECT, err);
    for (size_t i = 0; ok && i < OFFCUT_COUNT(rows); i++)
        ok = take_variable(out, &rows[i], err) && settle(out, &rows[i], err);
    return ok && read_s3(&out->remote, err) && check_exposure(out, err) &&
           offcut_strv_ok(&out->warnings, err);
}

void offcut_settings_free(struct offcut_settings *settings)
{
    for (size_t i = 0; settings->values && i < OFFCUT_COUNT(rows); i++) {
        offcut_buf_free(&settings->values[i].text);
        offcut_buf_free(&settings->values[i].shown);
    }
    for (size_t i = 0; i < OFFCUT_COUNT(settings->files); i++)
        offcut_buf_free(&settings->files[i].path);
    free(settings->values);
    free(settings->remote.s3);
    offcut_strv_free(&settings->warnings);
    *settings = (struct offcut_settings){ 0 };
}

bool offcut_settings_view(const struct offcut_settings *settings, size_t index,
                          struct offcut_setting_view *out)
{
    if (index >= OFFCUT_COUNT(rows))
        return false;
    const struct setting_row *row = &rows[index];
    *out = (struct offcut_setting_view){ .key = row->key, .value = row->preset };
    name_variable(row, out->variable, sizeof out->variable);
    if (!settings)
        return true;
    const struct offcut_setting_value *value = &settings->values[index];
    out->value = value->text.size ? value->shown.data : NULL;
    out->origin = value->origin;
    out->line = value->line;
    out->path = value->line ? settings->files[value->origin].path.data : NULL;
    return true;
}
