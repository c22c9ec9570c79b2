#include "split/folder.h"

#include "base/file.h"
#include "ptx/join.h"
#include "split/ir/bitcode.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define HEX "[0-9a-f]"
#define PART_STEM "part-" HEX HEX HEX HEX HEX HEX HEX HEX

/* One of the two splits is open. */
struct split_module {
    bool is_ptx;
    struct offcut_split ir;
    struct offcut_ptx_split ptx;
};

static bool is_part_name(const struct split_module *module, const char *name)
{
    return fnmatch(module->is_ptx ? PART_STEM ".ptx" : PART_STEM ".ll", name, 0) == 0;
}

static bool write_if_changed(const char *path, struct offcut_span text, struct offcut_error *err)
{
    struct offcut_view old = { 0 };
    bool same = offcut_file_is_regular(path) && offcut_view_open(path, &old, err) &&
                offcut_span_equal(old.bytes, text);
    offcut_view_close(&old);
    return same || offcut_file_write(path, text, err);
}

static bool write_parts(struct split_module *module, const char *dir, struct offcut_set *names, json_t *parts,
                        struct offcut_error *err)
{
    const struct offcut_partition *partition =
        module->is_ptx ? &module->ptx.partition : &module->ir.partition;
    struct offcut_buf text = { 0 }, path = { 0 };
    bool ok = true;
    for (uint32_t i = 0; ok && i < partition->part_count; i++) {
        offcut_buf_resize(&text, 0);
        offcut_buf_resize(&path, 0);
        offcut_buf_printf(&path, "%s/part-%08x.%s", dir, partition->parts[i].id,
                          module->is_ptx ? "ptx" : "ll");
        const char *name = offcut_path_name(offcut_buf_text(&path));
        offcut_set_add(names, offcut_span_of(name));
        ok = offcut_buf_ok(&path, err) && offcut_strv_ok(&names->list, err) &&
             (module->is_ptx ? offcut_ptx_split_part(&module->ptx, i, &text, err)
                             : offcut_ir_writer_part(module->ir.writer, i, &text, NULL, err)) &&
             write_if_changed(path.data, offcut_buf_span(&text), err);
        json_t *part = json_pack("{s:s, s:o, s:I}", "name", name, "file", offcut_json_text(path.data),
                                 "bytes", (json_int_t)text.size);
        int failed = json_object_update_new(part, module->is_ptx ? offcut_split_explain_ptx(&module->ptx, i)
                                                                 : offcut_split_explain(&module->ir, i));
        failed |= json_array_append_new(parts, part);
        ok = ok && (!failed || offcut_fail_memory(err));
    }
    offcut_buf_free(&text);
    offcut_buf_free(&path);
    return ok;
}

static bool remove_stale_parts(const struct split_module *module, const char *dir,
                               const struct offcut_set *names, struct offcut_error *err)
{
    DIR *listing = opendir(dir);
    if (!listing)
        return offcut_fail_errno(err, dir, "list the folder");
    bool ok = true;
    for (const struct dirent *file; ok && (file = readdir(listing));)
        if (is_part_name(module, file->d_name) && !offcut_set_has(names, offcut_span_of(file->d_name)))
            ok = unlinkat(dirfd(listing), file->d_name, 0) == 0 ||
                 offcut_fail_errno(err, dir, "remove an old part");
    closedir(listing);
    return ok;
}

