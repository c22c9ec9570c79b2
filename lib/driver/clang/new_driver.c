#include "driver/clang/new_driver.h"

#include "base/file.h"
#include "driver/clang/linker_wrapper.h"
#include "driver/clang/plan/expansion.h"
#include "driver/clang/plan/recipe.h"

#include <stdlib.h>

static const struct offcut_strv *find_compile(const struct offcut_expansion *self, const char *output)
{
    for (size_t i = 0; i < self->packager; i++)
        if (offcut_cc1_is(&self->plan->jobs[i]) &&
            strcmp(offcut_recipe_output_of(&self->plan->jobs[i]), output) == 0)
            return &self->plan->jobs[i];
    return NULL;
}

/* The wrapper may read their symbols, so they come from the clang that will compile the images. */
static bool write_empty_modules(struct offcut_build *build, const struct offcut_expansion *self)
{
    struct offcut_buf module = { .arena = &build->arena };
    const char *made_for = "";
    for (size_t i = 0; i < self->files.count; i++) {
        const struct offcut_strv *compile = find_compile(self, self->files.items[i]);
        const char *triple = compile ? offcut_option_value(compile, "-triple") : NULL;
        if (!triple)
            return offcut_build_refuse(build, OFFCUT_REASON_NEW_DRIVER,
                                       "the packager's input is not a compiler's output");
        if (strcmp(triple, made_for) != 0) {
            struct offcut_strv argv = { .arena = &build->arena };
            offcut_strv_add_each(&argv, compile->items[0], "-cc1", "-triple", made_for = triple,
                                 "-emit-llvm-bc", "-disable-llvm-passes", "-o", "-", "-x", "ir", "/dev/null",
                                 NULL);
            offcut_buf_resize(&module, 0);
            if (!offcut_build_check_call(build, "empty module",
                                         (struct offcut_command){ .argv = &argv, .out = &module },
                                         OFFCUT_REASON_JOB_FAILED))
                return false;
        }
        if (!offcut_build_write(build, self->files.items[i], offcut_buf_span(&module)))
            return false;
    }
    return true;
}

/* With these options alone the wrapper reads no file but the package, so its commands follow from its own. */
static bool hash_wrapper(const struct offcut_expansion *self, struct offcut_hash *key)
{
    enum { KEYED = 1, IGNORED };
    static const struct offcut_option options[] = {
        { "o", OFFCUT_SEPARATE, IGNORED, 0 },
        { "emit-fatbin-only", OFFCUT_ALONE, KEYED, 0 },
        { "should-extract", OFFCUT_EQUALS, KEYED, 0 },
        { "device-compiler", OFFCUT_EQUALS, KEYED, 0 },
        { "device-linker", OFFCUT_EQUALS, KEYED, 0 },
        { "host-triple", OFFCUT_EQUALS, KEYED, 0 },
        { "linker-path", OFFCUT_EQUALS, IGNORED, 0 }, /* It is not run. */
        { "cuda-path", OFFCUT_EQUALS, KEYED, 0 },
        { "compress", OFFCUT_ALONE, KEYED, 0 },
        { "compression-level", OFFCUT_EQUALS, KEYED, 0 },
        { "mllvm", OFFCUT_EQUALS | OFFCUT_SEPARATE, KEYED, 0 },
        { "offload-opt", OFFCUT_EQUALS, KEYED, 0 },
    };
    const struct offcut_strv *job = &self->plan->jobs[self->wrapper];
    for (size_t i = 1; i < job->count;) {
        struct offcut_option_match found =
            offcut_option_match(options, OFFCUT_COUNT(options), job->items + i);
        if (found.option->meaning == KEYED) {
            /* It prints its commands without quotes. */
            if (strpbrk(found.value, " \n\001"))
                return false;
            offcut_hash_text(key, found.option->name, found.value);
        } else if (!found.option->meaning && strcmp(job->items[i], self->package) != 0) {
            return false;
        }
        i += found.word_count;
    }
    return self->wrapper_input == self->package;
}

static void hash_packager(const struct offcut_expansion *self, struct offcut_hash *key)
{
    const struct offcut_strv *job = &self->plan->jobs[self->packager];
    for (size_t i = 1; i < job->count; i++) {
        const char *word = job->items[i];
        if (strcmp(word, self->package) != 0)
            offcut_hash_text(key, "packager",
                             offcut_starts(word, "--image=file=") ? strstr(word, ",triple=") : word);
    }
}

