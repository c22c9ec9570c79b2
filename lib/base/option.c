#include "base/option.h"

#include <ctype.h>

/* What follows the name in the word; NULL if the word does not begin with it. */
static const char *after_name(const char *word, const char *name)
{
    if (isalpha((unsigned char)*name)) {
        if (*word++ != '-')
            return NULL;
        word += *word == '-' && name[1];
    }
    return offcut_starts(word, name) ? word + strlen(name) : NULL;
}

struct offcut_option_match offcut_option_match(const struct offcut_option *table, size_t count,
                                               char *const *words)
{
    static const struct offcut_option unknown = { .name = "" };
    for (const struct offcut_option *option = table; option < table + count; option++) {
        const char *rest = after_name(words[0], option->name);
        if (!rest)
            continue;
        if (!*rest && option->forms & OFFCUT_SEPARATE && words[1])
            return (struct offcut_option_match){ option, 2, words[1] };
        if (*rest == '=' && option->forms & OFFCUT_EQUALS)
            return (struct offcut_option_match){ option, 1, rest + 1 };
        if (option->forms & OFFCUT_JOINED || !*rest)
            return (struct offcut_option_match){ option, 1, rest };
    }
    return (struct offcut_option_match){ &unknown, 1, words[0] };
}

bool offcut_option_is(const char *word, const char *const *names)
{
    while (*names && !after_name(word, *names))
        names++;
    return *names;
}

const char *offcut_option_find(const struct offcut_strv *words, const char *const *names)
{
    for (size_t i = 0; i < words->count; i++)
        if (offcut_option_is(words->items[i], names))
            return words->items[i];
    return NULL;
}

const char *offcut_option_value(const struct offcut_strv *argv, const char *name)
{
    for (size_t i = argv->count; i-- > 1;) {
        const char *rest = after_name(argv->items[i], name);
        if (rest && (*rest == '=' || !*rest))
            return *rest ? rest + 1 : argv->items[i + 1];
    }
    return NULL;
}

size_t offcut_option_place(const struct offcut_strv *words, const char *name, const char *long_name)
{
    for (size_t i = words->count; i-- > 1;)
        if (strcmp(words->items[i - 1], name) == 0 || strcmp(words->items[i - 1], long_name) == 0)
            return i;
    return 0;
}

size_t offcut_option_output(const struct offcut_strv *argv)
{
    return offcut_option_place(argv, "-o", "--output-file");
}
