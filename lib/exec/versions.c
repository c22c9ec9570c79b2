/* The entry under the action's key is a list of versions, the latest first. Each is the key of another entry,
 * and a summary of that entry's manifest, so that only a version that is likely to hold is fetched. That
 * entry has the whole manifest and the outputs.
 *
 * Lists are read, changed and written with no lock. Of two commands that run at once with one key, one may
 * lose its version, which is only a miss.
 *
 * The preprocessor comes last, and only for a version whose tokens or roots have moved. What it shows to hold
 * is stored as a new version, so that it runs once. */
#include "exec/versions.h"

#include "base/file.h"
#include "cache/record.h"
#include "exec/miss.h"
#include "exec/outputs.h"

enum { MOST_VERSIONS = 32 };

struct version {
    struct offcut_digest key;
    struct offcut_span summary;
    bool is_shared, is_in_doubt;
};

struct search {
    struct offcut_action *action;
    struct version versions[2 * MOST_VERSIONS];
    size_t count;
    struct offcut_reach reach;
    struct offcut_manifest_check check;
    /* Why the latest version does not hold, if possible one that was built here, or that only the
     * preprocessor ruled out. Empty text if there is none.
     */
    struct offcut_error why;
    bool why_is_of_elsewhere;
};

static bool next_version(struct offcut_record_reader *list, struct version *out)
{
    if (!list->rest.size)
        return false;
    *out = (struct version){ .key = offcut_record_digest(list) };
    out->summary = offcut_record_bytes(list);
    return !list->failed;
}

static bool is_same_version(const struct version *a, const struct version *b)
{
    return memcmp(&a->key, &b->key, sizeof a->key) == 0;
}

static void write_version(const struct version *version, struct offcut_buf *list)
{
    offcut_record_add_digest(list, &version->key);
    offcut_record_add(list, version->summary);
}

static void put_first(struct offcut_action *action, const struct version *first, bool is_shared)
{
    struct offcut_store *store = &action->build->store;
    struct offcut_buf old = { .arena = &action->build->arena }, list = old;
    if (!is_shared && !offcut_store_get(store, &action->key, &old))
        offcut_buf_resize(&old, 0);
    struct offcut_record_reader in = { .rest = offcut_buf_span(is_shared ? &action->shared_versions : &old) };
    write_version(first, &list);
    struct version version;
    for (size_t count = 1; count < MOST_VERSIONS && next_version(&in, &version);) {
        if (!is_same_version(&version, first)) {
            write_version(&version, &list);
            count++;
        }
    }
    (is_shared ? offcut_store_share_index : offcut_store_put)(store, &action->key, offcut_buf_span(&list));
    offcut_buf_free(&old);
    offcut_buf_free(&list);
}

static void put_version(struct offcut_action *action, const struct offcut_digest *key,
                        struct offcut_span manifest, struct offcut_span outputs, bool is_shared)
{
    struct offcut_buf entry = { .arena = &action->build->arena }, summary = entry;
    offcut_record_add(&entry, manifest);
    offcut_buf_add_span(&entry, outputs);
    (is_shared ? offcut_store_share : offcut_store_put)(&action->build->store, key, offcut_buf_span(&entry));
    offcut_buf_free(&entry);
    offcut_manifest_summarise(manifest, &summary);
    put_first(action, &(struct version){ *key, offcut_buf_span(&summary), .is_shared = is_shared },
              is_shared);
}

static void add_version(struct offcut_action *action, struct offcut_span manifest, struct offcut_span outputs)
{
    struct offcut_buf for_others = { .arena = &action->build->arena };
    struct offcut_hash hash;
    offcut_manifest_for_others(manifest, &for_others);
    offcut_hash_begin(&hash, "version 1");
    offcut_hash_digest(&hash, "action", &action->key);
    offcut_hash_field(&hash, "manifest", offcut_buf_span(&for_others));
    struct offcut_digest key = offcut_hash_end(&hash);
    put_version(action, &key, manifest, outputs, false);
    if (offcut_build_shares(action->build))
        put_version(action, &key, offcut_buf_span(&for_others), outputs, true);
}

