/* A statement that reaches memory, or calls a function that is not marked, gets offcut_rt_touch() in front.
 * That is enough if nothing is launched before the statement is done with memory. Where a function has a
 * statement of another kind, or no room for the call, it holds instead: its buffers come back after every
 * launch. So does a function that names a marked one from a header or a macro, whose text cannot be changed.
 */
#include "extract/emit/coherence.h"

#include "extract/syntax/tokens.h"

#define TOUCH "offcut_rt_touch((void *)0, OFFCUT_RT_READ | OFFCUT_RT_WRITE)"

enum { MOST_ROUNDS = 32 };

struct coherence_plan {
    const struct offcut_source *source;
    struct offcut_edits *edits; /* NULL to find out whether it can be done */
    bool settled;               /* `launches` is known of every function */
};

static CXCursor callee_of(const struct offcut_syntax *call)
{
    return call->first ? offcut_syntax_bare(call->first)->referent : clang_getNullCursor();
}

static bool calls_library(const struct offcut_syntax *call)
{
    CXCursor callee = callee_of(call);
    CXString name = clang_getCursorSpelling(callee);
    bool builtin = offcut_starts(clang_getCString(name), "__builtin_");
    bool ours = offcut_starts(clang_getCString(name), "offcut_");
    clang_disposeString(name);
    return clang_getCursorKind(callee) == CXCursor_FunctionDecl &&
           (builtin || ours || clang_Location_isInSystemHeader(clang_getCursorLocation(callee)));
}

static bool passes_function(const struct offcut_syntax *call)
{
    for (const struct offcut_syntax *at = call->first->next; at; at = at->next) {
        CXType type = clang_getCanonicalType(clang_getCursorType(at->cursor));
        enum CXTypeKind kind = (type.kind == CXType_Pointer ? clang_getPointeeType(type) : type).kind;
        if (kind == CXType_FunctionProto || kind == CXType_FunctionNoProto)
            return true;
    }
    return false;
}

static bool may_launch(const struct coherence_plan *plan, const struct offcut_syntax *syntax)
{
    if (syntax->kind != CXCursor_CallExpr)
        return syntax->extracted;
    const struct offcut_definition *callee = offcut_source_definition(plan->source, callee_of(syntax));
    return callee ? !plan->settled || !callee->body || callee->body->launches
                  : !calls_library(syntax) || passes_function(syntax);
}

static bool has_pointer_argument(const struct offcut_syntax *call)
{
    for (const struct offcut_syntax *at = call->first->next; at; at = at->next) {
        enum CXTypeKind kind = clang_getCanonicalType(clang_getCursorType(at->cursor)).kind;
        if (kind > CXType_LastBuiltin && offcut_syntax_bare(at)->kind != CXCursor_StringLiteral)
            return true;
    }
    return false;
}

static bool reaches_memory(const struct coherence_plan *plan, const struct offcut_syntax *syntax)
{
    if (syntax->kind == CXCursor_CallExpr) {
        const struct offcut_definition *callee = offcut_source_definition(plan->source, callee_of(syntax));
        return callee ? !callee->marked : !calls_library(syntax) || has_pointer_argument(syntax);
    }
    if (syntax->kind == CXCursor_DeclRefExpr)
        return clang_getCanonicalType(clang_getCursorType(syntax->cursor)).kind == CXType_Record;
    if (syntax->kind == CXCursor_ArraySubscriptExpr)
        return !offcut_syntax_is_op(syntax->parent, CXCursor_UnaryOperator, "&");
    return syntax->kind == CXCursor_MemberRefExpr || syntax->kind == CXCursor_GCCAsmStmt ||
           offcut_syntax_is_op(syntax, CXCursor_UnaryOperator, "*") ||
           offcut_syntax_is_op(syntax, CXCursor_UnaryOperator, "") ||
           (syntax->kind == CXCursor_UnexposedExpr && syntax->count > 1);
}

/* The next node that is not in an extracted loop. */
static const struct offcut_syntax *next_on_host(const struct offcut_syntax *at,
                                                const struct offcut_syntax *root)
{
    for (bool skip = at->extracted; skip && at->last;)
        at = at->last;
    return offcut_syntax_after(at, root);
}

static bool is_control(const struct offcut_syntax *syntax)
{
    return clang_isStatement(syntax->kind) && syntax->kind != CXCursor_DeclStmt &&
           syntax->kind != CXCursor_ReturnStmt;
}

static bool has_label(const struct offcut_syntax *root)
{
    for (const struct offcut_syntax *at = root; at; at = offcut_syntax_after(at, root))
        if (at->kind == CXCursor_LabelStmt ||
            ((at->kind == CXCursor_CaseStmt || at->kind == CXCursor_DefaultStmt) &&
             root->kind != CXCursor_SwitchStmt))
            return true;
    return false;
}

static bool touch_before(const struct coherence_plan *plan, const struct offcut_syntax *statement)
{
    const struct offcut_syntax *block = statement->parent;
    if (!block || block->kind != CXCursor_CompoundStmt || !offcut_tokens_spell(plan->source, block, "{") ||
        !offcut_tokens_room_before(plan->source, statement))
        return false;
    if (plan->edits && statement->kind == CXCursor_DeclStmt) /* C89 has no statements among declarations. */
        offcut_edits_add(plan->edits, statement->offset,
                         "int offcut_touch%u __attribute__((__unused__)) = (" TOUCH ", 0); ",
                         statement->offset);
    else if (plan->edits)
        offcut_edits_add(plan->edits, statement->offset, TOUCH "; ");
    return true;
}

