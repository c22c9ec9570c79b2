/* Finds other programs' options in their command lines. */
#ifndef OFFCUT_BASE_OPTION_H
#define OFFCUT_BASE_OPTION_H

#include "base/strv.h"

/* The ways in which an option takes a value. With none, it is exactly its name. */
enum offcut_option_form {
    OFFCUT_ALONE = 0,
    OFFCUT_JOINED = 1,   /* -Ivalue; or whatever follows the name, which may be nothing */
    OFFCUT_EQUALS = 2,   /* --name=value */
    OFFCUT_SEPARATE = 4, /* -o value */
};

/* A name that starts with a letter is matched after one dash or, unless it is a single letter, two. */
struct offcut_option {
    const char *name;
    unsigned forms;
    int meaning, detail; /* for the table's owner */
};

struct offcut_option_match {
    const struct offcut_option *option; /* never NULL: an unknown word gets a row of zeros */
    size_t word_count;
    const char *value; /* of an unknown word: all of it */
};

/* The option that starts at words[0], in a list that ends with NULL. The first row that fits wins. */
struct offcut_option_match offcut_option_match(const struct offcut_option *table, size_t count,
                                               char *const *words);
/* The first word that begins with one of the names, of which the last is NULL; NULL if there is none. */
const char *offcut_option_find(const struct offcut_strv *words, const char *const *names);
/* Whether this word does. */
bool offcut_option_is(const char *word, const char *const *names);
/* The value of the last "NAME VALUE" or "NAME=VALUE" after the program; NULL if there is none. */
const char *offcut_option_value(const struct offcut_strv *argv, const char *name);
/* The place of the word after the last of these two; 0 if there is none. */
size_t offcut_option_place(const struct offcut_strv *words, const char *name, const char *long_name);
/* That for "-o", which NVIDIA also spells "--output-file". */
size_t offcut_option_output(const struct offcut_strv *argv);

#define OFFCUT_NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })

#endif
