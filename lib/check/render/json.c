/* The schema is in the manual. Keys may be added; none is renamed or removed. */
#include "check/render/render.h"

#include "check/needs.h"

static int add_piece(const char *text, size_t size, void *out)
{
    offcut_buf_add(out, text, size);
    return 0;
}

void offcut_render_value(const char *before, json_t *value, struct offcut_buf *out)
{
    offcut_buf_add_text(out, before);
    out->failed |= !value || json_dump_callback(value, add_piece, out, JSON_ENCODE_ANY) != 0;
    json_decref(value);
}

static json_t *number_or_null(uint32_t value)
{
    return value == OFFCUT_NONE ? json_null() : json_integer(value);
}

/* Takes over the value. NULL in either gives NULL. */
static json_t *with(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) == 0)
        return object;
    json_decref(object);
    return NULL;
}

static json_t *with_location(const struct offcut_check *check, json_t *object,
                             const struct offcut_location *location)
{
    object = with(object, "file", offcut_json_text(location->path));
    object = with(object, "member", offcut_json_text(location->member));
    object = with(object, "bundle", number_or_null(location->bundle));
    object = with(object, "offset",
                  location->bundle == OFFCUT_NONE ? json_null() : json_integer((json_int_t)location->offset));
    object = with(object, "architecture", offcut_json_text(location->target));
    object = with(object, "kernel", offcut_json_text(offcut_check_readable(check, location->name)));
    return with(object, "symbol", offcut_json_text(offcut_check_name(check, location->name)));
}

static json_t *finding_json(const struct offcut_check *check, const struct offcut_finding *finding)
{
    json_t *object = json_pack("{ss ss}", "id", offcut_rules[finding->rule].id, "severity",
                               offcut_severity_name(offcut_check_severity(check, finding->rule)));
    json_t *affected = json_array();
    const struct offcut_image *image =
        finding->affected == OFFCUT_NONE ? NULL : &check->images[finding->affected];
    for (size_t i = 0; affected && image && i < image->kernel_count; i++) {
        if (json_array_append_new(affected, offcut_json_text(offcut_check_readable(
                                                check, check->kernels[image->first_kernel + i].name)))) {
            json_decref(affected);
            affected = NULL;
        }
    }
    object =
        with(with_location(check, object, &finding->location), "message", offcut_json_text(finding->text));
    return with(with(object, "advice", json_string(offcut_rules[finding->rule].advice)), "affected",
                affected);
}

static json_t *need_json(const struct offcut_checked_file *file, enum offcut_vendor vendor)
{
    const struct offcut_need *need = &file->needs[vendor];
    if (!need->version)
        return json_null();
    return json_pack("{ss ss sb}", "version", offcut_need_number(vendor, need->version).text, "cause",
                     need->cause, "lower_bound", offcut_need_is_lower_bound(vendor, need->version));
}

static json_t *comparison_json(const struct offcut_comparison *comparison)
{
    if (!comparison->was_made)
        return json_null();
    return json_pack("{sI sI sI sI sI}", "compared", (json_int_t)comparison->paired, "same_resources",
                     (json_int_t)comparison->same_resources, "same_instructions",
                     (json_int_t)comparison->same_instructions, "lost", (json_int_t)comparison->lost, "added",
                     (json_int_t)comparison->added);
}

void offcut_render_json_head(const struct offcut_check *check, struct offcut_buf *out)
{
    struct offcut_summary summary = offcut_check_summary(check);
    offcut_buf_printf(out, "\"schema\": %d,\n\"verdict\": \"%s\",\n", OFFCUT_CHECK_SCHEMA,
                      offcut_outcome_name(summary.outcome));
    offcut_buf_printf(out,
                      "\"counts\": {\"errors\": %zu, \"warnings\": %zu, \"notes\": %zu, \"ignored\": %zu},\n",
                      summary.counts[OFFCUT_ERROR], summary.counts[OFFCUT_WARNING],
                      summary.counts[OFFCUT_NOTE], summary.ignored);
    offcut_render_value("\"comparison\": ", comparison_json(&check->comparison), out);
    offcut_buf_add_text(out, ",\n\"files\": [");
    for (size_t i = 0; i < check->file_count; i++) {
        const struct offcut_checked_file *file = &check->files[i];
        offcut_render_value(i ? ",\n  " : "\n  ",
                            json_pack("{so so so}", "path", offcut_json_text(file->path), "min_rocm",
                                      need_json(file, OFFCUT_VENDOR_AMD), "min_driver",
                                      need_json(file, OFFCUT_VENDOR_NVIDIA)),
                            out);
    }
    offcut_buf_add_text(out, "],\n\"findings\": [");
    for (size_t i = 0; i < check->finding_count; i++)
        offcut_render_value(i ? ",\n  " : "\n  ", finding_json(check, &check->findings[i]), out);
    offcut_buf_add_text(out, "],\n");
}

static json_t *kernel_json(const struct offcut_check *check, const struct offcut_checked_kernel *kernel)
{
    struct offcut_location location = offcut_check_kernel_location(check, kernel);
    json_t *object = with_location(check, json_object(), &location);
    for (size_t f = 0; f < OFFCUT_FIGURE_COUNT; f++)
        object = with(object, offcut_figures[f].name, number_or_null(kernel->figures[f]));
    return with(object, "arguments", offcut_json_text(kernel->arguments));
}

void offcut_render_json(const struct offcut_check *check, struct offcut_buf *out)
{
    offcut_buf_add_text(out, "{\n");
    offcut_render_json_head(check, out);
    offcut_buf_add_text(out, "\"kernels\": [");
    for (size_t i = 0; i < check->kernel_count; i++)
        offcut_render_value(i ? ",\n  " : "\n  ", kernel_json(check, &check->kernels[i]), out);
    offcut_buf_add_text(out, "]\n}\n");
}
