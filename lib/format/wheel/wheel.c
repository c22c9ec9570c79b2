#include "format/wheel/wheel.h"

#include "format/scan.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <strings.h>

#define METADATA ".dist-info/"

bool offcut_wheel_is_good_name(const char *name)
{
    return fnmatch("*-*-*-*-*-*-*", name, 0) != 0 &&
           (fnmatch("*-*-*-*-*-*", name, 0) == 0 ? fnmatch("?*-?*-[0-9]*-?*-?*-?*.whl", name, 0)
                                                 : fnmatch("?*-?*-?*-?*-?*.whl", name, 0)) == 0;
}

bool offcut_wheel_is_metadata(const char *member, const char *file)
{
    const char *slash = strchr(member, '/');
    return slash && (size_t)(slash + 1 - member) > strlen(METADATA) &&
           offcut_starts(slash + 1 - strlen(METADATA), METADATA) && strcmp(slash + 1, file) == 0;
}

bool offcut_wheel_is_folder(const char *member)
{
    return !*offcut_path_name(member);
}

bool offcut_wheel_detect(struct offcut_span bytes, const char *path)
{
    if (!offcut_span_starts(bytes, "PK\3\4"))
        return false;
    const char *extension = strrchr(path, '.');
    if (extension && strcasecmp(extension, ".whl") == 0)
        return true;
    struct offcut_zip zip;
    struct offcut_error ignored;
    bool is_open = offcut_zip_open(bytes, &zip, &ignored), found = false;
    for (size_t i = 0; is_open && !found && i < zip.count; i++)
        found = offcut_wheel_is_metadata(zip.members[i].name, "WHEEL");
    offcut_zip_close(&zip);
    return found;
}

/* Sets *out to where the member would be installed, with no empty part or "." in it. False if that may be
 * outside the folder, on Windows too. */
static bool normalise(const char *name, struct offcut_buf *out)
{
    static const char slashes[] = "/\\";
    offcut_buf_resize(out, 0);
    if (strspn(name, slashes) || (*name && name[1] == ':' && strspn(name + 2, slashes)))
        return false;
    while (*name) {
        struct offcut_span part = { name, strcspn(name, slashes) };
        if (offcut_span_is(part, ".."))
            return false;
        if (!offcut_span_is(part, ".")) {
            offcut_buf_add_text(out, out->size ? "/" : "");
            offcut_buf_add_span(out, part);
        }
        name += part.size + strspn(name + part.size, slashes);
    }
    return true;
}

static bool fail_member(const char *name, const char *fault, struct offcut_error *err)
{
    return offcut_fail(err, OFFCUT_EFORMAT, "%.300s: %s", name, fault);
}

static bool add_name(const char *name, struct offcut_set *files, struct offcut_buf *path,
                     struct offcut_error *err)
{
    if (strlen(name) >= PATH_MAX)
        return fail_member(name, "its name is too long for a path", err);
    if (!normalise(name, path))
        return fail_member(name, "its name leads out of the wheel", err);
    bool is_new = offcut_wheel_is_folder(name) || offcut_set_add(files, offcut_buf_span(path));
    return offcut_buf_ok(path, err) && offcut_strv_ok(&files->list, err) &&
           (is_new || fail_member(name, "the wheel has two files of this name", err));
}

/* Below a link, it would be written to wherever that leads. */
static bool check_parents(const char *name, const struct offcut_set *files, struct offcut_buf *path,
                          struct offcut_error *err)
{
    (void)normalise(name, path);
    for (size_t i = 0; i < path->size; i++)
        if (path->data[i] == '/' && offcut_set_has(files, (struct offcut_span){ path->data, i }))
            return fail_member(name, "it lies below a link or a file of the wheel", err);
    return offcut_buf_ok(path, err);
}

static bool check_names(const struct offcut_zip *zip, struct offcut_error *err)
{
    struct offcut_set files = { 0 };
    struct offcut_buf path = { 0 };
    bool ok = true;
    for (size_t i = 0; ok && i < zip->count; i++)
        ok = add_name(zip->members[i].name, &files, &path, err);
    for (size_t i = 0; ok && i < zip->count; i++)
        ok = check_parents(zip->members[i].name, &files, &path, err);
    offcut_buf_free(&path);
    offcut_set_free(&files);
    return ok;
}

uint64_t offcut_wheel_size(const struct offcut_zip *zip)
{
    uint64_t total = 0;
    for (size_t i = 0; i < zip->count; i++)
        total = zip->members[i].size > UINT64_MAX - total ? UINT64_MAX : total + zip->members[i].size;
    return total;
}

static bool check_size(const struct offcut_zip *zip, uint64_t limit, struct offcut_error *err)
{
    uint64_t total = offcut_wheel_size(zip);
    return total <= limit ||
           offcut_fail(err, OFFCUT_EFORMAT,
                       "the wheel unpacks to %" PRIu64 " bytes, which is more than the limit of %" PRIu64
                       "; raise it with --max-size",
                       total, limit);
}

bool offcut_wheel_open(struct offcut_span bytes, uint64_t limit, struct offcut_zip *out,
                       struct offcut_error *err)
{
    return offcut_zip_open(bytes, out, err) && offcut_zip_check(out, err) && check_size(out, limit, err) &&
           check_names(out, err);
}

bool offcut_wheel_select(const char *wheel, const char *member, const struct offcut_strv *excluded,
                         struct offcut_buf *out)
{
    size_t lead = strlen(wheel) + 1;
    offcut_buf_resize(out, 0);
    offcut_buf_printf(out, "%s/%s", wheel, member);
    for (size_t i = 0; excluded && !out->failed && i < excluded->count; i++) {
        size_t length = strlen(excluded->items[i]);
        if (strstr(out->data + (lead > length ? lead - length : 0), excluded->items[i]))
            return false;
    }
    return true;
}

bool offcut_wheel_scan(struct offcut_span bytes, const struct offcut_inventory_options *options,
                       struct offcut_inventory *out, struct offcut_error *err)
{
    *out = (struct offcut_inventory){ .kind = OFFCUT_FILE_WHEEL };
    struct offcut_zip zip;
    struct offcut_buf contents = { 0 };
    bool ok = offcut_wheel_open(bytes, options->limit, &zip, err);
    for (size_t i = 0; ok && i < zip.count; i++) {
        const char *name = zip.members[i].name;
        ok = offcut_zip_read(&zip, i, &contents, err)
                 ? offcut_inventory_add_file(name, offcut_buf_span(&contents), options, out, err)
                 : offcut_fail(err, err->code, "%.300s: %s", name, err->text);
    }
    offcut_buf_free(&contents);
    offcut_zip_close(&zip);
    return ok;
}
