/* An entry is a record of the facts, then the name that the scratch folder had, the output and the log, and
 * for each thing left in that folder its path there, whether it is a folder, and its contents. An entry that
 * ends after the facts says that observing is of no use while they hold. */
#include "cache/query/query.h"

#include "base/file.h"
#include "base/scratch.h"
#include "cache/query/observation.h"
#include "cache/query/programs.h"

#include <limits.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define SEEN_ONCE "seen" /* an entry without facts, which therefore never holds */

struct asking {
    const struct offcut_query *query;
    const struct offcut_command *command;
    const char *scratch_name; /* or NULL */
    size_t printed, logged;   /* before */
    struct offcut_digest key;
};

/* These differ from run to run of one build, and mean nothing to a compiler's plan. */
static bool is_ignored(const char *variable)
{
    static const char *const starts[] = { "OFFCUT_",    "MAKEFLAGS=",    "MFLAGS=",
                                          "MAKELEVEL=", "MAKE_TERMOUT=", "MAKE_TERMERR=",
                                          "_=",         "SHLVL=",        "OLDPWD=" };
    for (size_t i = 0; i < OFFCUT_COUNT(starts); i++)
        if (offcut_starts(variable, starts[i]))
            return true;
    return false;
}

static bool add_words(const struct asking *self, const char *label, const struct offcut_strv *words,
                      bool (*skips)(const char *word), struct offcut_hash *key)
{
    struct offcut_buf all = { .arena = self->query->arena };
    for (size_t i = 0; i < words->count; i++) {
        if (skips && skips(words->items[i]))
            continue;
        offcut_buf_add_replacing(&all, offcut_span_of(words->items[i]), self->scratch_name, "\1");
        offcut_buf_add_char(&all, '\0');
    }
    offcut_hash_field(key, label, offcut_buf_span(&all));
    return !words->failed && !all.failed && !offcut_text_asks_for_chance(offcut_buf_span(&all));
}

/* The boot stands for the processor, which -march=native and the dynamic loader examine unseen. */
static bool make_key(struct asking *self)
{
    struct offcut_strv env = { .arena = self->query->arena };
    struct offcut_buf boot = { .arena = self->query->arena };
    char folder[PATH_MAX];
    offcut_boot_id(&boot);
    if (!boot.size || !getcwd(folder, sizeof folder))
        return false;
    struct winsize window = { 0 };
    bool terminal = self->command->log_like_ours && isatty(STDERR_FILENO);
    if (terminal)
        (void)ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    const uint64_t numbers[] = { geteuid(),
                                 getegid(),
                                 terminal,
                                 window.ws_col,
                                 self->query->only_loads,
                                 self->command->out == self->command->log };
    struct offcut_hash key;
    offcut_hash_begin(&key, "query 1, offcut " OFFCUT_VERSION);
    offcut_hash_field(&key, "boot", offcut_buf_span(&boot));
    offcut_hash_text(&key, "folder", folder);
    offcut_hash_field(&key, "setting", (struct offcut_span){ (const char *)numbers, sizeof numbers });
    offcut_env_merge(self->command->env, &env);
    bool ok = add_words(self, "arguments", self->command->argv, NULL, &key) &&
              add_words(self, "variables", &env, is_ignored, &key);
    self->key = offcut_hash_end(&key);
    return ok;
}

static void drop_output(const struct asking *self)
{
    offcut_buf_resize(self->command->out, self->printed);
    offcut_buf_resize(self->command->log, self->logged);
}

static bool replay(const struct asking *self, struct offcut_record_reader *entry)
{
    const struct offcut_query *query = self->query;
    const char *name = offcut_record_bytes(entry).data, *old = query->scratch && *name ? name : NULL;
    struct offcut_span out = offcut_record_bytes(entry), log = offcut_record_bytes(entry);
    struct offcut_error ignored;
    while (old && entry->rest.size && !entry->failed) {
        const char *path =
            offcut_arena_printf(query->arena, "%s%s", query->scratch, offcut_record_bytes(entry).data);
        bool is_folder = offcut_record_number(entry);
        struct offcut_buf contents = { .arena = query->arena };
        offcut_buf_add_replacing(&contents, offcut_record_bytes(entry), old, self->scratch_name);
        if (entry->failed || !(is_folder ? offcut_dir_make(path, &ignored)
                                         : offcut_file_write(path, offcut_buf_span(&contents), &ignored)))
            return false;
    }
    if (entry->failed)
        return false;
    offcut_buf_add_replacing(self->command->out, out, old, self->scratch_name);
    offcut_buf_add_replacing(self->command->log, log, old, self->scratch_name);
    return true;
}