/* `current` says that nothing has been launched since the last touch. False if the function must hold. */
static bool cover(const struct coherence_plan *plan, const struct offcut_syntax *statement, bool *current)
{
    const struct offcut_syntax *launch = NULL;
    unsigned launches = 0;
    bool calls = false, reaches = false, reaches_after = false, entered = has_label(statement);
    for (const struct offcut_syntax *at = statement; at; at = next_on_host(at, statement)) {
        /* Even a library's function may have marked code behind it, or wait for a thread that has. */
        calls |= at->kind == CXCursor_CallExpr;
        if (may_launch(plan, at)) {
            launch = at;
            launches++;
        }
    }
    for (const struct offcut_syntax *at = statement; at; at = next_on_host(at, statement)) {
        if (reaches_memory(plan, at)) {
            reaches = true;
            reaches_after |= launch && !offcut_syntax_holds(launch, at);
        }
    }
    bool simple = !entered && (!launches || (launches == 1 && !reaches_after && !is_control(statement)));
    if (!reaches || (simple && statement->parent)) {
        bool covered = !reaches || *current || touch_before(plan, statement);
        *current = (reaches || *current) && !launches && !calls && !entered;
        return covered;
    }
    if (!is_control(statement))
        return false;
    bool block = statement->kind == CXCursor_CompoundStmt, inner = false;
    for (const struct offcut_syntax *child = statement->first; child; child = child->next) {
        inner &= block;
        /* A macro can hold several statements, with room before the first only. */
        if (child->next && child->next->offset <= child->offset)
            return false;
        if (!cover(plan, child, &inner))
            return false;
    }
    *current = false;
    return true;
}

static bool settle(struct coherence_plan *plan)
{
    const struct offcut_source *source = plan->source;
    plan->settled = true;
    for (int round = 0; round < MOST_ROUNDS; round++) {
        bool changed = false;
        for (size_t i = 0; i < source->definition_count; i++) {
            struct offcut_syntax *body = source->definitions[i].body;
            for (const struct offcut_syntax *at = body; at && !body->launches;
                 at = offcut_syntax_after(at, body))
                changed |= body->launches = may_launch(plan, at);
        }
        if (!changed)
            return true;
    }
    return false;
}

static bool can_be_changed(const struct offcut_source *source, const struct offcut_definition *function)
{
    return function->in_main_file && offcut_tokens_spell(source, function->body, "{");
}

static bool names_unguarded(const struct offcut_source *source, const struct offcut_syntax *body)
{
    for (const struct offcut_syntax *at = body; at; at = next_on_host(at, body)) {
        const struct offcut_definition *named =
            at->kind == CXCursor_DeclRefExpr ? offcut_source_definition(source, at->referent) : NULL;
        if (named && named->body && named->body->unguarded)
            return true;
    }
    return false;
}

/* A callee is usually defined first, so this takes few rounds. */
static void find_unguarded(const struct offcut_source *source)
{
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = 0; i < source->definition_count; i++) {
            const struct offcut_definition *function = &source->definitions[i];
            struct offcut_syntax *body = function->body;
            if (body && !body->unguarded && !can_be_changed(source, function))
                changed |= body->unguarded = function->marked || names_unguarded(source, body);
        }
    }
}

static bool has_extracted_loop(const struct offcut_syntax *body)
{
    const struct offcut_syntax *at = body;
    while (at && !at->extracted)
        at = offcut_syntax_after(at, body);
    return at != NULL;
}

/* Where a declaration can come first in the block, which is after any of __label__. */
static unsigned opening_of(const struct offcut_source *source, const struct offcut_syntax *block)
{
    unsigned offset = block->offset + 1;
    for (const struct offcut_syntax *at = block->first; at && offcut_tokens_spell(source, at, "__label__");
         at = at->next)
        clang_getExpansionLocation(clang_getRangeEnd(clang_getCursorExtent(at->cursor)), NULL, NULL, NULL,
                                   &offset);
    return offset;
}

void offcut_keep_coherent(const struct offcut_source *source, struct offcut_edits *edits)
{
    struct coherence_plan plan = { .source = source };
    plan.settled = settle(&plan);
    find_unguarded(source);
    for (size_t i = 0; i < source->definition_count; i++) {
        const struct offcut_definition *function = &source->definitions[i];
        const struct offcut_syntax *body = function->body;
        if (!body || !can_be_changed(source, function))
            continue;
        bool holds_for_callee = names_unguarded(source, body);
        if (!holds_for_callee && !function->marked && !has_extracted_loop(body))
            continue;
        bool current = false;
        plan.edits = NULL;
        if (holds_for_callee || function->obstacle || !cover(&plan, body, &current)) {
            offcut_edits_add(edits, opening_of(source, body),
                             " int offcut_held __attribute__((__unused__, "
                             "__cleanup__(offcut_guard_release))) = offcut_guard_hold(); ");
        } else {
            current = false;
            plan.edits = edits;
            cover(&plan, body, &current);
        }
    }
}