static void open_search(struct search *self, struct offcut_action *action)
{
    *self = (struct search){ action, .check = { &action->build->files, action->search, &action->portability,
                                                .reach = NULL } };
}

/* Warnings are off, for GCC has no other way to let these macros be defined anew. */
static bool run_preprocessor(struct search *self, const struct offcut_strv *words)
{
    struct offcut_action *action = self->action;
    struct offcut_build *build = action->build;
    struct offcut_strv argv = { .arena = &build->arena };
    struct offcut_buf log = { .arena = &build->arena }, text = log;
    const char *path = offcut_build_text(build, "%s.%p.ii", action->prefix, (void *)action);
    offcut_strv_extend(&argv, words);
    offcut_strv_add_each(&argv, "-w", "-U__LINE__", "-U__DATE__", "-U__TIME__", OFFCUT_LINE_DEFINITION,
                         OFFCUT_CLOCK_DEFINITIONS, "-o", path, NULL);
    struct offcut_command command = { .argv = &argv, .env = action->env, .out = &log, .log = &log };
    struct offcut_exit result;
    struct offcut_error ignored;
    bool ok = offcut_build_spawn(build, "preprocess", command, &result) && result.status == 0 &&
              offcut_file_read(path, &text, &ignored) && text.size;
    if (ok)
        offcut_reach_read(&self->reach, offcut_buf_span(&text));
    offcut_buf_free(&text);
    (void)offcut_dir_remove(path);
    return ok;
}

static void preprocess(struct search *self)
{
    const struct offcut_action *action = self->action;
    if (self->reach.roots)
        return;
    self->reach =
        (struct offcut_reach){ &action->portability.roots, action->portability.names_lambdas_by_position,
                               .is_unknown = action->preprocessors.size == 0,
                               .uses_clock = action->preprocessors.size == 0 };
    struct offcut_strv argv;
    for (size_t at = 0; at < action->preprocessors.size; at += sizeof argv) {
        memcpy(&argv, action->preprocessors.data + at, sizeof argv);
        if (!run_preprocessor(self, &argv))
            self->reach.is_unknown = self->reach.uses_clock = true;
    }
}

static enum offcut_manifest_verdict check(struct search *self, struct offcut_span manifest, bool uses_reach)
{
    self->check.reach = uses_reach ? &self->reach : NULL;
    enum offcut_manifest_verdict verdict = offcut_manifest_check(&self->check, manifest);
    bool is_elsewhere = self->check.is_for_elsewhere && !uses_reach;
    if (verdict == OFFCUT_MANIFEST_FAILS &&
        (!self->why.text[0] || uses_reach || (self->why_is_of_elsewhere && !is_elsewhere))) {
        self->why = self->check.why;
        self->why_is_of_elsewhere = is_elsewhere;
    }
    return verdict;
}

static bool restore(struct search *self, struct offcut_span outputs)
{
    if (offcut_outputs_restore(self->action, outputs))
        return true;
    return offcut_fail(&self->why, OFFCUT_EIO,
                       "the cached result cannot be given this unit's ID, or its sources' times");
}

/* Sets `is_in_doubt` rather than run the preprocessor, unless that is set already. */
static bool try_entry(struct search *self, struct version *version, struct offcut_span entry)
{
    struct offcut_record_reader in = { .rest = entry };
    struct offcut_span manifest = offcut_record_bytes(&in);
    enum offcut_manifest_verdict verdict = check(self, manifest, false);
    if (verdict == OFFCUT_MANIFEST_IN_DOUBT && !version->is_in_doubt) {
        version->is_in_doubt = true;
        return false;
    }
    if (verdict == OFFCUT_MANIFEST_IN_DOUBT) {
        preprocess(self);
        if (check(self, manifest, true) != OFFCUT_MANIFEST_HOLDS || !restore(self, in.rest))
            return false;
        add_version(self->action, offcut_buf_span(&self->check.renewed), in.rest);
        return true;
    }
    if (verdict == OFFCUT_MANIFEST_FAILS || !restore(self, in.rest))
        return false;
    if (version->is_shared || version > self->versions)
        put_first(self->action, version, false);
    return true;
}

