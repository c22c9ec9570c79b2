/* What a comparison knows of a build besides its kernels: device variables, what the host code registers, and
 * the names that hold a unit's ID. They are gathered only if the options ask for fingerprints. */
#ifndef OFFCUT_CHECK_FACTS_H
#define OFFCUT_CHECK_FACTS_H

#include "check/check.h"

enum offcut_module_kind { OFFCUT_MODULE_IMAGE, OFFCUT_MODULE_HOST_OBJECT, OFFCUT_MODULE_HOST_BINARY };

/* One image, or the host code of one file or archive member. */
struct offcut_module {
    enum offcut_module_kind kind;
    struct offcut_location location;
    uint32_t image;   /* OFFCUT_NONE for host code */
    bool is_complete; /* host code: all that it registers could be read */
};

enum offcut_fact_kind {
    OFFCUT_FACT_VARIABLE,
    OFFCUT_FACT_STRING, /* a literal, whose name means nothing */
    OFFCUT_FACT_REGISTRATION,
    OFFCUT_FACT_UNIT_NAME,
};

enum offcut_fact_field {
    OFFCUT_FIELD_KIND, /* a variable's address space, or what a registration is for */
    OFFCUT_FIELD_SIZE,
    OFFCUT_FIELD_CONTENTS,
    OFFCUT_FIELD_HOST,
    OFFCUT_FIELD_POINTERS,
    OFFCUT_FIELD_COUNT,
};

/* The texts are the check's. */
struct offcut_fact {
    enum offcut_fact_kind kind;
    uint32_t module;
    const char *name;                       /* without any unit's ID */
    const char *id;                         /* the unit's ID that was in the name, or NULL */
    const char *fields[OFFCUT_FIELD_COUNT]; /* NULL where it is not known, or does not apply */
    bool is_optional;                       /* a compiler is free to leave it out, or to copy it */
    bool is_writable;
};

/* A variable as the reader of an image finds it. */
struct offcut_device_variable {
    struct offcut_span name;
    const char *space;
    uint64_t size;
    struct offcut_span bytes; /* zeros follow them */
    /* A line for each: its offset and its target. Where the target is either of two, a tab comes before each.
     */
    struct offcut_span pointers;
    bool is_local, is_writable;
};

/* Adds a module for the latest image, once that has been examined. True if its variables are to be read. */
bool offcut_facts_begin_image(struct offcut_check *check);
/* For an object, library or program of the latest file. `member` is NULL outside an archive. */
void offcut_facts_of_host(struct offcut_check *check, const char *member, struct offcut_span file);

/* For the readers. Each adds to the latest module. */

void offcut_facts_add_variable(struct offcut_check *check, const struct offcut_device_variable *variable);
/* Does nothing unless the name holds a unit's ID. */
void offcut_facts_add_unit_name(struct offcut_check *check, struct offcut_span name);
/* Whether it is a name that a compiler gives to a string or a table of its own. */
bool offcut_facts_is_literal(struct offcut_span name);
/* Appends a symbol's name without a unit's ID, or the number that tells copies of a local symbol apart. */
void offcut_facts_plain_name(struct offcut_span name, struct offcut_buf *out);
/* Appends a short text that differs where the bytes do, apart from zeros at their end, and from text that
 * differs between any two builds. */
void offcut_facts_describe(struct offcut_span bytes, struct offcut_buf *out);
/* Whether the bytes are printable text, with nothing but zeros after it. */
bool offcut_facts_is_text(struct offcut_span bytes);

#endif
