#include "extract/extract.h"

#include "base/file.h"
#include "cache/inputs/depfile.h"
#include "extract/analysis/context.h"
#include "extract/analysis/math_errors.h"
#include "extract/analysis/roles.h"
#include "extract/analysis/tables.h"
#include "extract/analysis/tolerance.h"
#include "extract/emit/coherence.h"
#include "extract/emit/host.h"
#include "extract/emit/launcher.h"
#include "extract/syntax/dialect.h"
#include "extract/syntax/lower.h"
#include "extract/syntax/tokens.h"

#include <sys/stat.h>

struct extraction {
    const struct offcut_extract_options *options;
    struct offcut_c_dialect dialect;
    struct offcut_source source;
    struct offcut_buf *remarks;
    struct offcut_buf kernels, modules[OFFCUT_ADAPTOR_COUNT];
    struct offcut_edits edits;
    unsigned kernel_count, used_targets;
    bool out_of_memory;
};

/* One loop's attempt. Its text is added to the files only when nothing can decline it any more. */
struct attempt {
    const struct offcut_definition *function;
    const struct offcut_syntax *loop;
    unsigned targets, dimensions;
    struct offcut_math_errors needed; /* those that keep it from the targets that were asked for */
    struct offcut_extract_pool pool;
    struct offcut_buf name, call, kernel, modules[OFFCUT_ADAPTOR_COUNT];
};

static void write_kernels(struct attempt *attempt, const struct offcut_analysis *analysis, unsigned traits)
{
    struct offcut_emitter e = { .out = &attempt->kernel,
                                .adaptor = &offcut_host_adaptor,
                                .analysis = analysis,
                                .name = offcut_buf_text(&attempt->name) };
    offcut_emit_kernel(&e);
    offcut_emit_launcher(&e, attempt->loop->line, attempt->targets | traits);
    e.out = &attempt->call;
    offcut_emit_launch(&e);
    for (size_t i = 0; i < OFFCUT_ADAPTOR_COUNT; i++) {
        e.out = &attempt->modules[i];
        e.adaptor = &offcut_adaptors[i];
        if (attempt->targets & e.adaptor->bit)
            offcut_emit_kernel(&e);
    }
}

/* A caller in any file may read errno or the flags, unless the user says that none does. */
static void keep_on_host_for(const struct extraction *x, struct attempt *attempt,
                             struct offcut_math_errors errors)
{
    if (!attempt->targets || attempt->function->ignores_math_errors)
        return;
    attempt->needed.sets_errno = x->dialect.ignores_errno ? NULL : errors.sets_errno;
    attempt->needed.raises = errors.raises && !x->dialect.ignores_exceptions;
    if (attempt->needed.sets_errno || attempt->needed.raises)
        attempt->targets = 0;
}

static void translate(const struct extraction *x, struct attempt *attempt)
{
    const struct offcut_definition *function = attempt->function;
    struct offcut_nest nest = {
        .pool = &attempt->pool,
        .reorder = x->options->reorder || x->dialect.reorders || function->reorder,
        .inexact = x->options->inexact || x->dialect.inexact || function->inexact,
        .wraps = x->dialect.wraps,
    };
    if (attempt->loop->kind != CXCursor_ForStmt)
        offcut_decline(nest.pool, 0, "it is not a counted 'for' loop");
    if (!offcut_tokens_spell(&x->source, attempt->loop, "for"))
        offcut_decline(nest.pool, 0, "its 'for' is in a macro");
    offcut_lower(&nest, &x->source, attempt->loop);
    offcut_assign_roles(&nest);
    struct offcut_analysis *analysis = offcut_analyse(&nest);
    offcut_check_context(analysis, &x->source, function, attempt->loop);
    offcut_tabulate(analysis);
    attempt->dimensions = analysis->dimensions;
    struct offcut_math_errors errors = offcut_math_errors(&nest);
    keep_on_host_for(x, attempt, errors);
    write_kernels(attempt, analysis,
                  offcut_tolerance(&nest) | (errors.raises ? 0 : OFFCUT_RT_RAISES_NOTHING));
}

