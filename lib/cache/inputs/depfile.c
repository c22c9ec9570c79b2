/* In a file name, '#' is written "\#", '$' is written "$$", and a space is written "\ " with any backslashes
 * before it doubled. */
#include "cache/inputs/depfile.h"

enum { COLUMNS = 75 };

static void add_backslashes(struct offcut_buf *out, size_t count)
{
    while (count-- > 0)
        offcut_buf_add_char(out, '\\');
}

void offcut_depfile_parse(struct offcut_span text, struct offcut_set *files)
{
    const char *end = text.data + text.size, *p = offcut_span_find(text, ":");
    struct offcut_buf name = { 0 };
    for (bool more = p != NULL; more;) {
        size_t backslashes = 0;
        for (p++; p < end && *p == '\\'; p++)
            backslashes++;
        char c = '\n';
        if (p < end)
            c = *p;
        bool escaped = c == ' ' && backslashes % 2;
        more = p < end && (c != '\n' || backslashes);
        add_backslashes(&name, c == ' '                                 ? backslashes / 2
                               : backslashes && (c == '#' || c == '\n') ? backslashes - 1
                                                                        : backslashes);
        if (escaped || (c != ' ' && c != '\n')) {
            offcut_buf_add_char(&name, c);
            p += c == '$' && p + 1 < end && p[1] == '$';
        } else if (name.size) {
            offcut_set_add(files, offcut_buf_span(&name));
            offcut_buf_resize(&name, 0);
        }
    }
    files->list.failed |= name.failed;
    offcut_buf_free(&name);
}

static void add_name(struct offcut_buf *out, const char *name)
{
    for (size_t backslashes = 0; *name; name++) {
        if (*name == ' ' || *name == '#')
            add_backslashes(out, *name == ' ' ? backslashes + 1 : 1);
        else if (*name == '$')
            offcut_buf_add_char(out, '$');
        offcut_buf_add_char(out, *name);
        backslashes = *name == '\\' ? backslashes + 1 : 0;
    }
}

void offcut_depfile_write(const struct offcut_strv *targets, const struct offcut_strv *files, bool phony,
                          const char *source, struct offcut_buf *out)
{
    size_t column = 0;
    for (size_t i = 0; i < targets->count; i++) {
        size_t size = strlen(targets->items[i]);
        bool wraps = i > 0 && column + size + 2 > COLUMNS;
        offcut_buf_printf(out, "%s%s", wraps ? " \\\n  " : i > 0 ? " " : "", targets->items[i]);
        column = wraps ? size + 2 : column + size + (i > 0);
    }
    offcut_buf_add_char(out, ':');
    column++;
    for (size_t i = 0; i < files->count; i++) {
        size_t size = strlen(files->items[i]) + 1;
        bool wraps = column + size + 2 > COLUMNS;
        offcut_buf_add_text(out, wraps ? " \\\n  " : " ");
        add_name(out, files->items[i]);
        column = (wraps ? 2 : column) + size;
    }
    offcut_buf_add_char(out, '\n');
    for (size_t i = 0; phony && i < files->count; i++) {
        if (strcmp(files->items[i], offcut_depfile_spelling(source)) != 0) {
            add_name(out, files->items[i]);
            offcut_buf_add_text(out, ":\n");
        }
    }
}

const char *offcut_depfile_spelling(const char *path)
{
    while (offcut_starts(path, "./"))
        path += 1 + strspn(path + 1, "/");
    return path;
}
