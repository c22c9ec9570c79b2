/* PTX has no resources until it is compiled, so only its kernels' names, parameters and text are known. */
#include "check/calls.h"
#include "check/code.h"
#include "format/nvidia/ptx_image.h"
#include "ptx/reader.h"
#include "target/release.h"

#include <stdlib.h>

/* A .func or .entry with a body; or a variable whose initial value names others, as a virtual table does. */
struct ptx_function {
    struct offcut_span text; /* from after its name */
    uint32_t kernel;         /* in the check, or OFFCUT_NONE */
    bool is_variable;
};

struct ptx_functions {
    struct offcut_check *check;
    struct ptx_function *functions;
    size_t count, capacity;
    struct offcut_map by_name;
    struct offcut_map declared; /* the functions that have a declaration */
};

/* Their sizes, as cubin.c writes them. NULL if one has a type of no stated size, such as a texture. */
static const char *read_parameters(struct offcut_check *check, struct offcut_span text)
{
    struct offcut_ptx_tokens in = offcut_ptx_tokens_of(text);
    struct offcut_buf layout = { 0 };
    uint64_t size = 0;
    bool more = offcut_span_is(offcut_ptx_tokens_next(&in), "("), is_open = false, is_known = true;
    for (struct offcut_span token; more && (token = offcut_ptx_tokens_next(&in)).size;) {
        more = token.data[0] != ')';
        if (token.data[0] == '[') {
            uint32_t count = offcut_ptx_integer(offcut_ptx_tokens_next(&in));
            size = count == UINT32_MAX ? 0 : (uint32_t)size * (uint64_t)count;
        } else if (token.data[0] != ',' && more) {
            is_open = true;
            size = size ? size : offcut_ptx_type_of(token).element_size;
        } else if (is_open) {
            is_known = is_known && size;
            offcut_buf_add_text(&layout, layout.size ? ", " : "");
            offcut_buf_add_decimal(&layout, size);
            size = 0;
        }
    }
    const char *kept = offcut_check_keep(check, offcut_buf_span(&layout));
    (void)offcut_check_has(check, !layout.failed);
    offcut_buf_free(&layout);
    return is_known ? kept : NULL;
}

static void add_function(struct ptx_functions *module, const struct offcut_ptx_item *item)
{
    struct offcut_span name = item->name,
                       text = offcut_span_between(item->tail.data, item->body.data + item->body.size);
    struct offcut_check *check = module->check;
    struct ptx_function *items =
        offcut_check_grow(check, module->functions, &module->capacity, module->count, sizeof *items);
    if (!items)
        return;
    module->functions = items;
    if (offcut_map_get(&module->by_name, name) != OFFCUT_NONE) {
        offcut_check_report(check, OFFCUT_RULE_DUPLICATE_SYMBOL, offcut_latest_image(check)->location,
                            "%.*s is defined more than once", OFFCUT_QUOTE(name));
        return;
    }
    struct offcut_checked_kernel *kernel =
        item->kind == OFFCUT_PTX_ENTRY ? offcut_check_add_kernel(check, name) : NULL;
    if (kernel) {
        kernel->arguments = read_parameters(check, item->params);
        kernel->figures[OFFCUT_FIGURE_CODE_SIZE] = (uint32_t)text.size;
    }
    (void)offcut_check_has(check, offcut_map_put(&module->by_name, name, (uint32_t)module->count));
    items[module->count++] =
        (struct ptx_function){ text, kernel ? (uint32_t)check->kernel_count - 1 : OFFCUT_NONE,
                               item->kind == OFFCUT_PTX_VARIABLE };
}

static bool has_name(struct offcut_span text)
{
    struct offcut_ptx_tokens in = offcut_ptx_tokens_of(text);
    for (struct offcut_span token; (token = offcut_ptx_tokens_next(&in)).size;)
        if (offcut_ptx_is_name(token))
            return true;
    return false;
}

