/* The options that side_options.c knows are taken out of the command, and of those that the host compiler
 * says it runs. What is left must be self-contained. */
#include "driver/nvcc/host_files.h"

#include "base/file.h"
#include "driver/host_options.h"
#include "driver/nvcc/side_options.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>

struct host_file_finder {
    const struct offcut_nvcc_tools *tools;
    struct offcut_build *build;
    const struct offcut_nvcc_recipe *unit;
    struct offcut_nvcc_host_files files;
    bool asked[OFFCUT_SIDE_KINDS];
    const char *named[OFFCUT_SIDE_KINDS]; /* the path that an option gives, or NULL */
    struct offcut_set forced;             /* the headers of -include */
};

static void refuse_option(struct host_file_finder *self, const char *word)
{
    if (word && !self->files.obstacle)
        self->files.obstacle = offcut_build_text(self->build, "the host compiler is given %s", word);
}

/* A folder of profiles, or one of GCC's, leads to files of other names. */
static bool take_input(struct host_file_finder *self, const char *path)
{
    offcut_strv_add(&self->files.read, path);
    return offcut_file_is_regular(path) && !strstr(offcut_path_name(path), ".gcda");
}

/* Of two ways to name the dependency file, which one counts differs between compilers. */
static bool take_option(struct host_file_finder *self, const struct offcut_side_option *option,
                        bool is_command)
{
    self->files.names_output = true;
    if (option->kind == OFFCUT_SIDE_INPUT)
        return take_input(self, option->path);
    if (option->kind == OFFCUT_SIDE_NO_FILE)
        return true;
    if (!is_command) /* A wrapper or a specs file may have added it, with a path of its own. */
        return self->asked[option->kind] && option->kind != OFFCUT_SIDE_DEPENDENCIES;
    const char **named = &self->named[option->kind];
    bool agrees = !*named || (option->path ? strcmp(option->path, *named) == 0
                                           : option->kind == OFFCUT_SIDE_DEPENDENCIES);
    self->asked[option->kind] = true;
    if (option->path)
        *named = option->path;
    return agrees && !option->is_internal;
}

static const char *forced_include_at(char *const *words)
{
    static const struct offcut_option options[] = {
        { "--include", OFFCUT_SEPARATE | OFFCUT_EQUALS, true, 0 },
        { "-include", OFFCUT_SEPARATE | OFFCUT_JOINED, true, 0 },
    };
    struct offcut_option_match found = offcut_option_match(options, OFFCUT_COUNT(options), words);
    return found.option->meaning ? found.value : NULL;
}

static void take_words(struct host_file_finder *self, const struct offcut_strv *words, bool is_command)
{
    struct offcut_strv rest = { .arena = &self->build->arena };
    for (size_t i = 0; i < words->count;) {
        struct offcut_side_option option = offcut_side_option_at(words->items + i);
        const char *forced = option.kind ? NULL : forced_include_at(words->items + i);
        if (forced)
            offcut_set_add(&self->forced, offcut_span_of(forced));
        if (!option.kind)
            offcut_strv_add(&rest, words->items[i]);
        else if (!take_option(self, &option, is_command))
            refuse_option(self, words->items[i]);
        i += option.word_count;
    }
    refuse_option(self, offcut_host_option_without(&rest, OFFCUT_HOST_SELF_CONTAINED));
}

/* What is written through a link, or to a device, cannot be read back or replaced. */
static void check_plain(struct host_file_finder *self, const char *path)
{
    struct stat info;
    if (strcmp(path, "-") == 0 || (lstat(path, &info) == 0 && !S_ISREG(info.st_mode)))
        self->files.obstacle = offcut_build_text(self->build, "%s is not a regular file", path);
}

static const char *path_of(struct host_file_finder *self, enum offcut_nvcc_side_kind kind)
{
    const char *output = self->unit->output, *name = offcut_path_name(output), *dot = strrchr(name, '.');
    const char *end = dot ? dot : name + strlen(name), *named = self->named[kind];
    const char *extension = offcut_side_extension(kind);
    struct stat info;
    if (dot == name) /* Compilers disagree on whether that is an extension. */
        self->files.obstacle = offcut_build_text(self->build, "the name of %s starts with a dot", output);
    if (!named)
        return offcut_build_text(self->build, "%.*s%s", (int)(end - output), output, extension);
    return kind == OFFCUT_SIDE_TIME_TRACE && stat(named, &info) == 0 && S_ISDIR(info.st_mode)
               ? offcut_build_text(self->build, "%s/%.*s%s", named, (int)(end - name), name, extension)
               : named;
}

