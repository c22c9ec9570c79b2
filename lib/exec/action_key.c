/* Describing an action, which makes its key. See action.h. */
#include "exec/action.h"

#include <stdlib.h>
#include <unistd.h>

void offcut_action_open(struct offcut_action *self, struct offcut_build *build, const char *label,
                        const char *prefix, unsigned flags)
{
    struct offcut_arena *arena = &build->arena;
    *self = (struct offcut_action){ .build = build, .label = label, .prefix = prefix, .flags = flags };
    self->cacheable = build->store.dir && !(flags & OFFCUT_ACTION_UNCACHED);
    self->priority = offcut_job_priority(&build->graph);
    self->out.arena = self->log.arena = self->manifest.arena = self->doubtful.arena = arena;
    self->temporaries.arena = self->dependencies.list.arena = self->reads.arena = self->side_files.arena =
        arena;
    for (size_t i = 0; i < OFFCUT_ACTION_OUTPUTS; i++)
        self->files[i].arena = arena;
    offcut_hash_begin(&self->hash, "action 1");
}

void offcut_action_forgo_cache(struct offcut_action *self, const char *why)
{
    if (self->cacheable)
        offcut_build_note_uncacheable(self->build, why);
    self->cacheable = false;
}

/* Without the memory to take the folders out they stay in, which is only a miss. */
static void hash_argument(const struct offcut_build *build, const char *argument, const char *prefix,
                          struct offcut_hash *hash)
{
    struct offcut_buf own = { 0 }, word = { 0 };
    if (strstr(argument, build->scratch)) {
        offcut_buf_add_replacing(&own, offcut_span_of(argument), prefix, "<scratch>/");
        offcut_buf_add_replacing(&word, offcut_buf_span(&own), build->scratch, "<scratch>");
    }
    offcut_hash_text(hash, "argument", word.size && !own.failed && !word.failed ? word.data : argument);
    offcut_buf_free(&own);
    offcut_buf_free(&word);
}

void offcut_action_hash_arguments(const struct offcut_build *build, const struct offcut_strv *argv,
                                  const char *prefix, struct offcut_hash *hash)
{
    for (size_t i = 1; i < argv->count; i++)
        hash_argument(build, argv->items[i], prefix, hash);
}

static void hash_word(struct offcut_action *self, const char *word)
{
    bool hidden = self->flags & OFFCUT_ACTION_NAMELESS && offcut_starts(word, self->prefix);
    hash_argument(self->build, hidden ? self->prefix : word, self->prefix, &self->hash);
}

static void hash_file(struct offcut_action *self, const char *path, bool scanned)
{
    const struct offcut_known_file *file = offcut_files_get(&self->build->files, path, scanned);
    if (file)
        offcut_hash_digest(&self->hash, "contents", &file->digest);
    else
        offcut_action_forgo_cache(self,
                                  offcut_build_text(self->build, "%s is not a regular file at rest", path));
}

/* Nothing is stored once a pinned file has changed. Those in the scratch folder are ours to remove. */
static void hash_named_file(struct offcut_action *self, const char *path)
{
    if (!offcut_starts(path, self->build->scratch))
        offcut_files_pin(&self->build->files, path);
    hash_file(self, path, false);
}

void offcut_action_command(struct offcut_action *self, const struct offcut_strv *argv, unsigned flags)
{
    struct offcut_build *build = self->build;
    if (!(flags & OFFCUT_COMMAND_IMPLIED)) {
        struct offcut_strv *copy = &self->commands[self->command_count++];
        copy->arena = &build->arena;
        offcut_strv_extend(copy, argv);
        self->names_files |= !(flags & OFFCUT_COMMAND_LITERAL);
    }
    if (!self->cacheable || argv->failed)
        return;
    struct offcut_strv env = offcut_build_env(build, self->env);
    struct offcut_digest program = { 0 };
    struct offcut_error err;
    if (!offcut_identity_of(&build->identities, argv->items[0], &env, &program, &err))
        offcut_action_forgo_cache(self, err.text);
    offcut_hash_digest(&self->hash, "program", &program);
    for (size_t i = 1; i < argv->count; i++) {
        const char *argument = argv->items[i];
        bool is_text = flags & OFFCUT_COMMAND_LITERAL || strstr(argument, self->prefix) ||
                       strcmp(argv->items[i - 1], "-x") == 0; /* a language, such as "hip" */
        const char *file = is_text ? NULL : offcut_named_file(argument);
        /* Another job's file in the scratch folder has a random name. */
        if (!file || !offcut_starts(argument, build->scratch))
            hash_word(self, argument);
        if (file)
            hash_named_file(self, file);
    }
}

void offcut_action_input(struct offcut_action *self, const char *path, struct offcut_span bytes)
{
    if (path) {
        self->inputs[self->input_count].path = path;
        self->inputs[self->input_count++].bytes = bytes;
        offcut_strv_add(&self->reads, path);
        offcut_strv_add(&self->temporaries, path);
    }
    if (self->cacheable) {
        hash_word(self, path ? path : "");
        offcut_hash_field(&self->hash, "input", bytes);
    }
}

void offcut_action_reads(struct offcut_action *self, const char *path)
{
    offcut_strv_add(&self->reads, path);
    if (self->cacheable)
        hash_named_file(self, path);
}

void offcut_action_writes(struct offcut_action *self, const char *path)
{
    offcut_strv_add(&self->side_files, path);
    offcut_hash_text(&self->hash, "side file", path);
}

void offcut_action_setting(struct offcut_action *self, const char *name, uint64_t value)
{
    offcut_hash_number(&self->hash, name, value);
}

/* The compilers call it by $PWD, if that leads to it. */
void offcut_action_hash_folder(struct offcut_hash *hash)
{
    char *real = getcwd(NULL, 0), *called = get_current_dir_name();
    offcut_hash_text(hash, "folder", real ? real : "");
    offcut_hash_text(hash, "folder's name", called ? called : "");
    free(real);
    free(called);
}

void offcut_action_names_folder(struct offcut_action *self)
{
    char *real = getcwd(NULL, 0);
    if (!real)
        offcut_action_forgo_cache(self, "the working folder has no name");
    free(real);
    offcut_action_hash_folder(&self->hash);
}

void offcut_action_may_depend(struct offcut_action *self, const char *text)
{
    offcut_buf_add(&self->doubtful, text, strlen(text) + 1);
}

/* The source is in the manifest too; having it in the key makes undoing an edit a hit. */
void offcut_action_discovers(struct offcut_action *self, const struct offcut_inputs *search,
                             const char *source)
{
    self->search = search;
    self->source = source;
    offcut_action_names_folder(self);
    if (self->cacheable)
        hash_file(self, source, true);
}

void offcut_action_end_key(struct offcut_action *self)
{
    struct offcut_digest offcut = { 0 };
    struct offcut_error err;
    if ((self->make || self->revise) && !offcut_identity_of_self(&self->build->identities, &offcut, &err))
        offcut_action_forgo_cache(self, err.text);
    offcut_hash_digest(&self->hash, "offcut", &offcut);
    offcut_hash_number(&self->hash, "discovers", self->search != NULL);
    for (size_t i = 0; i < OFFCUT_ACTION_OUTPUTS; i++)
        hash_word(self, self->paths[i] ? self->paths[i] : "");
    struct offcut_hash longer = self->hash;
    offcut_hash_field(&longer, "doubtful", offcut_buf_span(&self->doubtful));
    self->keys[0] = offcut_hash_end(&self->hash);
    self->keys[1] = offcut_hash_end(&longer);
}
