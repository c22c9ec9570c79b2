#include "launch/summary/causes.h"

#include "launch/summary/lines.h"

#define OPTION "the option "

/* What comes before `mark`; all of the text if it has none. */
static struct offcut_span before(struct offcut_span text, const char *mark)
{
    const char *at = offcut_span_find(text, mark);
    return at ? offcut_span_between(text.data, at) : text;
}

static bool ends(struct offcut_span text, const char *end)
{
    return text.size >= strlen(end) && memcmp(text.data + text.size - strlen(end), end, strlen(end)) == 0;
}

static enum offcut_miss_kind kind_of(const json_t *line, struct offcut_span miss, struct offcut_span change)
{
    if (*offcut_line_text(line, "uncacheable"))
        return OFFCUT_MISS_UNCACHEABLE;
    if (offcut_span_is(change, "the cache is off"))
        return OFFCUT_MISS_CACHE_OFF;
    if (offcut_span_is(change, "the result has left the cache"))
        return OFFCUT_MISS_EVICTED;
    if (offcut_span_find(change, " has not been compiled for "))
        return OFFCUT_MISS_FIRST;
    if (offcut_span_find(miss, ", which the output may record,") ||
        offcut_span_find(miss, ", a path that the output may depend on"))
        return OFFCUT_MISS_PATH;
    if (offcut_span_starts(change, OPTION))
        return OFFCUT_MISS_OPTION;
    return ends(change, " has changed") && !offcut_span_starts(change, "the ") ? OFFCUT_MISS_HEADER
                                                                               : OFFCUT_MISS_OTHER;
}

/* A line with no such key tells a miss by its counts. */
static const char *miss_in(const json_t *line)
{
    if (json_object_get(line, "miss") ||
        offcut_line_number(line, "steps_cached") >= offcut_line_number(line, "steps"))
        return offcut_line_text(line, "miss");
    return *offcut_line_text(line, "uncacheable") ? offcut_line_text(line, "uncacheable")
                                                  : "the cause was not recorded";
}

struct offcut_miss_cause offcut_miss_cause_of(const json_t *line, struct offcut_buf *text)
{
    struct offcut_span miss = offcut_span_of(miss_in(line));
    struct offcut_span change = before(miss, ", going by another build ");
    const char *source = offcut_line_text(line, "source");
    offcut_buf_resize(text, 0);
    if (!miss.size || offcut_line_is_untimed(line))
        return (struct offcut_miss_cause){ OFFCUT_MISS_NONE, miss };
    struct offcut_miss_cause cause = { kind_of(line, miss, change), change };
    if (cause.kind == OFFCUT_MISS_FIRST) {
        offcut_buf_add_text(text, "the source has not been compiled before");
    } else if (*source && offcut_span_starts(change, source) && change.data[strlen(source)] == ' ') {
        cause.kind = cause.kind == OFFCUT_MISS_HEADER ? OFFCUT_MISS_OTHER : cause.kind;
        offcut_buf_add_text(text, "the source");
        offcut_buf_add_span(text,
                            offcut_span_between(change.data + strlen(source), change.data + change.size));
    } else if (cause.kind == OFFCUT_MISS_OPTION) {
        const char *verb = ends(change, " is new")    ? " is new"
                           : ends(change, " is gone") ? " is gone"
                                                      : " has changed";
        cause.subject = before(before(change, "="), verb);
        offcut_buf_add_span(text, cause.subject);
        offcut_buf_add_text(text, verb);
    } else {
        cause.subject = cause.kind == OFFCUT_MISS_HEADER ? before(change, " has changed") : change;
        offcut_buf_add_span(text, change);
    }
    return cause;
}
