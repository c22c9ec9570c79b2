/* Describing an action, which makes its key. See action.h. */
#include "exec/action.h"

#include "exec/miss.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

void offcut_action_open(struct offcut_action *self, struct offcut_build *build, const char *label,
                        const char *prefix, unsigned flags)
{
    struct offcut_arena *arena = &build->arena;
    *self = (struct offcut_action){ .build = build, .label = label, .prefix = prefix, .flags = flags };
    self->cacheable = build->store.dir && !(flags & OFFCUT_ACTION_UNCACHED);
    self->priority = offcut_job_priority(&build->graph);
    self->out.arena = self->log.arena = self->manifest.arena = arena;
    self->preprocessors.arena = self->ties.arena = self->key_parts.arena = self->shared_versions.arena =
        arena;
    self->temporaries.arena = self->dependencies.list.arena = self->reads.arena = self->side_files.arena =
        arena;
    for (size_t i = 0; i < OFFCUT_ACTION_OUTPUTS; i++)
        self->files[i].arena = arena;
    offcut_hash_begin(&self->hash, "action 2");
}

void offcut_action_forgo_cache(struct offcut_action *self, const char *why)
{
    if (self->cacheable)
        offcut_build_note_uncacheable(self->build, why);
    self->cacheable = false;
}

/* Without the memory to take the folders out they stay in, which is only a miss. */
static const char *without_scratch(const struct offcut_build *build, const char *argument, const char *prefix,
                                   struct offcut_buf *word)
{
    struct offcut_buf own = { 0 };
    if (strstr(argument, build->scratch)) {
        offcut_buf_add_replacing(&own, offcut_span_of(argument), prefix, "<scratch>/");
        offcut_buf_add_replacing(word, offcut_buf_span(&own), build->scratch, "<scratch>");
    }
    bool replaced = word->size && !own.failed && !word->failed;
    offcut_buf_free(&own);
    return replaced ? word->data : argument;
}

void offcut_action_hash_arguments(const struct offcut_build *build, const struct offcut_strv *argv,
                                  const char *prefix, struct offcut_hash *hash)
{
    for (size_t i = 1; i < argv->count; i++) {
        struct offcut_buf word = { 0 };
        offcut_hash_text(hash, "argument", without_scratch(build, argv->items[i], prefix, &word));
        offcut_buf_free(&word);
    }
}

/* `name` is for the explanation of a miss, and no part of the key. */
static void add_part(struct offcut_action *self, enum offcut_key_part kind, const char *name,
                     struct offcut_span value)
{
    offcut_hash_number(&self->hash, "part", kind);
    offcut_hash_field(&self->hash, "value", value);
    if (self->search && name)
        offcut_miss_note_part(&self->key_parts, kind, name, value);
}

static struct offcut_span bytes_of(const struct offcut_digest *digest)
{
    return (struct offcut_span){ (const char *)digest->bytes, sizeof digest->bytes };
}

static void hash_word(struct offcut_action *self, const char *word, const char *name)
{
    struct offcut_buf plain = { 0 };
    bool hidden = self->flags & OFFCUT_ACTION_NAMELESS && offcut_starts(word, self->prefix);
    add_part(
        self, OFFCUT_KEY_OPTION, strstr(word, self->build->scratch) ? NULL : name,
        offcut_span_of(without_scratch(self->build, hidden ? self->prefix : word, self->prefix, &plain)));
    offcut_buf_free(&plain);
}

static void hash_argument(struct offcut_action *self, const struct offcut_strv *argv, size_t index)
{
    const char *name = argv->items[index], *before = argv->items[index - 1];
    if (self->search && *name != '-' && *before == '-' && strcmp(name, self->source) != 0)
        name = offcut_build_text(self->build, "%s%s%s", before,
                                 before[1] && strchr("DUI", before[1]) && !before[2] ? "" : " ", name);
    bool has_value = index + 1 < argv->count && *argv->items[index + 1] != '-' &&
                     strlen(name) == strlen("-D") && strchr("DUI", name[1]);
    hash_word(self, offcut_roots_hide_argument(&self->portability.roots, argv, index),
              has_value ? NULL : name);
}

static void forgo_for_file(struct offcut_action *self, const char *path)
{
    offcut_action_forgo_cache(self, offcut_build_text(self->build, "%s is not a regular file at rest", path));
}

