#include "runtime/memory/journal.h"

#include "runtime/reduce.h"

#include <fenv.h>
#include <stdlib.h>
#include <string.h>

#define MOST_ENTRIES 4096
#define MOST_BYTES ((size_t)256 << 20)

struct offcut_entry {
    struct offcut_entry *next;
    const struct offcut_rt_kernel *kernel;
    long counts[3];
    size_t bytes;
    unsigned count;
    void *slots[]; /* `count` arguments, then what is owned for each */
};

struct offcut_entry *offcut_entry_make(const struct offcut_call *call, struct offcut_shadow *inputs)
{
    unsigned count = call->operand_count;
    struct offcut_entry *entry = calloc(1, sizeof *entry + sizeof(void *) * 2 * count);
    if (!entry)
        return NULL;
    entry->kernel = call->kernel;
    entry->count = count;
    memcpy(entry->counts, call->counts, sizeof entry->counts);
    for (unsigned i = 0; i < count; i++) {
        const struct offcut_operand *operand = &call->operands[i];
        const struct offcut_rt_arg *arg = operand->arg;
        uintptr_t address = (uintptr_t)arg->data;
        struct offcut_shadow copy = inputs[i];
        struct offcut_extent hull = operand->hull;
        inputs[i].data = NULL;
        if (arg->kind == OFFCUT_RT_VALUE || offcut_is_reduction(arg)) {
            struct offcut_error err;
            hull = (struct offcut_extent){ address, address + arg->size };
            if (!offcut_shadow_init(&copy, hull, &err)) {
                offcut_entry_free(entry);
                return NULL;
            }
            memcpy(offcut_shadow_at(&copy, address), arg->data, arg->size);
        }
        entry->slots[i] = copy.data ? offcut_shadow_at(&copy, address) : offcut_address(address);
        entry->slots[count + i] = copy.data;
        entry->bytes += copy.data ? hull.end - hull.begin : 0;
    }
    return entry;
}

void offcut_entry_free(struct offcut_entry *entry)
{
    for (unsigned i = 0; entry && i < entry->count; i++)
        free(entry->slots[entry->count + i]);
    free(entry);
}

void offcut_journal_add(struct offcut_journal *journal, struct offcut_entry *entry)
{
    *(journal->last ? &journal->last->next : &journal->first) = entry;
    journal->last = entry;
    journal->count++;
    journal->bytes += entry->bytes;
}

bool offcut_journal_is_full(const struct offcut_journal *journal)
{
    return journal->count >= MOST_ENTRIES || journal->bytes >= MOST_BYTES;
}

void offcut_journal_replay(const struct offcut_journal *journal)
{
    static const long zero[3];
    fenv_t environment;
    (void)fegetenv(&environment);
    (void)fesetenv(FE_DFL_ENV); /* as a device computes, whatever the program has set since */
    for (const struct offcut_entry *entry = journal->first; entry; entry = entry->next)
        entry->kernel->host(entry->slots, zero, entry->counts);
    (void)fesetenv(&environment);
}

void offcut_journal_clear(struct offcut_journal *journal)
{
    while (journal->first) {
        struct offcut_entry *entry = journal->first;
        journal->first = entry->next;
        offcut_entry_free(entry);
    }
    *journal = (struct offcut_journal){ 0 };
}