/* Such a module would be replaced or removed with the old parts. */
static bool is_old_part(const struct split_module *module, const char *path, const char *dir)
{
    struct offcut_buf duplicate = { 0 };
    struct stat a, b;
    offcut_buf_printf(&duplicate, "%s/%s", dir, offcut_path_name(path));
    bool same = is_part_name(module, offcut_path_name(path)) && stat(path, &a) == 0 &&
                stat(offcut_buf_text(&duplicate), &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
    offcut_buf_free(&duplicate);
    return same;
}

static json_t *describe(const struct split_module *module, const char *path, json_t *parts)
{
    if (!module->is_ptx)
        return json_pack("{s:o, s:o, s:O}", "module", offcut_json_text(path), "triple",
                         offcut_json_span(module->ir.ir.triple), "parts", parts);
    const struct offcut_ptx *ptx = &module->ptx.ptx;
    return json_pack("{s:o, s:s, s:o, s:O}", "module", offcut_json_text(path), "triple",
                     offcut_span_is(ptx->address_size, "64") ? "nvptx64-nvidia-cuda" : "nvptx-nvidia-cuda",
                     "target", offcut_json_span(ptx->target), "parts", parts);
}

static bool add_bottleneck(const struct split_module *module, bool counted, json_t **description)
{
    json_t *accounts = module->is_ptx ? offcut_bottleneck_accounts(&module->ptx.graph, &module->ptx.partition,
                                                                   OFFCUT_DIALECT_PTX, counted)
                                      : offcut_split_accounts(&module->ir);
    bool ok =
        accounts && json_object_set_new(*description, "bottleneck", offcut_bottleneck_pick(accounts)) == 0;
    json_decref(accounts);
    if (!ok) {
        json_decref(*description);
        *description = NULL;
    }
    return ok;
}

bool offcut_split_file(const char *path, const char *disassembler, const struct offcut_split_options *options,
                       const char *dir, json_t **out, struct offcut_error *err)
{
    struct offcut_view view;
    if (!offcut_view_open(path, &view, err))
        return false;
    struct offcut_buf converted = { 0 };
    struct split_module module = { .is_ptx = offcut_ptx_detect(view.bytes) };
    struct offcut_set names = { 0 };
    json_t *parts = json_array();
    bool is_bitcode = offcut_bitcode_detect(view.bytes);
    bool ok =
        (!is_old_part(&module, path, dir) ||
         offcut_fail(err, OFFCUT_EUSAGE, "%s: is itself a part in %s; name another folder", path, dir)) &&
        (!is_bitcode || offcut_bitcode_to_text(path, view.bytes, disassembler, &converted, err));
    struct offcut_span text = is_bitcode ? offcut_buf_span(&converted) : view.bytes;
    ok = ok &&
         (module.is_ptx ? offcut_ptx_split_open(path, text, options->parts, &module.ptx, err)
                        : offcut_split_open(path, text, options, &module.ir, err)) &&
         offcut_dir_make(dir, err) && write_parts(&module, dir, &names, parts, err) &&
         remove_stale_parts(&module, dir, &names, err) &&
         (((*out = describe(&module, path, parts)) && add_bottleneck(&module, options->parts != 0, out)) ||
          offcut_fail_memory(err));
    json_decref(parts);
    offcut_set_free(&names);
    offcut_split_close(&module.ir);
    offcut_ptx_split_close(&module.ptx);
    offcut_buf_free(&converted);
    offcut_view_close(&view);
    return ok;
}

bool offcut_split_is_ptx_file(const char *path)
{
    struct offcut_view view = { 0 };
    struct offcut_error ignored;
    bool is_ptx = offcut_file_is_regular(path) && offcut_view_open(path, &view, &ignored) &&
                  offcut_ptx_detect(view.bytes);
    offcut_view_close(&view);
    return is_ptx;
}

bool offcut_split_join_files(const struct offcut_strv *paths, const char *output, struct offcut_error *err)
{
    struct offcut_view *views = calloc(paths->count + 1, sizeof *views);
    struct offcut_ptx_input *parts = calloc(paths->count + 1, sizeof *parts);
    struct offcut_buf module = { 0 };
    bool ok = (views && parts) || offcut_fail_memory(err);
    for (size_t i = 0; ok && i < paths->count; i++) {
        const char *path = paths->items[i];
        ok = offcut_view_open(path, &views[i], err) &&
             (offcut_ptx_detect(views[i].bytes) ||
              offcut_fail(
                  err, OFFCUT_EFORMAT,
                  "%s: is not PTX, as other parts are; PTX cannot be joined with AMD objects or cubins",
                  path));
        parts[i] = (struct offcut_ptx_input){ path, views[i].bytes };
    }
    const struct offcut_ptx_join join = { .parts = parts, .count = paths->count };
    ok = ok && offcut_ptx_join(&join, &module, err) &&
         offcut_file_write(output, offcut_buf_span(&module), err);
    for (size_t i = 0; views && i < paths->count; i++)
        offcut_view_close(&views[i]);
    free(views);
    free(parts);
    offcut_buf_free(&module);
    return ok;
}