/* Nothing is stored once a pinned file has changed. Those in the scratch folder are ours to remove. */
static void hash_named_file(struct offcut_action *self, const char *path)
{
    if (!offcut_starts(path, self->build->scratch))
        offcut_files_pin(&self->build->files, path);
    const struct offcut_known_file *file = offcut_files_get(&self->build->files, path, false);
    if (file)
        add_part(self, OFFCUT_KEY_FILE, path, bytes_of(&file->digest));
    else
        forgo_for_file(self, path);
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
    add_part(self, OFFCUT_KEY_PROGRAM, argv->items[0], bytes_of(&program));
    for (size_t i = 1; i < argv->count; i++) {
        const char *argument = argv->items[i];
        bool is_text = flags & OFFCUT_COMMAND_LITERAL || strstr(argument, self->prefix) ||
                       strcmp(argv->items[i - 1], "-x") == 0; /* a language, such as "hip" */
        const char *file = is_text ? NULL : offcut_named_file(argument);
        /* Another job's file in the scratch folder has a random name. */
        if (!file || !offcut_starts(argument, build->scratch))
            hash_argument(self, argv, i);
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
        hash_word(self, path ? path : "", NULL);
        struct offcut_buf hidden = { .arena = &self->build->arena };
        if (!self->search && self->portability.roots.dirs.list.count) {
            offcut_roots_hide(&self->portability.roots, bytes, &hidden);
            bytes = offcut_buf_span(&hidden);
        }
        add_part(self, OFFCUT_KEY_INPUT, path ? "the device code" : "the kind or the name of the output",
                 bytes);
        offcut_buf_free(&hidden);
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
    add_part(self, OFFCUT_KEY_INPUT, "the name of a further output", offcut_span_of(path));
}

void offcut_action_setting(struct offcut_action *self, const char *name, uint64_t value)
{
    char bytes[sizeof value];
    offcut_store_le(bytes, sizeof bytes, value);
    offcut_hash_text(&self->hash, "setting", name);
    add_part(self, OFFCUT_KEY_SETTING, name, (struct offcut_span){ bytes, sizeof bytes });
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
    struct offcut_hash hash;
    offcut_hash_begin(&hash, "folder");
    offcut_action_hash_folder(&hash);
    struct offcut_digest folder = offcut_hash_end(&hash);
    add_part(self, OFFCUT_KEY_PLACE, "the working folder, which the output may record,", bytes_of(&folder));
}

/* What prefix maps and debug information make of the roots. */
static void hash_roots(struct offcut_action *self)
{
    const struct offcut_roots *roots = &self->portability.roots;
    struct offcut_buf text = { .arena = &self->build->arena };
    for (size_t i = 0; i < roots->dirs.list.count; i++) {
        const char *dir = roots->dirs.list.items[i];
        offcut_buf_resize(&text, 0);
        offcut_roots_describe_renaming(roots, dir, OFFCUT_PATHS_IN_MACROS, &text);
        if (self->portability.has_debug_info &&
            i + self->portability.unrecorded_roots < roots->dirs.list.count) {
            offcut_buf_printf(&text, "debug %s\n",
                              offcut_roots_is_renamed(roots, dir, OFFCUT_PATHS_IN_DEBUG_INFO) ? "" : dir);
            offcut_roots_describe_renaming(roots, dir, OFFCUT_PATHS_IN_DEBUG_INFO, &text);
        }
        add_part(self, OFFCUT_KEY_PLACE,
                 offcut_build_text(self->build, "the path %s, which the output may record,", dir),
                 offcut_buf_span(&text));
    }
}

/* The manifest files paths under roots, also those in folders that no option names. And the compilers drop a
 * folder that they have already, by whatever name. */
static void hash_search_dirs(struct offcut_action *self)
{
    const struct offcut_strv *dirs = &self->search->search_dirs.list;
    struct offcut_set seen = { .list.arena = &self->build->arena };
    struct offcut_buf text = { .arena = &self->build->arena };
    for (size_t i = 0; i < dirs->count; i++) {
        struct offcut_rooted_path dir = offcut_roots_split(&self->portability.roots, dirs->items[i]);
        struct offcut_stamp stamp = { 0 };
        (void)offcut_files_look(&self->build->files, *dirs->items[i] ? dirs->items[i] : ".", &stamp);
        struct offcut_span inode =
            offcut_span_of(offcut_build_text(self->build, "%" PRIx64 " %" PRIx64, stamp.device, stamp.inode));
        offcut_set_add(&seen, inode);
        offcut_buf_printf(&text, "%" PRIu64 " %" PRIu32 " %s\n", dir.root, offcut_map_get(&seen.index, inode),
                          dir.rest);
    }
    add_part(self, OFFCUT_KEY_PLACE, "the list of header folders", offcut_buf_span(&text));
}

/* The source is in the manifest too. Having it in the key leaves room for any number of its own versions. */
static void hash_source(struct offcut_action *self)
{
    struct offcut_files *files = &self->build->files;
    bool by_tokens = self->portability.ignores_comments, keeps_layout = self->portability.warns_of_layout;
    const struct offcut_known_file *file = by_tokens ? offcut_files_tokens(files, self->source, keeps_layout)
                                                     : offcut_files_get(files, self->source, false);
    if (!file)
        forgo_for_file(self, self->source);
    else
        add_part(self, OFFCUT_KEY_FILE, self->source,
                 bytes_of(by_tokens && file->tokens[keeps_layout].known ? &file->tokens[keeps_layout].digest
                                                                        : &file->digest));
}

void offcut_action_moves(struct offcut_action *self, const struct offcut_roots *roots)
{
    self->portability.roots = *roots;
    offcut_hash_number(&self->hash, "roots", roots->dirs.list.count);
}

void offcut_action_discovers(struct offcut_action *self, const char *step, const struct offcut_inputs *search,
                             const char *source, const struct offcut_portability *portability)
{
    self->step = step;
    self->search = search;
    self->source = source;
    if (portability)
        self->portability = *portability;
    else
        self->portability.roots = offcut_roots_in(&self->build->arena, source);
    if (!self->cacheable)
        return;
    if (!self->portability.ignores_folder)
        offcut_action_names_folder(self);
    hash_roots(self);
    hash_search_dirs(self);
    hash_source(self);
}

void offcut_action_preprocessor(struct offcut_action *self, const struct offcut_strv *argv)
{
    offcut_buf_add(&self->preprocessors, argv, sizeof *argv);
}

void offcut_action_end_key(struct offcut_action *self)
{
    struct offcut_digest offcut = { 0 };
    struct offcut_error err;
    if ((self->make || self->revise) && !offcut_identity_of_self(&self->build->identities, &offcut, &err))
        offcut_action_forgo_cache(self, err.text);
    add_part(self, OFFCUT_KEY_PROGRAM, "offcut", bytes_of(&offcut));
    offcut_hash_number(&self->hash, "discovers", self->search != NULL);
    for (size_t i = 0; i < OFFCUT_ACTION_OUTPUTS; i++)
        hash_word(self, self->paths[i] ? self->paths[i] : "", NULL);
    self->key = offcut_hash_end(&self->hash);
}
