/* wordexp() would do, but it knows only this process's variables. */
#include "driver/nvcc/shell.h"

#include "base/process.h"

#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

#define DIGITS "0123456789"
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_" DIGITS

struct shell_splitter {
    const struct offcut_strv *env;
    struct offcut_strv *out;
    const char *at, *end;
    char quote;
    struct offcut_buf word, pattern; /* in the second, what was quoted has a backslash */
    bool in_word, has_wildcard;
};

static bool is_one_of(char c, const char *characters)
{
    return c && strchr(characters, c);
}

struct offcut_span offcut_shell_name(struct offcut_span text)
{
    size_t size = 0;
    while (size < text.size && is_one_of(text.data[size], NAME_CHARACTERS))
        size++;
    return (struct offcut_span){ text.data, size };
}

static void add_character(struct shell_splitter *self, char c, bool is_quoted)
{
    offcut_buf_add_char(&self->word, c);
    if (is_quoted && c != '/')
        offcut_buf_add_char(&self->pattern, '\\');
    offcut_buf_add_char(&self->pattern, c);
    self->has_wildcard |= !is_quoted && is_one_of(c, "*?[");
    self->in_word = true;
}

/* A pattern that matches no file stands for itself. Shells differ in how they sort matches. */
static bool end_word(struct shell_splitter *self)
{
    bool is_literal = !self->has_wildcard;
    if (!is_literal) {
        glob_t matches = { 0 };
        is_literal = glob(offcut_buf_text(&self->pattern), GLOB_NOSORT, NULL, &matches) == GLOB_NOMATCH;
        globfree(&matches);
    }
    if (self->in_word)
        offcut_strv_add_span(self->out, offcut_buf_span(&self->word));
    offcut_buf_resize(&self->word, 0);
    offcut_buf_resize(&self->pattern, 0);
    self->in_word = self->has_wildcard = false;
    return is_literal;
}

/* dash or bash gives it a value of its own. */
static bool belongs_to_shell(const char *name)
{
    static const char *const names[] = { "_",
                                         "DIRSTACK",
                                         "EPOCHREALTIME",
                                         "EPOCHSECONDS",
                                         "EUID",
                                         "GROUPS",
                                         "HISTCMD",
                                         "HOSTNAME",
                                         "HOSTTYPE",
                                         "IFS",
                                         "LINENO",
                                         "MACHTYPE",
                                         "OLDPWD",
                                         "OPTERR",
                                         "OPTIND",
                                         "OSTYPE",
                                         "PPID",
                                         "PS1",
                                         "PS2",
                                         "PS4",
                                         "RANDOM",
                                         "SECONDS",
                                         "SHELLOPTS",
                                         "SHLVL",
                                         "SRANDOM",
                                         "UID",
                                         "POSIXLY_CORRECT",
                                         "COMP_WORDBREAKS" };
    for (size_t i = 0; i < OFFCUT_COUNT(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return offcut_starts(name, "BASH") || is_one_of(*name, DIGITS);
}

/* NULL if it cannot be known. The shell mends $PWD as get_current_dir_name() does, and has defaults for a few
 * variables. */
static const char *value_of(const struct shell_splitter *self, const char *name)
{
    const char *value = offcut_env_get(self->env, name);
    if (strcmp(name, "PWD") == 0) {
        char *folder = value == getenv(name) ? get_current_dir_name() : NULL;
        value = folder && *folder == '/' ? offcut_arena_printf(self->out->arena, "%s", folder) : NULL;
        free(folder);
        return value;
    }
    if (belongs_to_shell(name))
        return NULL;
    bool has_default = strcmp(name, "PATH") == 0 || strcmp(name, "SHELL") == 0 || strcmp(name, "TERM") == 0;
    return value || has_default ? value : "";
}

/* From a dollar sign to the last character of what it introduces. Outside quotes the value is split. */
static bool add_variable(struct shell_splitter *self)
{
    const char *next = self->at + 1;
    bool has_braces = next < self->end && *next == '{';
    struct offcut_span name = offcut_shell_name(offcut_span_between(next + has_braces, self->end));
    const char *after = name.data + name.size;
    if (has_braces && (!name.size || after == self->end || *after != '}'))
        return false;
    if (!name.size) {
        add_character(self, '$', true);
        return next == self->end || !is_one_of(*next, self->quote ? "([@*#?-$!" : "([@*#?-$!'\"");
    }
    self->at = after - !has_braces;
    const char *value =
        value_of(self, offcut_arena_printf(self->out->arena, "%.*s", (int)name.size, name.data));
    if (!value || (!self->quote && (strchr(value, '\\') || offcut_env_get(self->env, "IFS"))))
        return false;
    for (; *value; value++)
        if (self->quote || !is_one_of(*value, " \t\n"))
            add_character(self, *value, self->quote);
        else if (!end_word(self))
            return false;
    return true;
}

static bool take_character(struct shell_splitter *self)
{
    char c = *self->at, quote = self->quote;
    if (!quote && is_one_of(c, " \t"))
        return end_word(self);
    if (quote ? c == quote : is_one_of(c, "\"'")) {
        self->quote = (char)(quote ? 0 : c);
        self->in_word = true;
    } else if (quote != '\'' && c == '\\' && self->at + 1 < self->end &&
               (!quote || is_one_of(self->at[1], "\"\\$`"))) {
        add_character(self, *++self->at, true);
    } else if (quote != '\'' && c == '$') {
        return add_variable(self);
    } else if ((quote != '\'' && c == '`') ||
               (!quote && is_one_of(c, self->in_word ? "|&;<>(){\\" : "|&;<>(){\\#~"))) {
        return false;
    } else {
        add_character(self, c, quote);
    }
    return true;
}

bool offcut_shell_split(struct offcut_span line, const struct offcut_strv *env, struct offcut_strv *out)
{
    struct shell_splitter self = {
        env, out, line.data, line.data + line.size, .word.arena = out->arena, .pattern.arena = out->arena
    };
    for (; self.at < self.end; self.at++)
        if (!take_character(&self))
            return false;
    return !self.quote && end_word(&self);
}