static struct offcut_span added_to(const struct offcut_buf *buf, size_t before)
{
    return (struct offcut_span){ offcut_buf_text(buf) + before, buf->size - before };
}

static bool write_answer(const struct asking *self, const struct offcut_strv *temporaries,
                         struct offcut_buf *entry)
{
    const struct offcut_command *command = self->command;
    offcut_record_add(entry, offcut_span_of(self->scratch_name ? self->scratch_name : ""));
    offcut_record_add(entry, added_to(command->out, self->printed));
    offcut_record_add(entry, command->log == command->out ? offcut_span_of("")
                                                          : added_to(command->log, self->logged));
    for (size_t i = 0; i < temporaries->count; i++) {
        const char *path = temporaries->items[i];
        struct offcut_buf contents = { .arena = entry->arena };
        struct offcut_error ignored;
        struct stat info;
        if (lstat(path, &info) != 0)
            continue;
        if (!S_ISDIR(info.st_mode) && !offcut_file_read(path, &contents, &ignored))
            return false;
        offcut_record_add(entry, offcut_span_of(path + strlen(self->query->scratch)));
        offcut_record_add_number(entry, S_ISDIR(info.st_mode));
        offcut_record_add(entry, offcut_buf_span(&contents));
    }
    return !command->out->failed && !command->log->failed;
}

static bool observe(const struct asking *self, struct offcut_exit *out)
{
    const struct offcut_query *query = self->query;
    struct offcut_observation seen = { self->command->argv, query->scratch, query->only_loads,
                                       offcut_facts_in(query->arena),
                                       .temporaries.list.arena = query->arena };
    struct offcut_observer observer = { offcut_observation_allows, .owner = &seen };
    struct offcut_command observed = *self->command;
    observed.observer = &observer;
    observed.input = "/dev/null";
    bool ran = query->run(query->owner, &observed, out);
    enum offcut_observed how = offcut_observer_stop(&observer);
    if (how == OFFCUT_OBSERVED_NOTHING)
        return ran;
    struct offcut_buf entry = { .arena = query->arena };
    bool useless = seen.refused || how == OFFCUT_OBSERVED_BADLY;
    if (how == OFFCUT_OBSERVED_ALL && (useless || (ran && out->status == 0)) &&
        offcut_facts_write(&seen.facts, &entry) &&
        (useless || write_answer(self, &seen.temporaries.list, &entry)) && !query->arena->failed)
        offcut_store_put(query->store, &self->key, offcut_buf_span(&entry));
    if (!useless)
        return ran;
    drop_output(self);
    return query->run(query->owner, self->command, out);
}

bool offcut_query_ask(const struct offcut_query *query, const struct offcut_command *command,
                      struct offcut_exit *out)
{
    struct asking self = { query, command, query->scratch ? offcut_path_name(query->scratch) : NULL,
                           command->out->size, .logged = command->log->size };
    struct offcut_buf entry = { .arena = query->arena };
    if (!query->store->dir || !make_key(&self))
        return query->run(query->owner, command, out);
    bool found = offcut_store_get(query->store, &self.key, &entry);
    /* Those who share a cache are mostly fresh machines, which never see a command again. */
    if (!found && query->store->remote) {
        offcut_store_put(query->store, &self.key, offcut_span_of(SEEN_ONCE));
        return query->run(query->owner, command, out);
    }
    struct offcut_record_reader in = { .rest = offcut_buf_span(&entry) };
    if (!found || !offcut_facts_hold(query->arena, &in))
        return observe(&self, out);
    *out = (struct offcut_exit){ 0 };
    return (in.rest.size && replay(&self, &in)) || query->run(query->owner, command, out);
}
