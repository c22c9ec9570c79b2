#include "config/config_file.h"

#include "base/file.h"
#include "config/lookalikes.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#define PROJECT_FILE ".offcut.conf"

enum { MAX_FILE_SIZE = 64 << 10, MAX_KEY_SIZE = 64 };

const char *offcut_origin_name(enum offcut_origin origin)
{
    static const char *const names[] = { [OFFCUT_FROM_DEFAULT] = "default",
                                         [OFFCUT_FROM_SYSTEM] = "system",
                                         [OFFCUT_FROM_USER] = "user",
                                         [OFFCUT_FROM_PROJECT] = "project",
                                         [OFFCUT_FROM_ENVIRONMENT] = "environment" };
    return names[origin];
}

const char *offcut_config_variable(const char *name)
{
    const char *value = getenv(name);
    return value && value[strspn(value, " \t\r\n")] ? value : NULL;
}

struct offcut_span offcut_config_trim(struct offcut_span text)
{
    while (text.size && isspace((unsigned char)text.data[text.size - 1]))
        text.size--;
    while (text.size && isspace((unsigned char)text.data[0]))
        text = (struct offcut_span){ text.data + 1, text.size - 1 };
    return text;
}

bool offcut_config_is_word(const char *value, const char *word)
{
    struct offcut_span text = offcut_config_trim(offcut_span_of(value));
    return text.size == strlen(word) && strncasecmp(text.data, word, text.size) == 0;
}

bool offcut_config_check_variables(struct offcut_error *err)
{
    for (char **entry = environ; *entry; entry++) {
        struct offcut_span name = { *entry, strcspn(*entry, "=") };
        const char *found = offcut_span_find(name, "OFFCUT_") ? offcut_lookalike_in(name) : NULL;
        if (found)
            return offcut_fail(err, OFFCUT_EUSAGE,
                               "the name of the variable %.*s has %s; " OFFCUT_LOOKALIKE_ADVICE,
                               (int)name.size, name.data, found);
    }
    static const char *const files[] = { "OFFCUT_CONFIG", "OFFCUT_SYSTEM_CONFIG" };
    for (size_t i = 0; i < OFFCUT_COUNT(files); i++) {
        const char *path = offcut_config_variable(files[i]);
        const char *found = path && !offcut_config_is_word(path, "off")
                                ? offcut_lookalike_around_words(offcut_span_of(path))
                                : NULL;
        if (found)
            return offcut_fail(err, OFFCUT_EUSAGE, "%s has %s; " OFFCUT_LOOKALIKE_ADVICE, files[i], found);
    }
    return true;
}

static void name_file(const char *path, struct offcut_config_file *out)
{
    char here[PATH_MAX];
    if (*path != '/' && getcwd(here, sizeof here))
        offcut_buf_printf(&out->path, "%s/", here);
    offcut_buf_add_text(&out->path, path);
    out->named = true;
}

static void find_user_file(struct offcut_config_file *out)
{
    const char *xdg = offcut_config_variable("XDG_CONFIG_HOME"), *home = offcut_config_variable("HOME");
    if (xdg && *xdg == '/')
        offcut_buf_printf(&out->path, "%s/offcut/offcut.conf", xdg);
    else if (home)
        offcut_buf_printf(&out->path, "%s/.config/offcut/offcut.conf", home);
}

/* Anyone can leave a file in a folder such as /tmp, so a stranger's is not read. The owner of the working
 * folder is no stranger: containers often build in a checkout that is not their user's. */
static void find_project_file(struct offcut_config_file *out)
{
    char folder[PATH_MAX];
    struct stat here, file;
    if (!getcwd(folder, sizeof folder) || stat(".", &here) != 0)
        return;
    for (char *end = folder + (folder[1] ? strlen(folder) : 0); end; end = strrchr(folder, '/')) {
        *end = '\0';
        offcut_buf_printf(&out->path, "%s/" PROJECT_FILE, folder);
        if (lstat(offcut_buf_text(&out->path), &file) == 0) {
            if (file.st_uid != 0 && file.st_uid != geteuid() && file.st_uid != here.st_uid)
                out->unread = "another user owns it";
            return;
        }
        offcut_buf_resize(&out->path, 0);
    }
}

static void find(enum offcut_origin origin, struct offcut_config_file *out)
{
    const char *project = offcut_config_variable("OFFCUT_CONFIG");
    const char *system = offcut_config_variable("OFFCUT_SYSTEM_CONFIG");
    if (project && offcut_config_is_word(project, "off"))
        out->unread = "OFFCUT_CONFIG is off";
    else if (origin == OFFCUT_FROM_USER)
        find_user_file(out);
    else if (origin == OFFCUT_FROM_PROJECT && project)
        name_file(project, out);
    else if (origin == OFFCUT_FROM_PROJECT)
        find_project_file(out);
    else if (system)
        name_file(system, out);
    else
        offcut_buf_add_text(&out->path, "/etc/offcut.conf");
}

