/* Times and counts in words. summary.html writes times in the same way. */
#ifndef OFFCUT_LAUNCH_SUMMARY_PHRASES_H
#define OFFCUT_LAUNCH_SUMMARY_PHRASES_H

#include <stdio.h>

struct offcut_phrase {
    char text[64];
};

static inline struct offcut_phrase offcut_phrase_time(double seconds)
{
    struct offcut_phrase phrase;
    if (seconds < 0.9995)
        (void)snprintf(phrase.text, sizeof phrase.text, "%.0f ms", seconds * 1e3);
    else if (seconds < 120)
        (void)snprintf(phrase.text, sizeof phrase.text, "%.1f s", seconds);
    else if (seconds < 7200)
        (void)snprintf(phrase.text, sizeof phrase.text, "%.1f min", seconds / 60);
    else
        (void)snprintf(phrase.text, sizeof phrase.text, "%.1f h", seconds / 3600);
    return phrase;
}

static inline struct offcut_phrase offcut_phrase_count(double count, const char *noun)
{
    struct offcut_phrase phrase;
    (void)snprintf(phrase.text, sizeof phrase.text, "%.0f %s%s", count, noun, count == 1 ? "" : "s");
    return phrase;
}

#endif
