#include "config/lookalikes.h"

enum kind { OTHER, LINE_END };

/* Single bytes above 127 are those of Latin-1 and Windows-1252. */
static const struct lookalike {
    const char *bytes, *name;
    enum kind kind;
} lookalikes[] = {
    { "\r", "a carriage return (U+000D)", LINE_END },
    { "\v", "a vertical tab (U+000B)", LINE_END },
    { "\f", "a form feed (U+000C)", LINE_END },
    { "\xc2\x85", "a next-line character (U+0085)", LINE_END },
    { u8"\u2028", "a line separator (U+2028)", LINE_END },
    { u8"\u2029", "a paragraph separator (U+2029)", LINE_END },
    { "\x1a", "an end-of-file character (U+001A)", OTHER },
    { "\x1b", "an escape character (U+001B)", OTHER },
    { u8"\u00a0", "a no-break space (U+00A0)", OTHER },
    { u8"\u00ad", "a soft hyphen (U+00AD)", OTHER },
    { u8"\u1680", "an Ogham space (U+1680)", OTHER },
    { u8"\u2000", "an en quad space (U+2000)", OTHER },
    { u8"\u2001", "an em quad space (U+2001)", OTHER },
    { u8"\u2002", "an en space (U+2002)", OTHER },
    { u8"\u2003", "an em space (U+2003)", OTHER },
    { u8"\u2004", "a three-per-em space (U+2004)", OTHER },
    { u8"\u2005", "a four-per-em space (U+2005)", OTHER },
    { u8"\u2006", "a six-per-em space (U+2006)", OTHER },
    { u8"\u2007", "a figure space (U+2007)", OTHER },
    { u8"\u2008", "a punctuation space (U+2008)", OTHER },
    { u8"\u2009", "a thin space (U+2009)", OTHER },
    { u8"\u200a", "a hair space (U+200A)", OTHER },
    { u8"\u200b", "a zero-width space (U+200B)", OTHER },
    { u8"\u200c", "a zero-width non-joiner (U+200C)", OTHER },
    { u8"\u200d", "a zero-width joiner (U+200D)", OTHER },
    { "\xe2\x80\x8e", "a left-to-right mark (U+200E)", OTHER },
    { "\xe2\x80\x8f", "a right-to-left mark (U+200F)", OTHER },
    { u8"\u202f", "a narrow no-break space (U+202F)", OTHER },
    { u8"\u205f", "a mathematical space (U+205F)", OTHER },
    { u8"\u2060", "a word joiner (U+2060)", OTHER },
    { u8"\u3000", "an ideographic space (U+3000)", OTHER },
    { u8"\ufeff", "a byte order mark (U+FEFF)", OTHER },
    { u8"\u00ab", "an angle quote (U+00AB)", OTHER },
    { u8"\u00bb", "an angle quote (U+00BB)", OTHER },
    { u8"\u2018", "a curly quote (U+2018)", OTHER },
    { u8"\u2019", "a curly quote (U+2019)", OTHER },
    { u8"\u201a", "a curly quote (U+201A)", OTHER },
    { u8"\u201c", "a curly quote (U+201C)", OTHER },
    { u8"\u201d", "a curly quote (U+201D)", OTHER },
    { u8"\u201e", "a curly quote (U+201E)", OTHER },
    { u8"\uff1d", "a full-width equals sign (U+FF1D)", OTHER },
    { "\xa0", "a no-break space (byte 0xA0)", OTHER },
    { "\x91", "a curly quote (byte 0x91)", OTHER },
    { "\x92", "a curly quote (byte 0x92)", OTHER },
    { "\x93", "a curly quote (byte 0x93)", OTHER },
    { "\x94", "a curly quote (byte 0x94)", OTHER },
};

/* A byte that may continue a UTF-8 character stands for itself only after an ASCII one. */
static const struct lookalike *lookalike_at(struct offcut_span text, size_t at)
{
    if (at && (unsigned char)text.data[at - 1] >= 0x80 && ((unsigned char)text.data[at] & 0xc0) == 0x80)
        return NULL;
    for (size_t i = 0; i < OFFCUT_COUNT(lookalikes); i++)
        if (offcut_span_starts((struct offcut_span){ text.data + at, text.size - at }, lookalikes[i].bytes))
            return &lookalikes[i];
    return NULL;
}

const char *offcut_lookalike_in(struct offcut_span text)
{
    const struct lookalike *found = NULL;
    for (size_t at = 0; !found && at < text.size; at++)
        found = lookalike_at(text, at);
    return found ? found->name : NULL;
}

const char *offcut_lookalike_line_end(struct offcut_span text)
{
    for (size_t at = 0; at < text.size; at++) {
        const struct lookalike *found = lookalike_at(text, at);
        if (found && found->kind == LINE_END)
            return found->name;
    }
    return NULL;
}

/* What parts words, the folders of a list, and a value from its comment or its quotes. */
static bool is_boundary(char c)
{
    return strchr(" \t\n:#\"'", c);
}

/* Before a dash, it has most likely taken the place of the space before an option. */
const char *offcut_lookalike_around_words(struct offcut_span text)
{
    for (size_t at = 0; at < text.size; at++) {
        const struct lookalike *found = lookalike_at(text, at);
        size_t end = at + (found ? strlen(found->bytes) : 0);
        if (found && (at == 0 || end == text.size || is_boundary(text.data[at - 1]) ||
                      is_boundary(text.data[end]) || text.data[end] == '-'))
            return found->name;
    }
    return NULL;
}
