#include "repack/repack.h"

#include "format/packed.h"
#include "format/wheel/wheel.h"
#include "repack/wheel.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct repack_job {
    const char *input;
    struct offcut_view view;
    const struct offcut_repack_options *options;
    bool is_wheel;
    struct offcut_wheel_input wheel;
};

static bool fail_for(const char *path, struct offcut_error *err)
{
    return offcut_fail(err, err->code, "%s: %s", path, err->text);
}

static bool verify(const struct offcut_input *input, const struct offcut_repack_options *options,
                   const struct offcut_pieces *contents, const struct offcut_product *product,
                   struct offcut_error *err)
{
    struct offcut_view written = { 0 };
    bool ok = offcut_output_read_back(&product->output, &written, err) &&
              offcut_input_verify(input, &written, options, err) &&
              (offcut_view_holds(&written, contents, input->view) ||
               offcut_fail(err, OFFCUT_EIO, "it does not hold the bytes that were written"));
    offcut_view_close(&written);
    return ok || offcut_output_fail_check(&product->output, err);
}

static bool write_file(const struct repack_job *job, const struct offcut_repack_options *options,
                       struct offcut_product *product, struct offcut_error *err)
{
    struct offcut_input input = { 0 };
    struct offcut_pieces contents = { 0 };
    bool ok = (offcut_input_read(&job->view, options->limit, &input, err) &&
               offcut_input_repack(&input, options, &contents, &product->result, err)) ||
              fail_for(job->input, err);
    ok = ok && offcut_output_write(&product->output, &contents, &job->view, err) &&
         verify(&input, options, &contents, product, err);
    offcut_pieces_free(&contents);
    offcut_input_free(&input);
    return ok;
}

/* Does all but give the output its name. */
static bool produce(const struct repack_job *job, const struct offcut_repack_options *options,
                    struct offcut_product *product, struct offcut_error *err)
{
    return offcut_buf_ok(&product->path, err) &&
           offcut_output_open(product->path.data, &product->output, err) &&
           (job->is_wheel
                ? offcut_wheel_input_repack(&job->wheel, options, &product->output, &product->result, err)
                : write_file(job, options, product, err)) &&
           offcut_output_take_after(&product->output, job->input, err);
}

static bool make_products(size_t count, struct offcut_products *out, struct offcut_error *err)
{
    out->items = calloc(count + 1, sizeof *out->items);
    out->count = out->items ? count : 0;
    return out->items || offcut_fail_memory(err);
}

/* A link that is given as both input and output stays a link. Any other is replaced, not written through. */
static bool repack_one(const struct repack_job *job, const char *output, struct offcut_products *out,
                       struct offcut_error *err)
{
    struct stat from, to;
    if (!make_products(1, out, err))
        return false;
    bool same_link = lstat(job->input, &from) == 0 && lstat(output, &to) == 0 && S_ISLNK(to.st_mode) &&
                     from.st_dev == to.st_dev && from.st_ino == to.st_ino;
    char *resolved = same_link ? realpath(output, NULL) : NULL;
    offcut_buf_add_text(&out->items->path, resolved ? resolved : output);
    free(resolved);
    return produce(job, job->options, out->items, err);
}

/* pip reads a wheel's project, version and platform from its name, so a folder may stand for that name. */
static bool repack_wheel(const struct repack_job *job, const char *output, struct offcut_products *out,
                         struct offcut_error *err)
{
    struct stat info;
    const char *name = offcut_path_name(job->input), *new_name = offcut_path_name(output);
    bool exists = stat(output, &info) == 0;
    if (*new_name && !(exists && S_ISDIR(info.st_mode))) {
        bool ok = repack_one(job, output, out, err);
        if (ok && strcmp(name, new_name) != 0 && !offcut_wheel_is_good_name(new_name))
            offcut_strv_printf(&out->items->result.warnings,
                               "pip refuses a wheel of this name; give -o a folder, to keep the name %s",
                               name);
        return ok;
    }
    struct offcut_buf path = { 0 };
    offcut_buf_printf(&path, "%s%s%s", output, *new_name ? "/" : "", name);
    bool ok =
        offcut_buf_ok(&path, err) && offcut_dir_make(output, err) && repack_one(job, path.data, out, err);
    offcut_buf_free(&path);
    if (!ok && !exists) {
        offcut_products_free(out);
        (void)rmdir(output);
    }
    return ok;
}

static bool list_devices(const struct repack_job *job, struct offcut_set *names, struct offcut_error *err)
{
    uint64_t limit = job->options->limit;
    if (job->is_wheel)
        return offcut_wheel_input_devices(&job->wheel, limit, names, err);
    struct offcut_input input;
    bool ok =
        offcut_input_read(&job->view, limit, &input, err) && offcut_input_devices(&input, limit, names, err);
    offcut_input_free(&input);
    return ok || fail_for(job->input, err);
}

