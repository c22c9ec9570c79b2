#include "driver/clang/preamble/front_end.h"

#include "base/file.h"
#include "cache/inputs/depfile.h"

const char *offcut_front_end_file(const struct offcut_front_end *self, const char *name)
{
    return offcut_build_text(self->build, "%s-%s", self->prefix, name);
}

/* A failure here is no failure of the build: the real front end comes next. */
struct offcut_front_end_run offcut_front_end_run(const struct offcut_front_end *self, const char *label,
                                                 const char *path, const struct offcut_buf *text,
                                                 const struct offcut_strv *arguments)
{
    struct offcut_build *build = self->build;
    struct offcut_front_end_run run = { .log.arena = &build->arena, .files.list.arena = &build->arena };
    struct offcut_strv argv = { .arena = &build->arena };
    struct offcut_buf out = { .arena = &build->arena }, listing = out;
    struct offcut_error ignored;
    const char *depfile = offcut_front_end_file(self, "preamble.d");
    offcut_strv_extend(&argv, self->words);
    if (text) {
        const char *copy = offcut_front_end_file(self, "preamble.hip");
        if (text->failed || !offcut_file_write(copy, offcut_buf_span(text), &ignored))
            return run;
        offcut_strv_set(&argv, self->words->count - 1, path);
        offcut_strv_add(&argv, "-remap-file");
        offcut_strv_printf(&argv, "%s;%s", path, copy);
    }
    offcut_strv_extend(&argv, arguments);
    offcut_strv_add_each(&argv, "-dependency-file", depfile, "-MT", "step", "-sys-header-deps", NULL);
    struct offcut_command command = { .argv = &argv, .env = self->env, .out = &out, .log = &run.log };
    struct offcut_exit result;
    run.passed = offcut_build_spawn(build, label, command, &result) && result.status == 0 &&
                 offcut_file_read(depfile, &listing, &ignored);
    run.inclusions = offcut_inclusions_take(&out);
    offcut_depfile_parse(offcut_buf_span(&listing), &run.files);
    run.passed &= run.files.list.count && !out.size && !build->arena.failed;
    return run;
}