static bool succeeds(const struct extraction *x, struct attempt *attempt)
{
    if (setjmp(attempt->pool.exit))
        return false;
    translate(x, attempt);
    return true;
}

/* A device without doubles then still has the other kernels. */
static void add_kernel(struct offcut_buf *module, const struct offcut_adaptor *adaptor,
                       const struct offcut_buf *text)
{
    bool optional = adaptor->double_macro && strstr(offcut_buf_text(text), "double");
    if (optional)
        offcut_buf_printf(module, "\n#ifdef %s", adaptor->double_macro);
    offcut_buf_add_span(module, offcut_buf_span(text));
    if (optional)
        offcut_buf_add_text(module, "#endif\n");
    module->failed |= text->failed;
}

static void explain_host_only(struct offcut_math_errors needed, struct offcut_buf *out)
{
    if (!needed.sets_errno && !needed.raises)
        return;
    offcut_buf_add_text(out, ", to host threads only: ");
    if (needed.sets_errno)
        offcut_buf_printf(out, "'%s' may set errno%s", needed.sets_errno->name,
                          needed.raises ? " and exception flags" : "");
    else
        offcut_buf_add_text(out, "it may raise floating-point exception flags");
    offcut_buf_printf(out, "; devices need OFFCUT_IGNORE_MATH_ERRORS, or%s%s",
                      needed.sets_errno ? " -fno-math-errno" : "",
                      needed.raises ? " -fno-trapping-math" : "");
}

static void accept(struct extraction *x, const struct attempt *attempt)
{
    offcut_buf_printf(x->remarks, "%s:%u: remark: loop offloaded as %s, in %u dimension%s", x->source.path,
                      attempt->loop->line, offcut_buf_text(&attempt->name), attempt->dimensions,
                      attempt->dimensions > 1 ? "s" : "");
    explain_host_only(attempt->needed, x->remarks);
    offcut_buf_add_char(x->remarks, '\n');
    add_kernel(&x->kernels, &offcut_host_adaptor, &attempt->kernel);
    for (size_t i = 0; i < OFFCUT_ADAPTOR_COUNT; i++)
        add_kernel(&x->modules[i], &offcut_adaptors[i], &attempt->modules[i]);
    offcut_edits_add(&x->edits, attempt->loop->offset, "%s", offcut_buf_text(&attempt->call));
    x->used_targets |= attempt->targets;
    x->kernel_count++;
}

static void remark_declined(const struct extraction *x, unsigned line, const char *cause, unsigned cause_line)
{
    offcut_buf_printf(x->remarks, "%s:%u: remark: loop not offloaded: %s", x->source.path, line, cause);
    if (cause_line && cause_line != line)
        offcut_buf_printf(x->remarks, " (line %u)", cause_line);
    offcut_buf_add_char(x->remarks, '\n');
}

static bool try_loop(struct extraction *x, const struct offcut_definition *function,
                     const struct offcut_syntax *loop, unsigned targets)
{
    struct attempt attempt = { .function = function, .loop = loop, .targets = targets };
    offcut_buf_add_text(&attempt.name, "offcut_");
    offcut_add_identifier(&attempt.name, function->name);
    offcut_buf_printf(&attempt.name, "_%u", x->kernel_count + 1);
    bool done = succeeds(x, &attempt);
    if (done)
        accept(x, &attempt);
    else
        remark_declined(x, loop->line, attempt.pool.cause, attempt.pool.line);
    x->out_of_memory |= attempt.pool.out_of_memory || attempt.name.failed || attempt.call.failed;
    offcut_pool_free(&attempt.pool);
    offcut_buf_free(&attempt.name);
    offcut_buf_free(&attempt.call);
    offcut_buf_free(&attempt.kernel);
    for (size_t i = 0; i < OFFCUT_ADAPTOR_COUNT; i++)
        offcut_buf_free(&attempt.modules[i]);
    return done;
}

/* The `do { ... } while (0)` of a macro is no loop to its user. */
static bool is_loop(const struct extraction *x, const struct offcut_syntax *syntax)
{
    return syntax->kind == CXCursor_ForStmt || syntax->kind == CXCursor_WhileStmt ||
           (syntax->kind == CXCursor_DoStmt && offcut_tokens_spell(&x->source, syntax, "do"));
}

