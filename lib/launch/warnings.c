#include "launch/warnings.h"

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

void offcut_warnings_free(struct offcut_warnings *warnings)
{
    offcut_set_free(&warnings->seen);
}
