/* The launches whose results are only on a device. If the device is lost, the host runs them again.
 *
 * That works because the host's copy of each registered buffer that they use stays as it was before the first
 * of them, and an entry keeps its own copy of all else that it read. The caller has the turn. */
#ifndef OFFCUT_RUNTIME_MEMORY_JOURNAL_H
#define OFFCUT_RUNTIME_MEMORY_JOURNAL_H

#include "runtime/call.h"
#include "runtime/memory/shadow.h"

/* Zero-initialise to start. */
struct offcut_journal {
    struct offcut_entry *first, *last;
    size_t count, bytes;
};

/* inputs[i] has what operand i read, or no data if that is in a registered buffer. The entry takes them over.
 * NULL if memory ran out. */
struct offcut_entry *offcut_entry_make(const struct offcut_call *call, struct offcut_shadow *inputs);
void offcut_entry_free(struct offcut_entry *entry);

/* Takes the entry over. */
void offcut_journal_add(struct offcut_journal *journal, struct offcut_entry *entry);
/* True when the results should be fetched, to bound the memory and the time of a replay. */
bool offcut_journal_is_full(const struct offcut_journal *journal);
/* Runs the entries on the host, in order, and keeps them. */
void offcut_journal_replay(const struct offcut_journal *journal);
void offcut_journal_clear(struct offcut_journal *journal);

#endif