static bool find_devices(const struct repack_job *job, struct offcut_targets *out, struct offcut_error *err)
{
    struct offcut_set names = { 0 };
    bool ok = list_devices(job, &names, err);
    if (ok && !names.list.count)
        ok = offcut_fail(err, OFFCUT_EUNSUPPORTED, "%s: it has no device code to part by architecture",
                         job->input);
    for (size_t i = 0; ok && i < names.list.count; i++)
        ok = offcut_targets_parse(names.list.items[i], out, err) || fail_for(job->input, err);
    offcut_set_free(&names);
    return ok;
}

/* A colon would cut the folder's name in two on a search path. */
static bool make_folder(const char *parent, const struct offcut_target *target, struct offcut_buf *path,
                        struct offcut_error *err)
{
    struct offcut_arch_name name = offcut_target_name(target);
    for (char *colon = strchr(name.text, ':'); colon; colon = strchr(colon, ':'))
        *colon = '-';
    offcut_buf_printf(path, "%s/%s", parent, name.text);
    return offcut_buf_ok(path, err) && offcut_dir_make(path->data, err);
}

/* Takes away the folders that a failure has left empty. */
static void remove_folders(const char *parent, struct offcut_products *products)
{
    for (size_t i = 0; i < products->count; i++) {
        struct offcut_product *product = &products->items[i];
        if (!product->output.path.data)
            continue;
        offcut_output_discard(&product->output);
        offcut_buf_resize(&product->path, offcut_path_dir(product->path.data).size);
        (void)rmdir(product->path.data);
    }
    if (parent)
        (void)rmdir(parent);
}

static bool spares_input(const struct repack_job *job, const char *output, struct offcut_error *err)
{
    struct stat from, to;
    return stat(job->input, &from) != 0 || lstat(output, &to) != 0 || from.st_dev != to.st_dev ||
           from.st_ino != to.st_ino ||
           offcut_fail(err, OFFCUT_EUNSUPPORTED,
                       "%s: it would be replaced by one of its own parts; name another folder", job->input);
}

static bool repack_each(const struct repack_job *job, const char *folder, struct offcut_products *out,
                        struct offcut_error *err)
{
    struct offcut_targets found = { 0 };
    struct offcut_repack_options options = *job->options;
    bool is_new = access(folder, F_OK) != 0;
    bool ok = options.target_count || find_devices(job, &found, err);
    const struct offcut_target *targets = options.target_count ? options.targets : found.items;
    ok = ok && make_products(options.target_count ? options.target_count : found.count, out, err);
    options.target_count = 1;
    for (size_t i = 0; ok && i < out->count; i++) {
        struct offcut_product *product = &out->items[i];
        product->target = targets[i];
        options.targets = &targets[i];
        ok = make_folder(folder, &targets[i], &product->path, err);
        offcut_buf_printf(&product->path, "/%s", offcut_path_name(job->input));
        ok = ok && spares_input(job, offcut_buf_text(&product->path), err) &&
             produce(job, &options, product, err);
    }
    if (!ok)
        remove_folders(is_new ? folder : NULL, out);
    offcut_targets_free(&found);
    return ok;
}

static bool open_input(struct repack_job *job, bool per_arch, struct offcut_error *err)
{
    if (!offcut_view_open(job->input, &job->view, err))
        return false;
    job->is_wheel = offcut_wheel_detect(job->view.bytes, job->input);
    if (job->is_wheel)
        return offcut_wheel_input_read(job->view.bytes, job->input, job->options, &job->wheel, err);
    const char *format = offcut_packed_format(job->view.bytes, NULL);
    if (format)
        return offcut_fail(err, OFFCUT_EUNSUPPORTED,
                           "%s: not examined: it is %s, which must be unpacked first", job->input, format);
    return !(per_arch || job->options->target_count) || offcut_require_separate_units(job->view.bytes, err) ||
           fail_for(job->input, err);
}

bool offcut_repack(const char *input, const char *output, bool per_arch,
                   const struct offcut_repack_options *options, struct offcut_products *out,
                   struct offcut_error *err)
{
    struct repack_job job = { .input = input, .options = options };
    *out = (struct offcut_products){ 0 };
    bool ok = open_input(&job, per_arch, err) && (per_arch       ? repack_each
                                                  : job.is_wheel ? repack_wheel
                                                                 : repack_one)(&job, output, out, err);
    for (size_t i = 0; ok && i < out->count; i++)
        ok = offcut_output_commit(&out->items[i].output, err);
    offcut_wheel_input_free(&job.wheel);
    offcut_view_close(&job.view);
    return ok;
}

void offcut_products_free(struct offcut_products *products)
{
    for (size_t i = 0; i < products->count; i++) {
        offcut_output_discard(&products->items[i].output);
        offcut_buf_free(&products->items[i].path);
        offcut_strv_free(&products->items[i].result.warnings);
    }
    free(products->items);
    *products = (struct offcut_products){ 0 };
}
