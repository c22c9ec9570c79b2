/* Where gcc and clang differ on which of two flags wins, the more careful meaning is taken. */
#include "extract/syntax/dialect.h"

static bool is_one_of(const char *flag, const char *const *list)
{
    while (*list && strcmp(flag, *list) != 0)
        list++;
    return *list != NULL;
}

static bool is_foreign(const char *flag)
{
    static const char *const foreign[] = { "-ftrapv",
                                           "-fsingle-precision-constant",
                                           "-frounding-math",
                                           "-fsignaling-nans",
                                           "-ffp-model=strict",
                                           "-m32",
                                           "-mx32",
                                           "-mno-sse",
                                           "-mno-sse2",
                                           NULL };
    return is_one_of(flag, foreign) || offcut_starts(flag, "-fsso-struct") ||
           (offcut_starts(flag, "-mfpmath=") && strcmp(flag, "-mfpmath=sse") != 0);
}

static void set_fast_math(struct offcut_c_dialect *dialect, bool fast)
{
    dialect->ignores_errno = dialect->ignores_exceptions = dialect->reorders = dialect->inexact = fast;
}

static void read_exceptions(const char *flag, struct offcut_c_dialect *dialect)
{
    static const char *const ignored[] = { "-fno-trapping-math", "-funsafe-math-optimizations",
                                           "-ffp-exception-behavior=ignore", NULL };
    static const char *const kept[] = { "-ftrapping-math", "-fno-unsafe-math-optimizations", NULL };
    if (is_one_of(flag, ignored))
        dialect->ignores_exceptions = true;
    else if (is_one_of(flag, kept) || offcut_starts(flag, "-ffp-exception-behavior="))
        dialect->ignores_exceptions = false;
}

static void read_flag(const char *flag, struct offcut_c_dialect *dialect)
{
    static const char *const wrapping[] = { "-fwrapv", "-fno-strict-overflow", NULL };
    static const char *const ordered[] = { "-fno-associative-math", "-fsigned-zeros", "-ftrapping-math",
                                           NULL };
    static const char *const careful[] = { "-fno-fast-math", "-ffp-model=precise", NULL };
    if (strcmp(flag, "-ffast-math") == 0)
        set_fast_math(dialect, true);
    else if (is_one_of(flag, careful))
        set_fast_math(dialect, false);
    else if (strcmp(flag, "-fno-unsafe-math-optimizations") == 0)
        dialect->reorders = dialect->inexact = false;
    else if (is_one_of(flag, ordered))
        dialect->reorders = false;
    else if (strcmp(flag, "-fno-reciprocal-math") == 0 || strcmp(flag, "-fno-finite-math-only") == 0)
        dialect->inexact = false;
    else if (strcmp(flag, "-fno-math-errno") == 0 || strcmp(flag, "-fmath-errno") == 0)
        dialect->ignores_errno = offcut_starts(flag, "-fno-");
    else if (is_one_of(flag, wrapping))
        dialect->wraps = true;
    else if (is_foreign(flag))
        dialect->obstacle = flag;
}

/* -Ofast counts only as the last of the levels, and gcc lets any other flag override it, even an earlier one.
 */
static bool level_is_fast(char *const *flags)
{
    bool fast = false;
    for (; *flags; flags++)
        if (offcut_starts(*flags, "-O"))
            fast = strcmp(*flags, "-Ofast") == 0;
    return fast;
}

/* Flags that name outputs are dropped. Warnings are the business of the user's compiler. */
struct offcut_c_dialect offcut_dialect_read(char *const *flags, struct offcut_strv *for_clang)
{
    static const char *const with_value[] = { "-o", "-MF", "-MT", "-MQ", "-MJ", "-x", NULL };
    static const char *const dropped[] = { "-c", "-S", "-E", "-pedantic-errors", NULL };
    struct offcut_c_dialect dialect = { 0 };
    set_fast_math(&dialect, level_is_fast(flags));
    offcut_strv_add_each(for_clang, "-x", "c", "-w", "-DOFFCUT_EXTRACTING", NULL);
    for (char *const *flag = flags; *flag; flag++) {
        read_flag(*flag, &dialect);
        read_exceptions(*flag, &dialect);
        if (is_one_of(*flag, with_value))
            flag += flag[1] != NULL;
        else if (!is_one_of(*flag, dropped) && !offcut_starts(*flag, "-M") &&
                 !offcut_starts(*flag, "-Wp,-M") && !offcut_starts(*flag, "-Werror") &&
                 !offcut_starts(*flag, "-save-temps"))
            offcut_strv_add(for_clang, *flag);
    }
    return dialect;
}