bool offcut_config_load(enum offcut_origin origin, struct offcut_config_file *out, struct offcut_buf *text,
                        struct offcut_error *err)
{
    find(origin, out);
    if (!offcut_buf_ok(&out->path, err))
        return false;
    if (out->unread)
        return true;
    const char *path = offcut_buf_text(&out->path);
    struct stat status;
    if (stat(path, &status) != 0) {
        /* Build accounts often have a home that they may not enter. */
        out->unread = errno == EACCES ? "its folder is closed" : "not found";
        return !out->named || offcut_fail_errno(err, path, "read");
    }
    if (S_ISCHR(status.st_mode))
        return true; /* /dev/null stands for an empty file. */
    if (!S_ISREG(status.st_mode) || status.st_size > MAX_FILE_SIZE)
        return offcut_fail(err, OFFCUT_EUSAGE, "%s: expected a file of settings, of at most %d KiB", path,
                           MAX_FILE_SIZE >> 10);
    if (status.st_size && !offcut_file_read(path, text, err))
        return false;
    return !memchr(offcut_buf_text(text), '\0', text->size) ||
           offcut_fail(err, OFFCUT_EUSAGE, "%s: is UTF-16 or not text; save it as UTF-8", path);
}

static bool is_key(struct offcut_span key)
{
    for (size_t i = 0; i < key.size; i++) {
        if (!isalnum((unsigned char)key.data[i]) && key.data[i] != '_' && key.data[i] != '-')
            return false;
    }
    return key.size && key.size <= MAX_KEY_SIZE;
}

/* `text` follows the equals sign. Other quotes stay, since a command's words need them. */
static struct offcut_span value_of(struct offcut_span text)
{
    char quote = 0;
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        if (quote ? c == quote : c == '"' || c == '\'')
            quote = (char)(quote ? 0 : c);
        else if (!quote && c == '#' && i && isspace((unsigned char)text.data[i - 1]))
            text.size = i;
    }
    text = offcut_config_trim(text);
    if (text.size > 1 && strchr("\"'", *text.data) &&
        memchr(text.data + 1, *text.data, text.size - 1) == text.data + text.size - 1)
        return (struct offcut_span){ text.data + 1, text.size - 2 };
    return text;
}

bool offcut_config_next(const struct offcut_config_file *file, struct offcut_span *rest,
                        struct offcut_config_line *line, struct offcut_error *err)
{
    line->key.size = 0;
    for (struct offcut_span text; offcut_span_line(rest, &text);) {
        text = offcut_config_trim(line->number++ ? text : offcut_span_skip_bom(text));
        const char *found = offcut_lookalike_line_end(text);
        if (found)
            return offcut_fail(err, OFFCUT_EUSAGE,
                               "%s:%u: the line has %s; save the file with LF or CRLF line ends",
                               file->path.data, line->number, found);
        if (!text.size || *text.data == '#')
            continue;
        const char *equals = memchr(text.data, '=', text.size);
        if (equals)
            line->key = offcut_config_trim(offcut_span_between(text.data, equals));
        if ((found = offcut_lookalike_in(equals ? line->key : text)))
            return offcut_fail(err, OFFCUT_EUSAGE, "%s:%u: the line has %s; " OFFCUT_LOOKALIKE_ADVICE,
                               file->path.data, line->number, found);
        /* The line is not quoted, since it may hold a secret. */
        if (!equals || !is_key(line->key))
            return offcut_fail(err, OFFCUT_EUSAGE, "%s:%u: expected KEY = VALUE, or a comment after #",
                               file->path.data, line->number);
        line->value = value_of(offcut_span_between(equals + 1, text.data + text.size));
        break;
    }
    return true;
}

static void add_with_home(struct offcut_span path, struct offcut_buf *out)
{
    const char *home = offcut_config_variable("HOME");
    if (home && (offcut_span_is(path, "~") || offcut_span_starts(path, "~/"))) {
        offcut_buf_add_text(out, home);
        path = (struct offcut_span){ path.data + 1, path.size - 1 };
    }
    offcut_buf_add_span(out, path);
}

void offcut_config_add_path(const struct offcut_config_file *file, struct offcut_span path,
                            struct offcut_buf *out)
{
    if (!offcut_span_starts(path, "/") && !offcut_span_starts(path, "~/") && !offcut_span_is(path, "~")) {
        offcut_buf_add_span(out, offcut_path_dir(file->path.data));
        offcut_buf_add_char(out, '/');
    }
    add_with_home(path, out);
}

bool offcut_config_is_under(const struct offcut_config_file *file, const char *folders)
{
    bool found = false;
    struct offcut_buf folder = { 0 };
    while (!found && folders && *folders) {
        size_t size = strcspn(folders, ":");
        offcut_buf_resize(&folder, 0);
        add_with_home(offcut_config_trim((struct offcut_span){ folders, size }), &folder);
        folders += size + (folders[size] == ':');
        /* A relative folder would name every project in turn. */
        char real[PATH_MAX];
        if (!folder.failed && *offcut_buf_text(&folder) == '/' && realpath(folder.data, real))
            found =
                offcut_starts(file->path.data, real) && (!real[1] || file->path.data[strlen(real)] == '/');
    }
    offcut_buf_free(&folder);
    return found;
}
