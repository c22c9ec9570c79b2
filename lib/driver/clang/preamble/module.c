#include "driver/clang/preamble/module.h"

#include "base/file.h"
#include "target/arch.h"

#include <ctype.h>
#include <fcntl.h>
#include <unistd.h>

#define ATTRIBUTES "; Function Attrs:"
#define TRIPLE "\ntarget triple = \""

/* Takes a function's declaration or definition, with its comment and the empty line after it. */
static bool take_function(struct offcut_span *rest, struct offcut_span *whole, struct offcut_span *head)
{
    const char *begin = rest->data;
    if (!offcut_span_line(rest, head) ||
        (offcut_span_starts(*head, ATTRIBUTES) && !offcut_span_line(rest, head)))
        return false;
    bool is_defined = offcut_span_starts(*head, "define ");
    const char *last = is_defined ? "\n}\n\n" : "\n\n";
    const char *end = offcut_span_find(offcut_span_between(head->data, rest->data + rest->size), last);
    if (!end || !(is_defined || offcut_span_starts(*head, "declare ")))
        return false;
    *whole = offcut_span_between(begin, end + strlen(last));
    *rest = offcut_span_between(end + strlen(last), rest->data + rest->size);
    return true;
}

static struct offcut_span name_in(struct offcut_span head)
{
    const char *name = memchr(head.data, '@', head.size), *end = head.data + head.size;
    const char *open = name ? memchr(name, '(', (size_t)(end - name)) : NULL;
    return open ? offcut_span_between(name + 1, open) : offcut_span_of("");
}

static size_t place_among(const struct offcut_strv *names, struct offcut_span head)
{
    size_t i = offcut_span_starts(head, "define weak ") ? 0 : names->count;
    while (i < names->count && !offcut_span_is(name_in(head), names->items[i]))
        i++;
    return i;
}

static struct offcut_span from_first_function(struct offcut_span text)
{
    struct offcut_span rest = text;
    for (struct offcut_span line; offcut_span_line(&rest, &line); text = rest)
        if (offcut_span_starts(line, ATTRIBUTES) || offcut_span_starts(line, "define ") ||
            offcut_span_starts(line, "declare "))
            break;
    return text;
}

/* From the first function to the last of the named ones, which are nearly always at the top already. */
static struct offcut_span stretch_to_sort(struct offcut_span text, const struct offcut_strv *names)
{
    struct offcut_span rest = from_first_function(text), stretch = { rest.data, 0 }, whole, head;
    for (size_t found = 0; found < names->count && take_function(&rest, &whole, &head);) {
        if (place_among(names, head) < names->count) {
            stretch = offcut_span_between(stretch.data, rest.data);
            found++;
        }
    }
    return stretch;
}

bool offcut_module_restore_order(const char *path, const struct offcut_strv *names)
{
    struct offcut_view view;
    struct offcut_error ignored;
    struct offcut_buf sorted = { 0 };
    bool ok = offcut_view_open(path, &view, &ignored);
    struct offcut_span stretch = stretch_to_sort(view.bytes, names), whole, head;
    for (size_t place = 0; ok && place <= names->count; place++)
        for (struct offcut_span rest = stretch; take_function(&rest, &whole, &head);)
            if (place_among(names, head) == place)
                offcut_buf_add_span(&sorted, whole);
    if (ok && stretch.size) {
        int fd = open(path, O_WRONLY | O_CLOEXEC);
        ok = fd >= 0 && sorted.size == stretch.size &&
             pwrite(fd, sorted.data, sorted.size, stretch.data - view.bytes.data) == (ssize_t)sorted.size;
        ok &= fd >= 0 && close(fd) == 0;
    }
    offcut_buf_free(&sorted);
    offcut_view_close(&view);
    return ok;
}

/* What is internal to a device module is there for the sake of something that is not, or of a list such as
 * llvm.compiler.used. On the host it can be a variable's initialiser. */
