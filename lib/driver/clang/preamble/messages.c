/* clang says how a header was reached whenever a message is in another file than the one before. For a header
 * of the preamble that is by way of line 1 of the source and a line of the preamble's own file. */
#include "driver/clang/preamble/messages.h"

#include <stdlib.h>

#define INCLUDED "In file included from "
#define GENERATED " generated when compiling for "

struct message_joiner {
    const char *source;
    const struct offcut_directive *end;
    unsigned long warnings;
    struct offcut_span target; /* from the line that counts them */
    struct offcut_buf *out;
};

static void add_includers(const struct offcut_directive *directive, struct offcut_buf *out)
{
    if (!directive)
        return;
    add_includers(directive->file->included_by, out);
    offcut_buf_printf(out, INCLUDED "%s:%u:\n", directive->file->path, directive->line);
}

static bool leads_into_preamble(struct offcut_span text)
{
    struct offcut_span line = { "", 0 };
    (void)offcut_span_line(&text, &line);
    return offcut_span_starts(line, INCLUDED "<built-in>:") ||
           (offcut_span_starts(line, INCLUDED) && offcut_span_find(line, OFFCUT_PREAMBLE_NAME ":"));
}

static bool is_first_line(const struct message_joiner *self, struct offcut_span line)
{
    return offcut_span_starts(line, INCLUDED) &&
           line.size == strlen(INCLUDED) + strlen(self->source) + strlen(":1:") &&
           offcut_starts(line.data + strlen(INCLUDED), self->source) &&
           offcut_starts(line.data + line.size - strlen(":1:"), ":1:");
}

static bool add_messages(struct message_joiner *self, struct offcut_span rest, bool is_of_using)
{
    for (struct offcut_span line; offcut_span_line(&rest, &line);) {
        for (const char *end;
             offcut_span_starts(line, "\033[") && (end = memchr(line.data, 'm', line.size));) {
            offcut_buf_add_span(self->out, offcut_span_between(line.data, end + 1));
            line = offcut_span_between(end + 1, line.data + line.size);
        }
        const char *own = offcut_span_find(line, OFFCUT_PREAMBLE_NAME),
                   *count = rest.size ? NULL : offcut_span_find(line, GENERATED);
        if (count) {
            self->warnings += strtoul(line.data, NULL, 10);
            self->target = offcut_span_between(count, line.data + line.size);
        } else if (own) {
            unsigned long number = strtoul(own + strlen(OFFCUT_PREAMBLE_NAME ":"), NULL, 10);
            if (!leads_into_preamble(line) || !self->end || number < 2 || number - 1 > self->end->count)
                return false;
            add_includers(offcut_directive_at(self->end, number - 1), self->out);
        } else if (!is_of_using || !is_first_line(self, line) || !leads_into_preamble(rest)) {
            offcut_buf_add_span(self->out, line);
            offcut_buf_add_char(self->out, '\n');
        }
    }
    return true;
}

/* The path that a message's first line starts with; empty for any other line. */
static struct offcut_span file_of(struct offcut_span line)
{
    const char *colon = memchr(line.data, ':', line.size);
    bool is_message = offcut_span_find(line, "warning: ") || offcut_span_find(line, "note: ");
    return offcut_span_between(line.data, colon && is_message && *line.data != ' ' ? colon : line.data);
}

/* Takes the lines that say how a header was reached. */
static struct offcut_span take_includers(struct offcut_span *rest)
{
    const char *begin = rest->data;
    for (struct offcut_span line; offcut_span_starts(*rest, INCLUDED);)
        (void)offcut_span_line(rest, &line);
    return offcut_span_between(begin, rest->data);
}

/* clang does not say again how a header was reached if the message before was in it too. That can have been a
 * note, for which it says nothing. Drops those lines from *later, or fails if that cannot be told. */
static bool drop_repeated_includers(struct offcut_span earlier, struct offcut_span *later)
{
    struct offcut_span rest = *later, includers = take_includers(&rest), ahead = rest, line = { "", 0 };
    struct offcut_span last_file = line, last_includers = line, included = line;
    (void)offcut_span_line(&ahead, &line);
    struct offcut_span file = file_of(line);
    while (earlier.size) {
        struct offcut_span taken = take_includers(&earlier);
        if (offcut_span_line(&earlier, &line) && file_of(line).size)
            last_file = file_of(line);
        if (taken.size) {
            last_includers = taken;
            included = last_file;
        }
    }
    if (!includers.size || !offcut_span_equal(file, last_file))
        return true;
    *later = rest;
    return offcut_span_equal(file, included) && offcut_span_equal(includers, last_includers);
}

/* With a precompiled header, clang does not colour the source that it quotes. */
bool offcut_messages_join(struct offcut_span of_writing, struct offcut_span of_using, const char *source,
                          const struct offcut_directive *end, struct offcut_buf *out)
{
    struct offcut_buf second = { .arena = out->arena };
    struct message_joiner self = { source, end, .out = out };
    if (offcut_span_find(of_using, "\033") || offcut_span_find(of_using, "could not pop") ||
        !add_messages(&self, of_writing, false))
        return false;
    self.out = &second;
    if (!add_messages(&self, of_using, true))
        return false;
    struct offcut_span later = offcut_buf_span(&second);
    if (!drop_repeated_includers(offcut_buf_span(out), &later))
        return false;
    offcut_buf_add_span(out, later);
    if (self.target.size)
        offcut_buf_printf(out, "%lu warning%s%.*s\n", self.warnings, self.warnings == 1 ? "" : "s",
                          (int)self.target.size, self.target.data);
    return !out->failed && !second.failed;
}