/* Returns the number of loops that it remarked on. */
static unsigned search(struct extraction *x, const struct offcut_definition *function,
                       struct offcut_syntax *syntax, unsigned targets)
{
    unsigned loops = is_loop(x, syntax);
    if (loops && offcut_tokens_pragma_before(&x->source, syntax))
        remark_declined(x, syntax->line, "a pragma or a macro stands right before it", 0);
    else if (loops)
        syntax->extracted = try_loop(x, function, syntax, targets);
    for (struct offcut_syntax *child = syntax->first; child && !syntax->extracted; child = child->next)
        loops += search(x, function, child, targets);
    return loops;
}

/* An inline definition may not name anything static, such as a kernel. */
static bool is_inline_only(CXCursor function)
{
    CXCursor first = clang_getCanonicalCursor(function);
    return clang_Cursor_isFunctionInlined(function) && clang_Cursor_isFunctionInlined(first) &&
           clang_Cursor_getStorageClass(function) == CX_SC_None &&
           clang_Cursor_getStorageClass(first) == CX_SC_None;
}

static const char *obstacle_of(const struct extraction *x, const struct offcut_definition *function)
{
    if (!function->in_main_file)
        return "is defined in a header";
    if (function->obstacle)
        return function->obstacle;
    if (is_inline_only(function->cursor))
        return "is inline, but neither static nor extern";
    return offcut_tokens_spell(&x->source, function->body, "{") ? NULL : "is defined by a macro";
}

static bool has_loop(const struct extraction *x, const struct offcut_syntax *body)
{
    const struct offcut_syntax *at = body;
    while (at && !is_loop(x, at))
        at = offcut_syntax_after(at, body);
    return at || !body;
}