/* -MF, -MP and -MT ask for no file by themselves. */
static void find_written(struct host_file_finder *self)
{
    const struct offcut_strv *argv = &self->unit->host->argv;
    if (self->asked[OFFCUT_SIDE_DEPENDENCIES] &&
        !offcut_option_find(argv, OFFCUT_NAMES("-MD", "-MMD", "-Wp,-MD,", "-Wp,-MMD,"))) {
        refuse_option(self, offcut_option_find(argv, OFFCUT_NAMES("-M", "-Wp,-M")));
        return;
    }
    for (enum offcut_nvcc_side_kind kind = 0; kind < OFFCUT_SIDE_KINDS; kind++) {
        if (!self->asked[kind])
            continue;
        const char *path = path_of(self, kind);
        check_plain(self, path);
        if (!offcut_starts(path, self->tools->folder))
            offcut_strv_add(&self->files.written, path);
    }
    if (self->files.names_output) {
        check_plain(self, self->unit->output);
        refuse_option(self, offcut_option_find(&self->unit->host->argv,
                                               OFFCUT_NAMES("-dumpbase", "-dumpdir", "-auxbase")));
    }
}

/* Returns the path if anything is there. */
static const char *look_for(struct host_file_finder *self, const char *folder, const char *header,
                            const char *extension)
{
    const char *path = offcut_build_text(self->build, "%s%s%s", folder, header, extension);
    struct stat info;
    offcut_files_pin(&self->build->files, path);
    bool exists = stat(path, &info) == 0;
    offcut_buf_add_char(&self->files.found, exists ? '1' : '0');
    return exists ? path : NULL;
}

/* It may be a folder of variants. */
static void take_precompiled(struct host_file_finder *self, const char *path)
{
    if (!path)
        return;
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, NULL, alphasort);
    if (count < 0)
        offcut_strv_add(&self->files.read, path);
    for (int i = 0; i < count; i++) {
        const char *variant = offcut_build_text(self->build, "%s/%s", path, entries[i]->d_name);
        if (offcut_file_is_regular(variant))
            offcut_strv_add(&self->files.read, variant);
        free(entries[i]);
    }
    free(entries);
}

/* The generated code starts with declarations, so only a forced include can be precompiled. nvcc gives its
 * own -include to the preprocessors alone, where clang warns of a precompiled header and GCC ignores it. */
static void find_precompiled(struct host_file_finder *self)
{
    const struct offcut_strv *folders = &self->tools->inputs.search_dirs.list;
    for (size_t i = 0; i < self->forced.list.count; i++) {
        const char *header = self->forced.list.items[i];
        take_precompiled(self, look_for(self, "", header, ".pch"));
        take_precompiled(self, look_for(self, "", header, ".gch"));
        for (size_t k = 0; *header != '/' && k < folders->count; k++)
            take_precompiled(self, look_for(self, folders->items[k], header, ".gch"));
    }
    const struct offcut_strv *preprocessor = &self->unit->cudafe.feeder->argv;
    for (size_t i = 0; i < preprocessor->count; i++) {
        const char *header = forced_include_at(preprocessor->items + i);
        if (header && !look_for(self, "", header, ".pch"))
            (void)look_for(self, "", header, ".gch");
    }
}

struct offcut_nvcc_host_files offcut_nvcc_host_files_of(const struct offcut_nvcc_tools *tools,
                                                        const struct offcut_nvcc_recipe *unit)
{
    struct offcut_arena *arena = &tools->build->arena;
    struct host_file_finder self = {
        tools, tools->build, unit,
        .files = { .written.arena = arena, .read.arena = arena, .found.arena = arena },
        .forced.list.arena = arena
    };
    take_words(&self, &unit->host->argv, true);
    take_words(&self, &tools->host_words, false);
    find_written(&self);
    find_precompiled(&self);
    return self.files;
}

void offcut_nvcc_host_files_describe(const struct offcut_nvcc_host_files *files, struct offcut_action *action)
{
    if (files->obstacle)
        return;
    offcut_action_input(action, NULL, offcut_buf_span(&files->found));
    for (size_t i = 0; i < files->read.count; i++)
        offcut_action_reads(action, files->read.items[i]);
    for (size_t i = 0; i < files->written.count; i++)
        offcut_action_writes(action, files->written.items[i]);
}
