/* PTX has no resources until it is compiled, so only its kernels' names, parameters and text are known. */
#include "check/calls.h"
#include "check/code.h"
#include "format/nvidia/ptx_image.h"
#include "ptx/lexer.h"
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

/* Of a type such as .u64; 0 for any other word. */
static uint64_t size_of_type(struct offcut_span word)
{
    bool is_type = word.size > 2 && word.data[0] == '.' && strchr("busf", word.data[1]);
    uint32_t bits = is_type ? offcut_ptx_integer((struct offcut_span){ word.data + 2, word.size - 2 }) : 0;
    return bits == UINT32_MAX ? 0 : bits / 8;
}

/* Their sizes, as nv_cubin.c writes them. NULL if one has a type of no stated size, such as a texture. */
static const char *read_parameters(struct offcut_check *check, struct offcut_span text)
{
    struct offcut_ptx_tokens in = { text.data, text.data + text.size };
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
            size = size ? size : size_of_type(token);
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

enum kind { FUNCTION, KERNEL, VARIABLE };

static void add_function(struct ptx_functions *module, struct offcut_span name, struct offcut_span text,
                         enum kind kind)
{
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
    struct offcut_checked_kernel *kernel = kind == KERNEL ? offcut_check_add_kernel(check, name) : NULL;
    if (kernel) {
        kernel->arguments = read_parameters(check, text);
        kernel->figures[OFFCUT_FIGURE_CODE_SIZE] = (uint32_t)text.size;
    }
    (void)offcut_check_has(check, offcut_map_put(&module->by_name, name, (uint32_t)module->count));
    items[module->count++] =
        (struct ptx_function){ text, kernel ? (uint32_t)check->kernel_count - 1 : OFFCUT_NONE,
                               kind == VARIABLE };
}

/* After the directive that opens a definition: the first identifier outside parentheses. */
static struct offcut_span take_name(struct offcut_ptx_tokens *in)
{
    struct offcut_span token;
    for (long depth = 0; (token = offcut_ptx_tokens_next(in)).size;) {
        depth += (token.data[0] == '(') - (token.data[0] == ')');
        if (depth == 0 && offcut_ptx_is_name(token))
            break;
    }
    return token;
}

/* False for a declaration. After a string, a semicolon only ends a .pragma. */
static bool take_body(struct offcut_ptx_tokens *in)
{
    size_t depth = 0;
    for (struct offcut_span token, last = { 0 }; (token = offcut_ptx_tokens_next(in)).size; last = token) {
        if (token.data[0] == '{')
            depth++;
        else if (token.data[0] == '}' && depth-- <= 1)
            return true;
        else if (token.data[0] == ';' && depth == 0 && !offcut_span_starts(last, "\""))
            break;
    }
    return false;
}

/* To the semicolon. True if an identifier came before it. */
static bool take_value(struct offcut_ptx_tokens *in)
{
    bool has_value = false, has_name = false;
    for (struct offcut_span token; (token = offcut_ptx_tokens_next(in)).size && token.data[0] != ';';) {
        has_value |= token.data[0] == '=';
        has_name |= has_value && offcut_ptx_is_name(token);
    }
    return has_name;
}

static void read_functions(struct ptx_functions *module, struct offcut_span text)
{
    struct offcut_ptx_tokens in = offcut_ptx_tokens_open(text);
    bool has_variables = false;
    for (struct offcut_span token; !module->check->failed && (token = offcut_ptx_tokens_next(&in)).size;) {
        bool is_kernel = offcut_span_is(token, ".entry");
        bool is_variable = offcut_span_is(token, ".global") || offcut_span_is(token, ".const");
        has_variables |= is_variable;
        if (!is_kernel && !is_variable && !offcut_span_is(token, ".func"))
            continue;
        struct offcut_span name = take_name(&in);
        const char *start = in.at;
        if (is_variable ? take_value(&in) : take_body(&in))
            add_function(module, name, offcut_span_between(start, in.at),
                         is_kernel     ? KERNEL
                         : is_variable ? VARIABLE
                                       : FUNCTION);
        else if (!is_variable)
            (void)offcut_check_has(module->check, offcut_map_put(&module->declared, name, 0));
    }
    offcut_latest_image(module->check)->is_idle = module->count == 0 && !has_variables;
}

/* After .loc: FILE LINE COLUMN [, function_name LABEL [+ N], inlined_at FILE LINE COLUMN] */
static void skip_location(struct offcut_ptx_tokens *in)
{
    for (;;) {
        for (unsigned i = 0; i < 3; i++)
            (void)offcut_ptx_tokens_next(in);
        struct offcut_ptx_tokens ahead = *in;
        if (!offcut_span_is(offcut_ptx_tokens_next(&ahead), ","))
            return;
        for (struct offcut_span token;
             (token = offcut_ptx_tokens_next(in)).size && !offcut_span_is(token, "inlined_at");)
            continue;
    }
}

/* Labels, parameters, strings and variables are numbered by their first use, for their names are addresses.
 * Line information is left out, and so is all of a variable but what it refers to. */
static void trace_function(const struct ptx_functions *module, const struct ptx_function *function,
                           struct offcut_calls *calls)
{
    struct offcut_ptx_tokens in = { function->text.data, function->text.data + function->text.size };
    struct offcut_map seen = { 0 };
    struct offcut_buf code = { 0 };
    for (struct offcut_span token; (token = offcut_ptx_tokens_next(&in)).size;) {
        uint32_t callee = offcut_map_get(&module->by_name, token);
        bool is_name =
            (token.data[0] == '$' || token.data[0] == '_' || offcut_span_starts(token, "prototype_")) &&
            offcut_map_get(&module->declared, token) == OFFCUT_NONE;
        if (offcut_span_is(token, ".loc")) {
            skip_location(&in);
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