static bool try_version(struct search *self, struct version *version)
{
    struct offcut_store *store = &self->action->build->store;
    struct offcut_buf entry = { .arena = &self->action->build->arena };
    bool found =
        offcut_store_get(store, &version->key, &entry) ||
        (store->remote &&
         offcut_store_collect(store, &version->key, offcut_remote_ask(store->remote, &version->key), &entry));
    bool hit = found && try_entry(self, version, offcut_buf_span(&entry));
    if (!found)
        offcut_error_set(&self->why, OFFCUT_EIO, "the result has left the cache");
    offcut_buf_free(&entry);
    return hit;
}

static bool is_listed(const struct search *self, const struct version *version)
{
    for (size_t i = 0; i < self->count; i++)
        if (is_same_version(&self->versions[i], version))
            return true;
    return false;
}

static bool try_list(struct search *self, const struct offcut_buf *list, bool is_shared)
{
    struct offcut_record_reader in = { .rest = offcut_buf_span(list) };
    struct version next;
    for (size_t read = 0; read < MOST_VERSIONS && next_version(&in, &next); read++) {
        if (is_listed(self, &next))
            continue;
        struct version *version = &self->versions[self->count++];
        enum offcut_manifest_verdict verdict = check(self, next.summary, false);
        *version = (struct version){ next.key, next.summary, is_shared, verdict == OFFCUT_MANIFEST_IN_DOUBT };
        if (verdict == OFFCUT_MANIFEST_HOLDS && try_version(self, version))
            return true;
    }
    return false;
}

/* Once the preprocessor has run, a summary can rule a version out before it is fetched. */
static bool try_doubtful(struct search *self)
{
    for (struct version *version = self->versions; version < self->versions + self->count; version++)
        if (version->is_in_doubt &&
            (!self->reach.roots || check(self, version->summary, true) == OFFCUT_MANIFEST_HOLDS) &&
            try_version(self, version))
            return true;
    return false;
}

void offcut_versions_look_up(struct offcut_action *action)
{
    struct offcut_store *store = &action->build->store;
    struct offcut_buf local = { .arena = &action->build->arena }, *shared = &action->shared_versions;
    struct search self;
    open_search(&self, action);
    bool hit = (offcut_store_get(store, &action->key, &local) && try_list(&self, &local, false)) ||
               (offcut_store_fetch_index(store, &action->key, shared) && try_list(&self, shared, true)) ||
               try_doubtful(&self);
    if (!hit && store->remote)
        offcut_remote_count_miss(store->remote);
    if (!hit && self.why.text[0])
        offcut_build_note_miss(action->build, self.why.text);
    else if (!hit)
        offcut_miss_explain(action);
    if (hit)
        offcut_miss_remember(action);
}

bool offcut_versions_use_clock(struct offcut_action *action)
{
    struct search self;
    open_search(&self, action);
    preprocess(&self);
    return self.reach.uses_clock;
}

/* A runner in another folder is to start no preprocessor, so what is shared has its doubts settled here. */
void offcut_versions_store(struct offcut_action *action, struct offcut_span outputs)
{
    struct offcut_buf messages = { .arena = &action->build->arena }, manifest = messages;
    struct search self;
    open_search(&self, action);
    offcut_buf_add_span(&messages, offcut_buf_span(&action->out));
    offcut_buf_add_span(&messages, offcut_buf_span(&action->log));
    offcut_buf_add_span(&manifest, offcut_buf_span(&action->ties));
    offcut_manifest_tighten(offcut_buf_span(&action->manifest), offcut_buf_span(&messages),
                            action->portability.records_positions, &manifest);
    if (offcut_build_shares(action->build) && offcut_manifest_has_doubts(offcut_buf_span(&manifest)) &&
        check(&self, offcut_buf_span(&manifest), false) == OFFCUT_MANIFEST_HOLDS) {
        preprocess(&self);
        if (check(&self, offcut_buf_span(&manifest), true) == OFFCUT_MANIFEST_HOLDS)
            manifest = self.check.renewed;
    }
    offcut_miss_remember(action);
    if (!manifest.failed)
        add_version(action, offcut_buf_span(&manifest), outputs);
}