static void read_functions(struct ptx_functions *module, struct offcut_span text)
{
    struct offcut_ptx_reader reader = { .in = offcut_ptx_tokens_open(text) };
    bool has_variables = false;
    for (struct offcut_ptx_item item; !module->check->failed && offcut_ptx_read(&reader, &item);) {
        bool is_function = item.kind == OFFCUT_PTX_FUNCTION || item.kind == OFFCUT_PTX_ENTRY;
        has_variables |= offcut_ptx_is_device_memory(&item);
        if (is_function ? item.body.size != 0 : offcut_ptx_is_device_memory(&item) && has_name(item.body))
            add_function(module, &item);
        else if (is_function)
            (void)offcut_check_has(module->check, offcut_map_put(&module->declared, item.name, 0));
    }
    offcut_latest_image(module->check)->is_idle = module->count == 0 && !has_variables;
}

/* Labels, parameters, strings and variables are numbered by their first use, for their names are addresses.
 * Line information is left out, and so is all of a variable but what it refers to. */
static void trace_function(const struct ptx_functions *module, const struct ptx_function *function,
                           struct offcut_calls *calls)
{
    struct offcut_ptx_tokens in = offcut_ptx_tokens_of(function->text);
    struct offcut_map seen = { 0 };
    struct offcut_buf code = { 0 };
    for (struct offcut_span token; (token = offcut_ptx_tokens_next(&in)).size;) {
        uint32_t callee = offcut_map_get(&module->by_name, token);
        bool is_name =
            (token.data[0] == '$' || token.data[0] == '_' || offcut_span_starts(token, "prototype_")) &&
            offcut_map_get(&module->declared, token) == OFFCUT_NONE;
        if (offcut_span_is(token, ".loc")) {
            (void)offcut_ptx_read_location(&in);
        } else if (callee != OFFCUT_NONE) {
            offcut_calls_refer(calls, callee);
        } else if (function->is_variable) {
            continue;
        } else if (is_name) {
            if (offcut_map_get(&seen, token) == OFFCUT_NONE)
                calls->failed |= !offcut_map_put(&seen, token, (uint32_t)seen.count);
            offcut_buf_add_le(&code, sizeof(uint32_t), offcut_map_get(&seen, token));
        } else {
            offcut_buf_add_span(&code, token);
            offcut_buf_add_char(&code, ' ');
        }
    }
    offcut_calls_add(calls, offcut_buf_span(&code), true);
    calls->failed |= code.failed;
    offcut_buf_free(&code);
    offcut_map_free(&seen);
}

static void trace_calls(const struct ptx_functions *module)
{
    struct offcut_calls calls = { 0 };
    for (size_t i = 0; i < module->count; i++)
        trace_function(module, &module->functions[i], &calls);
    offcut_calls_close(&calls);
    for (uint32_t i = 0; offcut_check_has(module->check, !calls.failed) && i < module->count; i++)
        if (module->functions[i].kernel != OFFCUT_NONE)
            module->check->kernels[module->functions[i].kernel].fingerprint =
                offcut_calls_fingerprint(&calls, i, false);
    offcut_calls_free(&calls);
}

bool offcut_examine_ptx(struct offcut_check *check, struct offcut_span code, struct offcut_error *err)
{
    struct offcut_ptx_image header;
    if (!offcut_ptx_image_read(code, &header, NULL, err))
        return false;
    struct offcut_image *image = offcut_latest_image(check);
    offcut_image_needs(image, offcut_driver_for_ptx(header.major, header.minor), "the version of its PTX");
    if (image->target.nvidia.number && image->target.nvidia.number < header.arch.number)
        offcut_check_report(check, OFFCUT_RULE_TARGET_MISMATCH, image->location, "the code is for %s",
                            offcut_nvarch_name(&header.arch).text);
    struct ptx_functions module = { .check = check };
    read_functions(&module, code);
    if (check->options->fingerprints)
        trace_calls(&module);
    free(module.functions);
    offcut_map_free(&module.by_name);
    offcut_map_free(&module.declared);
    return true;
}