bool offcut_module_has_more(struct offcut_span text, const struct offcut_strv *names, const char *word)
{
    const char *triple = offcut_span_find(text, TRIPLE);
    bool is_device =
        triple && offcut_triple_is_amd(offcut_span_between(triple + strlen(TRIPLE), text.data + text.size));
    for (struct offcut_span line; offcut_span_line(&text, &line);) {
        bool is_function = offcut_span_starts(line, "define ");
        if ((!is_function && !offcut_span_starts(line, "@")) || offcut_span_find(line, word) ||
            (is_function && place_among(names, line) < names->count))
            continue;
        bool is_local = offcut_span_find(line, " internal ") || offcut_span_find(line, " private ");
        bool is_of_toolchain = offcut_span_starts(line, "@__hip_") || offcut_span_starts(line, "@__oclc_") ||
                               (is_function && offcut_span_starts(name_in(line), "__hip_"));
        bool lists_only_unit_id = offcut_span_find(line, " = appending ") &&
                                  offcut_span_find(line, "[1 x ") && offcut_span_find(line, "@__hip_");
        if (!(is_local && is_device) && !is_of_toolchain && !lists_only_unit_id)
            return true;
    }
    return false;
}

/* Without the digits after a '#' or a '!'. */
static uint64_t checksum_of(struct offcut_span line, struct offcut_buf *plain)
{
    bool in_number = false;
    offcut_buf_resize(plain, 0);
    for (size_t i = 0; i < line.size; i++) {
        char c = line.data[i];
        if (!in_number || !isdigit((unsigned char)c)) {
            offcut_buf_add_char(plain, c);
            in_number = c == '#' || c == '!';
        }
    }
    return offcut_checksum(offcut_buf_span(plain));
}

struct offcut_digest offcut_module_digest(struct offcut_span text)
{
    struct offcut_hash hash;
    struct offcut_buf plain = { 0 };
    uint64_t unordered = 0;
    offcut_hash_begin(&hash, "module");
    for (struct offcut_span line; offcut_span_line(&text, &line);) {
        if (!line.size || *line.data == ';' || (*line.data == '!' && offcut_span_find(line, " = !{i64 ")))
            continue;
        if (*line.data == '!' || offcut_span_starts(line, "attributes ") ||
            offcut_span_starts(line, "declare "))
            unordered += checksum_of(line, &plain);
        else
            offcut_hash_number(&hash, "line", checksum_of(line, &plain));
    }
    offcut_hash_number(&hash, "others", unordered);
    offcut_buf_free(&plain);
    return offcut_hash_end(&hash);
}

/* Only the bytes that the characters fill are compared. A width of 12 stands for two chunks of 6 bits, which
 * is how a number of 32 or more is written where no abbreviation applies. */
static bool holds_packed(struct offcut_span module, const char *part, unsigned width, unsigned shift)
{
    enum { CHUNK = 5, MORE = 1 << CHUNK, TWO_CHUNKS = 12 };
    struct offcut_buf bytes = { 0 };
    uint32_t pending = 0;
    for (unsigned bits = shift; *part; part++) {
        uint32_t c = (unsigned char)*part;
        pending |= (width == TWO_CHUNKS ? (c % MORE | MORE) | (c >> CHUNK) << (CHUNK + 1) : c) << bits;
        for (bits += width; bits >= 8; bits -= 8, pending >>= 8)
            offcut_buf_add_char(&bytes, (char)pending);
    }
    bool holds =
        bytes.failed || bytes.size < 2 || memmem(module.data, module.size, bytes.data + 1, bytes.size - 1);
    offcut_buf_free(&bytes);
    return holds;
}

bool offcut_module_may_hold(struct offcut_span module, const char *part)
{
    static const unsigned widths[] = { 7, 8, 12 };
    for (const char *c = part; *c; c++)
        if (*c < ' ' || *c > '~' || *c == '"' || *c == '\\') /* The text has them escaped. */
            return true;
    if (!offcut_span_starts(module, "BC")) {
        for (struct offcut_span line;
             offcut_span_starts(module, "; ModuleID") || offcut_span_starts(module, "source_filename");)
            (void)offcut_span_line(&module, &line);
        return offcut_span_find(module, part) != NULL;
    }
    for (size_t i = 0; i < OFFCUT_COUNT(widths); i++)
        for (unsigned shift = 0; shift < 8; shift++)
            if (holds_packed(module, part, widths[i], shift))
                return true;
    return false;
}