static bool hash_program(struct offcut_build *build, const char *program, struct offcut_hash *key)
{
    struct offcut_strv env = offcut_build_env(build, NULL);
    struct offcut_digest identity;
    struct offcut_error ignored;
    bool is_known = offcut_identity_of(&build->identities, program, &env, &identity, &ignored);
    if (is_known)
        offcut_hash_digest(key, "program", &identity);
    return is_known;
}

/* Returns the folder in which the wrapper first looks for programs; NULL if its commands cannot be
 * remembered. */
static const char *make_key(struct offcut_build *build, const struct offcut_expansion *self,
                            struct offcut_digest *out)
{
    const char *wrapper = self->plan->jobs[self->wrapper].items[0];
    struct offcut_hash key;
    offcut_hash_begin(&key, "linker wrapper's commands 1");
    hash_packager(self, &key);
    char *real = build->store.dir && hash_wrapper(self, &key) && hash_program(build, wrapper, &key) &&
                         hash_program(build, self->plan->jobs[self->packager].items[0], &key)
                     ? realpath(wrapper, NULL)
                     : NULL;
    const char *folder =
        real ? offcut_build_text(build, "%.*s", (int)(offcut_path_name(real) - real), real) : NULL;
    free(real);
    offcut_hash_text(&key, "folder", folder ? folder : "");
    *out = offcut_hash_end(&key);
    return folder;
}

/* An empty argument is lost in print. Programs that it finds along PATH could be others next time. */
static bool can_be_replayed(struct offcut_span commands, const char *folder)
{
    if (offcut_span_find(commands, "  ") || offcut_span_find(commands, " \n"))
        return false;
    for (struct offcut_span line; offcut_span_line(&commands, &line);) {
        struct offcut_span path = offcut_span_between(line.data + strlen(" \""), line.data + line.size);
        if (!offcut_span_starts(path, folder))
            return false;
        path = offcut_span_between(path.data + strlen(folder), path.data + path.size);
        if (!offcut_span_starts(path, "clang\" ") && !offcut_span_starts(path, "clang-offload-bundler\" "))
            return false;
    }
    return true;
}

static bool find_links(struct offcut_build *build, struct offcut_expansion *self)
{
    struct offcut_digest key;
    struct offcut_buf commands = { .arena = &build->arena };
    const char *folder = make_key(build, self, &key);
    if (folder && offcut_store_get(&build->store, &key, &commands) &&
        !offcut_linker_wrapper_replay(build, offcut_buf_span(&commands), self->packager, &self->links))
        return false;
    if (self->links.count)
        return true;
    struct offcut_strv job = { .arena = &build->arena };
    offcut_strv_extend(&job, &self->plan->jobs[self->wrapper]);
    offcut_strv_replace(&job, self->wrapper_input, self->package);
    offcut_buf_resize(&commands, 0);
    if (!write_empty_modules(build, self) ||
        !offcut_build_check_call(build, "pack empty modules",
                                 (struct offcut_command){ .argv = &self->plan->jobs[self->packager] },
                                 OFFCUT_REASON_JOB_FAILED) ||
        !offcut_linker_wrapper_ask(build, &job, self->packager, &self->links, &commands))
        return false;
    /* A warning may be the wrapper's own, which only it can repeat. */
    if (folder && commands.size && !commands.failed && !self->links.messages.size &&
        can_be_replayed(offcut_buf_span(&commands), folder))
        offcut_store_put(&build->store, &key, offcut_buf_span(&commands));
    return true;
}

bool offcut_new_driver_expand(struct offcut_build *build, struct offcut_plan *plan)
{
    for (size_t i = 0; i < plan->count; i++) {
        struct offcut_expansion self = { .plan = plan, .scratch = build->scratch, .packager = i };
        enum offcut_reason reason;
        struct offcut_error err;
        if (!offcut_expansion_find(&self))
            continue;
        if (!find_links(build, &self))
            return false;
        if (!offcut_expansion_apply(&self, &reason, &err))
            return offcut_build_give_up(build, reason, &err);
    }
    return true;
}
