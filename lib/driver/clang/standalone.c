#include "driver/clang/standalone.h"

#include "base/file.h"
#include "base/process.h"
#include "base/scratch.h"
#include "driver/clang/plan/recipe.h"
#include "format/amd/note.h"
#include "format/amd/part.h"
#include "split/ir/bitcode.h"

#include <stdlib.h>

/* What both steps need. */
struct workspace {
    struct offcut_arena arena;
    struct offcut_buf folder;
    int lock;
    const char *result;
};

/* Close it after a failure too. */
static bool open_workspace(struct workspace *self, struct offcut_error *err)
{
    offcut_arena_open(&self->arena);
    self->folder = (struct offcut_buf){ .arena = &self->arena };
    self->lock = -1;
    if (!offcut_scratch_open(&self->folder, &self->lock, err))
        return false;
    self->result = offcut_arena_printf(&self->arena, "%s/result", self->folder.data);
    return true;
}

static void close_workspace(struct workspace *self)
{
    if (self->folder.size)
        offcut_scratch_close(&self->folder, self->lock);
    offcut_arena_close(&self->arena);
}

/* The compiler's job for an empty source file; NULL on failure. */
static const struct offcut_cc1 *plan_compile(struct workspace *self, const struct offcut_strv *compiler,
                                             const char *part, struct offcut_error *err)
{
    const char *source = offcut_arena_printf(&self->arena, "%s/empty.hip", self->folder.data);
    struct offcut_strv command = { .arena = &self->arena };
    struct offcut_plan plan;
    struct offcut_recipe recipe;
    enum offcut_reason reason;
    offcut_strv_extend(&command, compiler);
    offcut_strv_add_each(&command, "--cuda-device-only", "-c", "-x", "hip", source, "-o", self->result, NULL);
    if (!offcut_arena_ok(&self->arena, err) || !offcut_file_write(source, offcut_span_of(""), err) ||
        !offcut_plan_ask(&self->arena, &command, self->folder.data, &plan, err))
        return NULL;
    if (!offcut_recipe_read(&plan, &recipe, &reason, err))
        offcut_error_set(err, OFFCUT_EUSAGE, "%s: cannot be compiled as a part: %s", part, err->text);
    else if (recipe.device_count != 1)
        offcut_error_set(err, OFFCUT_EUSAGE,
                         "%s: the compiler's options must name one architecture and no source file", part);
    else if (recipe.units[0].kind != OFFCUT_UNIT_PLAIN)
        offcut_error_set(
            err, OFFCUT_EUSAGE,
            "%s: cannot be compiled as a part: the compiler leaves code generation to the linker", part);
    else
        return recipe.devices[0].compile;
    return NULL;
}

static bool compile(struct workspace *self, const struct offcut_strv *compiler, const char *part,
                    const char *output, struct offcut_buf *log, struct offcut_error *err)
{
    const struct offcut_cc1 *cc1 = plan_compile(self, compiler, part, err);
    if (!cc1)
        return false;
    const char *bitcode = offcut_arena_printf(&self->arena, "%s/part.bc", self->folder.data);
    struct offcut_strv assembler = { .arena = &self->arena }, argv = { .arena = &self->arena };
    struct offcut_buf object = { .arena = &self->arena };
    offcut_cc1_assembler(cc1, &assembler);
    offcut_strv_add_each(&assembler, "-o", bitcode, NULL);
    offcut_strv_printf(&assembler, "%s%s", *part == '-' ? "./" : "", part);
    offcut_cc1_part_compiler(cc1, bitcode, self->result, &argv);
    if (!offcut_process_check(&assembler, NULL, err))
        return offcut_fail(err, OFFCUT_EFORMAT, "%s: the compiler cannot read it: %s", part, err->text);
    struct offcut_exit result;
    if (!offcut_process_run(&(struct offcut_command){ .argv = &argv, .out = log, .log = log }, &result, err))
        return false;
    if (result.status != 0)
        return offcut_fail(err, OFFCUT_ETOOL, "%s: the compiler failed with status %d", part, result.status);
    return offcut_file_read(self->result, &object, err) &&
           offcut_file_write(output, offcut_buf_span(&object), err);
}

bool offcut_part_compile(const struct offcut_strv *compiler, const char *part, const char *output,
                         struct offcut_buf *log, struct offcut_error *err)
{
    struct workspace self;
    bool ok = open_workspace(&self, err) && compile(&self, compiler, part, output, log, err);
    close_workspace(&self);
    return ok;
}

/* Copies the part to `copy`, ready for linking. Sets *release, if it is still 0, to that of the clang named
 * in the object's .comment section. */
static bool stage_part(const char *path, const char *copy, struct offcut_part_links *links, unsigned *release,
                       struct offcut_error *err)
{
    static const char producer[] = "clang version ";
    struct offcut_buf object = { 0 };
    bool ok = offcut_file_read(path, &object, err) &&
              (offcut_part_prepare(object.data, object.size, links, err) ||
               offcut_fail(err, err->code, "%s: %s", path, err->text)) &&
              offcut_file_write(copy, offcut_buf_span(&object), err);
    const char *found = *release ? NULL : offcut_span_find(offcut_buf_span(&object), producer);
    if (found)
        *release = (unsigned)strtoul(found + strlen(producer), NULL, 10);
    offcut_buf_free(&object);
    return ok;
}

static bool join(struct workspace *self, const struct offcut_strv *parts, const char *linker,
                 const char *output, struct offcut_error *err)
{
    struct offcut_arena *arena = &self->arena;
    struct offcut_buf found = { .arena = arena }, image = { .arena = arena };
    struct offcut_strv copies = { .arena = arena }, argv = { .arena = arena };
    struct offcut_part_links links = { .functions.list.arena = arena, .undefined.list.arena = arena };
    unsigned release = 0;
    for (size_t i = 0; i < parts->count; i++) {
        offcut_strv_printf(&copies, "%s/%zu-%s", self->folder.data, i, offcut_path_name(parts->items[i]));
        if (!offcut_arena_ok(arena, err) ||
            !stage_part(parts->items[i], copies.items[i], &links, &release, err))
            return false;
    }
    if (!offcut_part_links_check(&links, err))
        return false;
    if (!linker && !offcut_llvm_tool_find("ld.lld", release, &found))
        return offcut_fail(err, OFFCUT_ETOOL, "cannot find ld.lld; install lld, or name it with --linker");
    offcut_strv_add_each(&argv, linker ? linker : found.data, "-flavor", "gnu", "--no-undefined", "-shared",
                         "-o", self->result, NULL);
    offcut_strv_extend(&argv, &copies);
    if (!offcut_process_check(&argv, NULL, err) || !offcut_file_read(self->result, &image, err))
        return false;
    return offcut_note_merge(image.data, image.size, err)
               ? offcut_file_write(output, offcut_buf_span(&image), err)
               : offcut_fail(err, OFFCUT_ETOOL, "%s: the parts do not belong together: %s", output,
                             err->text);
}

bool offcut_parts_join(const struct offcut_strv *parts, const char *linker, const char *output,
                       struct offcut_error *err)
{
    struct workspace self;
    bool ok = open_workspace(&self, err) && join(&self, parts, linker, output, err);
    close_workspace(&self);
    return ok;
}
