/* Nothing is run, and only one form is believed: a single line that passes "$@" on, and reads
 *
 *   [exec [-a NAME]] /ABSOLUTE/PATH [-OPTION...] "$@" [-OPTION...]
 *
 * Any other word there could be the real program, as after env or nice, or could change from run to run.
 * The other lines may only set variables and the shell's options. */
#include "cache/inputs/script.h"

#include "base/args.h"
#include "base/file.h"
#include "base/process.h"

#define SHELL_SYNTAX "$`;&|<>()*?"

enum { LONGEST_CHAIN = 8 };

static bool is_word(const struct offcut_strv *words, size_t index, const char *text)
{
    return index < words->count && strcmp(words->items[index], text) == 0;
}

/* NULL unless the words have the form above. */
static const char *program_among(const struct offcut_strv *words)
{
    size_t first = !is_word(words, 0, "exec") ? 0 : is_word(words, 1, "-a") ? 3 : 1;
    if (first >= words->count || *words->items[first] != '/' || strpbrk(words->items[first], SHELL_SYNTAX))
        return NULL;
    for (size_t i = first + 1; i < words->count; i++)
        if (!is_word(words, i, "$@") &&
            (*words->items[i] != '-' || strpbrk(words->items[i], SHELL_SYNTAX "/@")))
            return NULL;
    return offcut_strv_has(words, "$@") ? words->items[first] : NULL;
}

/* The loader's variables would change which libraries the program is. */
static bool is_setting(const struct offcut_strv *words, struct offcut_span line)
{
    size_t first = is_word(words, 0, "export") || is_word(words, 0, "set") || is_word(words, 0, "unset");
    for (size_t i = 0; i < words->count; i++)
        if (strpbrk(words->items[i], "`;&|<>()") || (!first && !strchr(words->items[i], '=')))
            return false;
    return !offcut_span_find(line, "LD_") && !offcut_span_find(line, "$@") && !offcut_strv_has(words, "--");
}

/* Appends what the script runs to *out. With `bare`, it may not even have settings or options. */
static bool find_target(struct offcut_span text, bool bare, struct offcut_strv *out)
{
    size_t count = out->count;
    bool plain = true;
    for (struct offcut_span line; plain && offcut_span_line(&text, &line);) {
        struct offcut_strv words = { 0 };
        offcut_args_split(line, &words);
        const char *target = program_among(&words);
        if (words.failed)
            plain = false;
        else if (words.count == 0 || *words.items[0] == '#')
            plain = true;
        else if (!target)
            plain = !bare && is_setting(&words, line);
        else if ((plain = out->count == count && offcut_file_is_regular(target) &&
                          (!bare || words.count == 2U + is_word(&words, 0, "exec"))))
            offcut_strv_add(out, target);
        offcut_strv_free(&words);
    }
    return plain && out->count > count;
}

bool offcut_script_skip_bare(const char *program, struct offcut_buf *out)
{
    bool found = offcut_program_find(program, out), is_bare = found;
    for (int links = 0; is_bare && links < LONGEST_CHAIN; links++) {
        struct offcut_view view;
        struct offcut_strv target = { 0 };
        struct offcut_error ignored;
        is_bare = offcut_view_open(offcut_buf_text(out), &view, &ignored) &&
                  offcut_span_starts(view.bytes, "#!") && find_target(view.bytes, true, &target);
        if (is_bare) {
            offcut_buf_resize(out, 0);
            offcut_buf_add_text(out, target.items[0]);
        }
        offcut_view_close(&view);
        offcut_strv_free(&target);
    }
    return found && !out->failed;
}

bool offcut_script_follow(const char *program, struct offcut_strv *chain, struct offcut_error *err)
{
    struct offcut_buf found = { 0 };
    bool ok =
        offcut_program_find(program, &found) || offcut_fail(err, OFFCUT_ETOOL, "%s: not found", program);
    offcut_strv_add(chain, offcut_buf_text(&found));
    offcut_buf_free(&found);
    for (bool is_script = true; ok && is_script && (ok = offcut_strv_ok(chain, err));) {
        const char *path = chain->items[chain->count - 1];
        struct offcut_view view;
        ok = offcut_view_open(path, &view, err);
        is_script = ok && offcut_span_starts(view.bytes, "#!");
        if (is_script && (chain->count >= LONGEST_CHAIN || !find_target(view.bytes, false, chain)))
            ok = offcut_fail(err, OFFCUT_EUNSUPPORTED,
                             "%s is a script that does not plainly name the program that it runs", path);
        offcut_view_close(&view);
    }
    return ok;
}
