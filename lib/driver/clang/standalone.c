#include "driver/clang/standalone.h"

#include "base/file.h"
#include "base/process.h"
#include "base/scratch.h"
#include "driver/clang/plan/recipe.h"
#include "format/amd/note.h"
#include "format/amd/part.h"
#include "split/ir/bitcode.h"

#include <stdlib.h>

/* The names of a scratch folder's files. */
enum { SOURCE, BITCODE, RESULT };

static bool open_scratch(struct offcut_buf *folder, int *lock, struct offcut_strv *files,
                         struct offcut_error *err)
{
    if (!offcut_scratch_open(folder, lock, err))
        return false;
    offcut_strv_printf(files, "%s/empty.hip", folder->data);
    offcut_strv_printf(files, "%s/part.bc", folder->data);
    offcut_strv_printf(files, "%s/result", folder->data);
    return offcut_strv_ok(files, err);
}

static void close_scratch(struct offcut_buf *folder, int lock, struct offcut_strv *files)
{
    if (folder->size)
        offcut_scratch_close(folder, lock);
    offcut_buf_free(folder);
    offcut_strv_free(files);
}

static bool compile_with(const struct offcut_cc1 *cc1, const char *part, const struct offcut_strv *files,
                         struct offcut_buf *log, struct offcut_error *err)
{
    struct offcut_strv assemble = { 0 }, compile = { 0 };
    offcut_cc1_assembler(cc1, &assemble);
    offcut_strv_add_each(&assemble, "-o", files->items[BITCODE], NULL);
    offcut_strv_printf(&assemble, "%s%s", *part == '-' ? "./" : "", part);
    offcut_cc1_part_compiler(cc1, files->items[BITCODE], files->items[RESULT], &compile);
    struct offcut_command command = { .argv = &compile, .out = log, .log = log };
    struct offcut_exit result;
    bool ok = (offcut_process_check(&assemble, NULL, err) ||
               offcut_fail(err, OFFCUT_EFORMAT, "%s: the compiler cannot read it: %s", part, err->text)) &&
              offcut_process_run(&command, &result, err) &&
              (result.status == 0 ||
               offcut_fail(err, OFFCUT_ETOOL, "%s: the compiler failed with status %d", part, result.status));
    offcut_strv_free(&assemble);
    offcut_strv_free(&compile);
    return ok;
}

bool offcut_part_compile(const struct offcut_strv *compiler, const char *part, const char *output,
                         struct offcut_buf *log, struct offcut_error *err)
{
    struct offcut_buf folder = { 0 }, object = { 0 };
    struct offcut_strv files = { 0 }, command = { 0 };
    struct offcut_plan plan = { 0 };
    struct offcut_recipe recipe = { 0 };
    enum offcut_reason reason;
    int lock = -1;
    bool ok = open_scratch(&folder, &lock, &files, err) &&
              offcut_file_write(files.items[SOURCE], offcut_span_of(""), err);
    if (ok) {
        offcut_strv_extend(&command, compiler);
        offcut_strv_add_each(&command, "--cuda-device-only", "-c", "-x", "hip", files.items[SOURCE], "-o",
                             files.items[RESULT], NULL);
    }
    ok = ok && offcut_strv_ok(&command, err) && offcut_plan_ask(&command, folder.data, &plan, err) &&
         (offcut_recipe_read(&plan, &recipe, &reason, err) ||
          offcut_fail(err, OFFCUT_EUSAGE, "%s: cannot be compiled as a part: %s", part, err->text)) &&
         (recipe.device_count == 1 ||
          offcut_fail(err, OFFCUT_EUSAGE,
                      "%s: the compiler's options must name one architecture and no source file", part)) &&
         (recipe.units[0].kind == OFFCUT_UNIT_PLAIN ||
          offcut_fail(err, OFFCUT_EUSAGE,
                      "%s: cannot be compiled as a part: the compiler leaves code generation to the linker",
                      part)) &&
         compile_with(recipe.devices[0].compile, part, &files, log, err) &&
         offcut_file_read(files.items[RESULT], &object, err) &&
         offcut_file_write(output, offcut_buf_span(&object), err);
    offcut_recipe_free(&recipe);
    offcut_plan_free(&plan);
    offcut_strv_free(&command);
    offcut_buf_free(&object);
    close_scratch(&folder, lock, &files);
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

bool offcut_parts_join(const struct offcut_strv *parts, const char *linker, const char *output,
                       struct offcut_error *err)
{
    struct offcut_buf folder = { 0 }, found = { 0 }, image = { 0 };
    struct offcut_strv files = { 0 }, copies = { 0 }, argv = { 0 };
    struct offcut_part_links links = { 0 };
    unsigned release = 0;
    int lock = -1;
    bool ok = open_scratch(&folder, &lock, &files, err);
    for (size_t i = 0; ok && i < parts->count; i++) {
        offcut_strv_printf(&copies, "%s/%zu-%s", folder.data, i, offcut_path_name(parts->items[i]));
        ok = offcut_strv_ok(&copies, err) &&
             stage_part(parts->items[i], copies.items[i], &links, &release, err);
    }
    ok = ok && offcut_part_links_check(&links, err) &&
         (linker || offcut_llvm_tool_find("ld.lld", release, &found) ||
          offcut_fail(err, OFFCUT_ETOOL, "cannot find ld.lld; install lld, or name it with --linker"));
    if (ok)
        offcut_strv_add_each(&argv, linker ? linker : found.data, "-flavor", "gnu", "--no-undefined",
                             "-shared", "-o", files.items[RESULT], NULL);
    offcut_strv_extend(&argv, &copies);
    ok = ok && offcut_process_check(&argv, NULL, err) && offcut_file_read(files.items[RESULT], &image, err) &&
         (offcut_note_merge(image.data, image.size, err) ||
          offcut_fail(err, OFFCUT_ETOOL, "%s: the parts do not belong together: %s", output, err->text)) &&
         offcut_file_write(output, offcut_buf_span(&image), err);
    offcut_part_links_free(&links);
    offcut_strv_free(&copies);
    offcut_strv_free(&argv);
    offcut_buf_free(&found);
    offcut_buf_free(&image);
    close_scratch(&folder, lock, &files);
    return ok;
}