static bool extract_function(struct extraction *x, const struct offcut_definition *function,
                             struct offcut_error *err)
{
    unsigned targets = function->targets ? 0 : x->options->targets;
    const char *obstacle = obstacle_of(x, function), *path = x->source.path;
    if (!function->in_main_file) {
        CXFile file;
        clang_getExpansionLocation(clang_getCursorLocation(function->cursor), &file, NULL, NULL, NULL);
        for (size_t i = 0; i < x->source.files.count; i++)
            if (clang_File_isEqual(file, clang_getFile(x->source.unit, x->source.files.items[i])))
                path = x->source.files.items[i];
    }
    struct offcut_error cause;
    if (function->targets && !offcut_adaptors_parse(function->targets, &targets, &cause))
        return offcut_fail(err, OFFCUT_EFORMAT, "%s:%u: %s", path, function->line, cause.text);
    if (!has_loop(x, function->body))
        return true;
    if (x->dialect.obstacle)
        offcut_buf_printf(x->remarks, "%s:%u: remark: '%s' not offloaded: no device computes as under %s\n",
                          path, function->line, function->name, x->dialect.obstacle);
    else if (obstacle)
        offcut_buf_printf(x->remarks, "%s:%u: remark: '%s' not offloaded: it %s\n", path, function->line,
                          function->name, obstacle);
    else
        search(x, function, function->body, targets & x->options->targets);
    return true;
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat x, y;
    return stat(a, &x) == 0 && stat(b, &y) == 0 && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

static bool write_file(const struct extraction *x, const char *path, const struct offcut_buf *text,
                       struct offcut_error *err)
{
    for (size_t i = 0; i < x->source.files.count; i++)
        if (is_same_file(path, x->source.files.items[i]))
            return offcut_fail(err, OFFCUT_EUSAGE, "%s: is an input, and would be overwritten", path);
    return offcut_buf_ok(text, err) && offcut_file_write(path, offcut_buf_span(text), err);
}

static void output_path(const struct extraction *x, const char *extension, struct offcut_buf *out)
{
    const char *name = offcut_path_name(x->source.path), *dot = strrchr(name, '.');
    offcut_buf_resize(out, 0);
    offcut_buf_printf(out, "%s/%.*s.%s", x->options->folder,
                      (int)(dot && dot > name ? dot - name : (long)strlen(name)), name, extension);
}

static bool write_depfile(const struct extraction *x, const char *host_path, struct offcut_error *err)
{
    struct offcut_buf target = { 0 }, text = { 0 };
    struct offcut_strv targets = { 0 };
    for (const char *at = host_path; *at; at++)
        offcut_buf_printf(&target, "%s%c", *at == '$' ? "$" : *at == ' ' || *at == '#' ? "\\" : "", *at);
    offcut_strv_add(&targets, offcut_buf_text(&target));
    offcut_depfile_write(&targets, &x->source.files, true, x->source.path, &text);
    text.failed |= target.failed || targets.failed;
    bool ok = write_file(x, x->options->depfile, &text, err);
    offcut_strv_free(&targets);
    offcut_buf_free(&target);
    offcut_buf_free(&text);
    return ok;
}

/* The host file comes last, for a build takes it as the sign that all is there. */
static bool write_outputs(struct extraction *x, struct offcut_error *err)
{
    const struct offcut_host_parts parts = { .path = x->source.path,
                                             .source = offcut_buf_span(&x->source.text),
                                             .kernels = offcut_buf_span(&x->kernels),
                                             .modules = x->modules,
                                             .targets = x->used_targets,
                                             .edits = &x->edits };
    struct offcut_buf path = { 0 }, host = { 0 };
    offcut_host_file(&parts, &host);
    host.failed |= x->kernels.failed || x->out_of_memory;
    bool ok = offcut_buf_ok(&host, err) && offcut_dir_make(x->options->folder, err);
    for (size_t i = 0; ok && i < OFFCUT_ADAPTOR_COUNT; i++) {
        output_path(x, offcut_adaptors[i].extension, &path);
        if (x->options->targets & offcut_adaptors[i].bit)
            ok = offcut_buf_ok(&path, err) && write_file(x, path.data, &x->modules[i], err);
    }
    output_path(x, "host.c", &path);
    ok = ok && offcut_buf_ok(&path, err) && (!x->options->depfile || write_depfile(x, path.data, err)) &&
         write_file(x, path.data, &host, err);
    offcut_buf_free(&path);
    offcut_buf_free(&host);
    return ok;
}

static bool has_wide_pointers(const struct offcut_source *source)
{
    CXTargetInfo target = clang_getTranslationUnitTargetInfo(source->unit);
    bool wide = clang_TargetInfo_getPointerWidth(target) == 64;
    clang_TargetInfo_dispose(target);
    return wide;
}

static bool extract_all(struct extraction *x, struct offcut_error *err)
{
    if (!x->dialect.obstacle && !has_wide_pointers(&x->source))
        x->dialect.obstacle = "a target whose pointers do not have 64 bits";
    for (size_t i = 0; i < OFFCUT_ADAPTOR_COUNT; i++)
        offcut_buf_printf(&x->modules[i], "/* Generated by offcut-extract. */\n%s",
                          offcut_adaptors[i].prelude);
    for (size_t i = 0; i < x->source.definition_count; i++) {
        const struct offcut_definition *function = &x->source.definitions[i];
        if ((function->marked || (x->options->automatic && function->in_main_file)) &&
            !extract_function(x, function, err))
            return false;
    }
    offcut_keep_coherent(&x->source, &x->edits);
    return write_outputs(x, err);
}

bool offcut_extract(const struct offcut_extract_options *options, struct offcut_buf *remarks,
                    struct offcut_buf *diagnostics, struct offcut_error *err)
{
    struct extraction x = { .options = options, .remarks = remarks };
    struct offcut_strv flags = { 0 };
    x.dialect = offcut_dialect_read(options->flags, &flags);
    if (options->include_dir)
        offcut_strv_add_each(&flags, "-idirafter", options->include_dir, NULL);
    bool ok = offcut_strv_ok(&flags, err) &&
              offcut_source_open(&x.source, options->path, &flags, diagnostics, err) &&
              offcut_tokens_read(&x.source, err) && extract_all(&x, err);
    offcut_strv_free(&flags);
    offcut_source_close(&x.source);
    offcut_edits_free(&x.edits);
    offcut_buf_free(&x.kernels);
    for (size_t i = 0; i < OFFCUT_ADAPTOR_COUNT; i++)
        offcut_buf_free(&x.modules[i]);
    return ok;
}
