#include "driver/clang/warnings.h"

#include "base/file.h"

static bool starts_message(struct offcut_span line)
{
    return offcut_span_find(line, "warning: ") || offcut_span_find(line, "remark: ");
}

static bool is_count(struct offcut_span line)
{
    return offcut_span_find(line, " generated when compiling for ") != NULL;
}

/* Takes a message, with its notes and source lines, off the front of *rest. */
static bool next_message(struct offcut_span *rest, struct offcut_span *message)
{
    struct offcut_span line, ahead;
    if (!offcut_span_line(rest, &line))
        return false;
    const char *begin = line.data;
    if (!is_count(line))
        for (ahead = *rest; offcut_span_line(&ahead, &line) && !starts_message(line) && !is_count(line);)
            *rest = ahead;
    *message = offcut_span_between(begin, rest->data);
    return true;
}

/* The front end may colour and wrap a message that a part prints plainly. */
static bool remember(struct offcut_warnings *warnings, struct offcut_span message)
{
    struct offcut_buf plain = { 0 };
    for (size_t i = 0; i < message.size; i++) {
        if (message.data[i] == '\033')
            while (i + 1 < message.size && message.data[i] != 'm')
                i++;
        else if ((unsigned char)message.data[i] > ' ')
            offcut_buf_add_char(&plain, message.data[i]);
    }
    bool is_new = plain.failed || offcut_set_add(&warnings->seen, offcut_buf_span(&plain));
    offcut_buf_free(&plain);
    return is_new || warnings->seen.list.failed;
}

void offcut_warnings_note(struct offcut_warnings *warnings, struct offcut_span log)
{
    for (struct offcut_span message; next_message(&log, &message);)
        (void)remember(warnings, message);
}

void offcut_warnings_add_new(struct offcut_warnings *warnings, struct offcut_span log, struct offcut_buf *out)
{
    for (struct offcut_span message; next_message(&log, &message);)
        if (!is_count(message) && remember(warnings, message))
            offcut_buf_add_span(out, message);
}

static bool has_promotion(struct offcut_span text, struct offcut_span flag)
{
    for (struct offcut_span line; offcut_span_line(&text, &line);)
        if (memmem(line.data, line.size, flag.data, flag.size) &&
            (offcut_span_find(line, "error") || offcut_span_find(line, "ERROR") ||
             offcut_span_find(line, "fatal")))
            return true;
    return false;
}

const char *offcut_warnings_find_promotion(struct offcut_span log, const struct offcut_strv *sources)
{
    struct offcut_set flags = { 0 };
    for (const char *at; (at = offcut_span_find(log, " [-W"));) {
        log = offcut_span_between(at + strlen(" ["), log.data + log.size);
        size_t size = 0;
        while (size < log.size && !strchr("]=,", log.data[size]))
            size++;
        offcut_set_add(&flags, (struct offcut_span){ log.data, size });
    }
    const char *found = NULL;
    struct offcut_buf text = { 0 };
    for (size_t i = 0; flags.list.count && !found && i < sources->count; i++) {
        struct offcut_error ignored;
        offcut_buf_resize(&text, 0);
        bool promotes = !offcut_file_read(sources->items[i], &text, &ignored);
        for (size_t f = 0; f < flags.list.count; f++)
            promotes |= has_promotion(offcut_buf_span(&text), offcut_span_of(flags.list.items[f]));
        found = promotes ? sources->items[i] : NULL;
    }
    offcut_buf_free(&text);
    offcut_set_free(&flags);
    return found;
}
