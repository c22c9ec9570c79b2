#include "split/folder.h"

#include "base/file.h"
#include "split/bitcode.h"

#include <dirent.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#define HEX "[0-9a-f]"
#define PART_PATTERN "part-" HEX HEX HEX HEX HEX HEX HEX HEX ".ll"

static bool write_if_changed(const char *path, struct offcut_span text, struct offcut_error *err)
{
    struct offcut_view old = { 0 };
    bool same = offcut_file_is_regular(path) && offcut_view_open(path, &old, err) &&
                offcut_span_equal(old.bytes, text);
    offcut_view_close(&old);
    return same || offcut_file_write(path, text, err);
}

static bool write_parts(const struct offcut_split *split, const char *dir, struct offcut_set *names,
                        json_t *parts, struct offcut_error *err)
{
    struct offcut_buf text = { 0 }, path = { 0 };
    bool ok = true;
    for (uint32_t i = 0; ok && i < split->partition.part_count; i++) {
        offcut_buf_resize(&text, 0);
        offcut_buf_resize(&path, 0);
        offcut_buf_printf(&path, "%s/part-%08x.ll", dir, split->partition.parts[i].id);
        const char *name = offcut_path_name(offcut_buf_text(&path));
        offcut_set_add(names, offcut_span_of(name));
        ok = offcut_buf_ok(&path, err) && offcut_strv_ok(&names->list, err) &&
             offcut_ir_writer_part(split->writer, i, &text, NULL, err) &&
             write_if_changed(path.data, offcut_buf_span(&text), err);
        json_t *part = json_pack("{s:s, s:o, s:I}", "name", name, "file", offcut_json_text(path.data),
                                 "bytes", (json_int_t)text.size);
        int failed = json_object_update_new(part, offcut_split_explain(split, i));
        failed |= json_array_append_new(parts, part);
        ok = ok && (!failed || offcut_fail_memory(err));
    }
    offcut_buf_free(&text);
    offcut_buf_free(&path);
    return ok;
}

static bool remove_stale_parts(const char *dir, const struct offcut_set *names, struct offcut_error *err)
{
    DIR *listing = opendir(dir);
    if (!listing)
        return offcut_fail_errno(err, dir, "list the folder");
    bool ok = true;
    for (const struct dirent *file; ok && (file = readdir(listing));)
        if (fnmatch(PART_PATTERN, file->d_name, 0) == 0 &&
            !offcut_set_has(names, offcut_span_of(file->d_name)))
            ok = unlinkat(dirfd(listing), file->d_name, 0) == 0 ||
                 offcut_fail_errno(err, dir, "remove an old part");
    closedir(listing);
    return ok;
}

/* Such a module would be replaced or removed with the old parts. */
static bool is_old_part(const char *path, const char *dir)
{
    struct offcut_buf twin = { 0 };
    struct stat a, b;
    offcut_buf_printf(&twin, "%s/%s", dir, offcut_path_name(path));
    bool same = fnmatch(PART_PATTERN, offcut_path_name(path), 0) == 0 && stat(path, &a) == 0 &&
                stat(offcut_buf_text(&twin), &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
    offcut_buf_free(&twin);
    return same;
}

bool offcut_split_file(const char *path, const char *disassembler, const struct offcut_split_options *options,
                       const char *dir, json_t **out, struct offcut_error *err)
{
    if (is_old_part(path, dir))
        return offcut_fail(err, OFFCUT_EUSAGE, "%s: is itself a part in %s; name another folder", path, dir);
    struct offcut_view view;
    if (!offcut_view_open(path, &view, err))
        return false;
    struct offcut_buf converted = { 0 };
    struct offcut_split split = { 0 };
    struct offcut_set names = { 0 };
    json_t *parts = json_array();
    bool is_bitcode = offcut_bitcode_detect(view.bytes);
    bool ok = (!is_bitcode || offcut_bitcode_to_text(path, view.bytes, disassembler, &converted, err)) &&
              offcut_split_open(path, is_bitcode ? offcut_buf_span(&converted) : view.bytes, options, &split,
                                err) &&
              offcut_dir_make(dir, err) && write_parts(&split, dir, &names, parts, err) &&
              remove_stale_parts(dir, &names, err) &&
              ((*out = json_pack("{s:o, s:o, s:O}", "module", offcut_json_text(path), "triple",
                                 offcut_json_span(split.ir.triple), "parts", parts)) ||
               offcut_fail_memory(err));
    json_decref(parts);
    offcut_set_free(&names);
    offcut_split_close(&split);
    offcut_buf_free(&converted);
    offcut_view_close(&view);
    return ok;
}
