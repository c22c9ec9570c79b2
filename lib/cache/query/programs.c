/* A program is known by the name of its real file. A wrapper can have the same name, but gives itself away
 * when it starts the tool, which the tool itself never does. */
#include "cache/query/programs.h"

#include "base/file.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>

enum {
    CLANG = 1 << 0,
    AMDCLANG = 1 << 1,
    HIPCC = 1 << 2,
    SHELL = 1 << 3,
    PERL = 1 << 4,
    ENV = 1 << 5, /* only as in "#!/usr/bin/env perl" */
    NVCC = 1 << 6,
    GCC = 1 << 7,
    CC1 = 1 << 8,
    OF_HIPCC = CLANG | AMDCLANG | HIPCC | SHELL | PERL,
    OF_OFFCUT = CLANG | AMDCLANG | HIPCC | NVCC | GCC,
};

static const struct program {
    const char *pattern;
    unsigned role, starts;
} programs[] = {
    { "clang?(++)?(-+([0-9.]))", CLANG, 0 },
    { "amdllvm", AMDCLANG, CLANG },
    { "hipcc?(.bin|.pl)", HIPCC, OF_HIPCC },
    { "?([bd]a)sh", SHELL, OF_HIPCC },
    { "perl*([0-9.])", PERL, OF_HIPCC },
    { "env", ENV, PERL },
    { "nvcc", NVCC, GCC | CLANG },
    { "?(*-)g@(cc|++)?(-+([0-9.]))", GCC, CC1 },
    { "cc1?(plus)", CC1, 0 },
};

static struct program program_at(const char *path)
{
    char real[PATH_MAX];
    for (size_t i = 0, count = realpath(path, real) ? OFFCUT_COUNT(programs) : 0; i < count; i++)
        if (fnmatch(programs[i].pattern, offcut_path_name(real), FNM_EXTMATCH) == 0)
            return programs[i];
    return (struct program){ 0 };
}

/* AMD's hipcc is compiled or in Perl, and reads HIPCC_* variables. All the others are compiled. */
static bool has_contents_of(unsigned role, const char *path)
{
    struct offcut_view view;
    struct offcut_error ignored;
    struct offcut_span first;
    bool fits = offcut_view_open(path, &view, &ignored) && offcut_span_starts(view.bytes, "\177ELF");
    if (role == HIPCC)
        fits =
            offcut_span_find(view.bytes, "HIPCC_") &&
            (fits || (offcut_span_line(&(struct offcut_span){ view.bytes.data, view.bytes.size }, &first) &&
                      offcut_span_starts(first, "#!") && offcut_span_find(first, "perl")));
    offcut_view_close(&view);
    return fits;
}

/* A shell could expand $RANDOM or $$. In a pipeline, a child's end could interrupt a call that we hold. */
static bool is_plain_shell_command(const struct offcut_strv *argv)
{
    return argv->count >= 3 && strcmp(argv->items[1], "-c") == 0 &&
           (argv->count == 3 || (argv->count == 4 && strcmp(argv->items[2], "--") == 0)) &&
           !strpbrk(argv->items[argv->count - 1], "$`|");
}

bool offcut_program_is_repeatable(const char *starter, const char *path, const struct offcut_strv *argv)
{
    unsigned role = program_at(path).role & (starter ? program_at(starter).starts : OF_OFFCUT);
    if (!role || !has_contents_of(role, path))
        return false;
    if (role == PERL)
        return argv->count > 1 && program_at(argv->items[1]).role == HIPCC &&
               has_contents_of(HIPCC, argv->items[1]);
    return role != SHELL || is_plain_shell_command(argv);
}

bool offcut_text_asks_for_chance(struct offcut_span text)
{
    static const char option[] = "fuse-cuid";
    for (const char *at; (at = offcut_span_find(text, option));) {
        text = offcut_span_between(at + strlen(option), text.data + text.size);
        if (!offcut_span_starts(text, "=hash") && !offcut_span_starts(text, "=none"))
            return true;
    }
    return false;
}
