/* What a program has learnt from the file system: a list of questions about paths, and their answers. The
 * same questions can be put again later, to see whether the program would learn the same. */
#ifndef OFFCUT_CACHE_QUERY_FACTS_H
#define OFFCUT_CACHE_QUERY_FACTS_H

#include "base/buf.h"
#include "base/map.h"
#include "cache/record.h"

enum offcut_question {
    OFFCUT_ASK_KIND = 'k',      /* its type, owner and permissions, and which other paths lead to it */
    OFFCUT_ASK_STAT = 's',      /* also the stamp, unless it is a folder */
    OFFCUT_ASK_CONTENTS = 'c',  /* also the stamp, or a folder's names */
    OFFCUT_ASK_LINK = 'l',      /* what readlink() gives */
    OFFCUT_ASK_REAL_PATH = 'r', /* what realpath() gives */
    OFFCUT_ASK_ACCESS = '0',    /* plus a mode: what access() gives */
};

struct offcut_facts {
    struct offcut_set questions; /* a letter, then the path */
    struct offcut_buf answers;
    struct offcut_map files; /* by device and inode: the first answer that led to it */
    uint64_t started;
    bool unsettled; /* a file changed so lately that its stamp might not show a further change */
};

/* They live in the arena. */
struct offcut_facts offcut_facts_in(struct offcut_arena *arena);
/* Asks now. False if that was asked before. */
bool offcut_facts_add(struct offcut_facts *facts, int question, const char *path);
/* Asks for the real path of each file that was read and is the same as `path`. False if there is none. */
bool offcut_facts_add_real_paths(struct offcut_facts *facts, const char *path);
/* Appends them to a record. False if they no longer hold, or cannot be relied on. */
bool offcut_facts_write(const struct offcut_facts *facts, struct offcut_buf *record);
/* Takes them off a record, and asks again. */
bool offcut_facts_hold(struct offcut_arena *arena, struct offcut_record_reader *record);

#endif
