/* WORDS("a", "b") is a constant list of strings, which lasts as long as its block. */
#ifndef OFFCUT_TESTS_WORDS_H
#define OFFCUT_TESTS_WORDS_H

#include "base/strv.h"

#define WORDS(...)                                                          \
    (&(const struct offcut_strv){ .items = (char *[]){ __VA_ARGS__, NULL }, \
                                  .count = OFFCUT_COUNT(((char *[]){ __VA_ARGS__ })) })

#endif
