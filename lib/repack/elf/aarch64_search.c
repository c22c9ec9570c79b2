/* Most addresses are made in two steps: adrp gives a page, and an add, a load or a store gives the place in
 * it. Device code shares its first and last page with other data, so the page alone would hold too much. The
 * second step may be far from the first, and is sought along the branches, for as long as a register has the
 * page. One adrp serves one symbol, so each path ends at its first use. If none has any, all of the page
 * counts. */
#include "repack/elf/code_search.h"

#include "format/elf/aarch64.h"

/* Instructions to follow: from one adrp, and on average for each one in the section. */
enum { MOST_STEPS = 4096, MOST_STEPS_EACH = 16, MOST_PATHS = 256 };

struct code_path {
    uint64_t at;      /* in the section */
    uint32_t holders; /* a bit for each register that has the page */
};

struct page_search {
    const struct offcut_code_search *search;
    const struct offcut_section *section;
    uint64_t allowance, page;
    struct code_path paths[MOST_PATHS];
    size_t path_count;
};

static bool is_inside(const struct offcut_section *section, uint64_t at)
{
    return at < section->bytes.size && section->bytes.size - at >= OFFCUT_AARCH64_WORD;
}

static struct offcut_aarch64_instruction decode_at(const struct offcut_section *section, uint64_t at)
{
    return offcut_aarch64_decode(section->bytes.data + at, section->header.sh_addr + at);
}

static void add_path(struct page_search *self, uint64_t address, uint32_t holders)
{
    uint64_t at = address - self->section->header.sh_addr;
    for (size_t i = 0; i < self->path_count; i++)
        if (self->paths[i].at == at && !(holders & ~self->paths[i].holders))
            return;
    if (self->path_count < MOST_PATHS)
        self->paths[self->path_count++] = (struct code_path){ at, holders };
}

/* Whether the path leads to a use. */
static bool follow(struct page_search *self, struct code_path path, uint64_t *steps)
{
    for (; *steps && path.holders && is_inside(self->section, path.at); path.at += OFFCUT_AARCH64_WORD) {
        --*steps;
        struct offcut_aarch64_instruction next = decode_at(self->section, path.at);
        bool reads_page = path.holders >> next.from & 1, adds = next.operation == OFFCUT_AARCH64_ADD;
        if (reads_page && (adds || next.operation == OFFCUT_AARCH64_ACCESS)) {
            self->search->refer(self->search->owner, self->page + next.value, UINT64_MAX, adds);
            return true;
        }
        bool jumps = next.operation == OFFCUT_AARCH64_JUMP;
        if (next.operation == OFFCUT_AARCH64_BRANCH || (jumps && !next.is_indirect))
            add_path(self, next.value, path.holders);
        if (jumps || next.operation == OFFCUT_AARCH64_TRAP)
            break;
        path.holders &= ~next.written;
        if (reads_page && next.operation == OFFCUT_AARCH64_COPY)
            path.holders |= next.written;
    }
    return false;
}

/* Tells of the uses of the page that the instruction at `at` gives, and returns whether there are any. */
static bool find_uses(struct page_search *self, uint64_t at, const struct offcut_aarch64_instruction *first)
{
    uint64_t steps = self->allowance < MOST_STEPS ? self->allowance : MOST_STEPS;
    bool found = false;
    self->allowance -= steps;
    self->page = first->value;
    self->paths[0] = (struct code_path){ at + OFFCUT_AARCH64_WORD, first->written };
    self->path_count = 1;
    for (size_t i = 0; i < self->path_count; i++)
        found |= follow(self, self->paths[i], &steps);
    self->allowance += steps;
    return found;
}

void offcut_aarch64_search_code(const struct offcut_code_search *s, const struct offcut_section *section)
{
    struct page_search pages = { s, section,
                                 .allowance = section->bytes.size / OFFCUT_AARCH64_WORD * MOST_STEPS_EACH };
    uint64_t numbers[OFFCUT_AARCH64_REGISTERS] = { 0 };
    for (uint64_t at = 0; is_inside(section, at); at += OFFCUT_AARCH64_WORD) {
        struct offcut_aarch64_instruction next = decode_at(section, at);
        switch (next.operation) {
        case OFFCUT_AARCH64_ADRP:
            if (s->matters(s->owner, next.value, OFFCUT_AARCH64_PAGE) && !find_uses(&pages, at, &next))
                s->refer_to_range(s->owner, next.value, OFFCUT_AARCH64_PAGE);
            break;
        case OFFCUT_AARCH64_ADR:
            s->refer(s->owner, next.value, UINT64_MAX, true);
            /* GNU ld puts one in the place of an adrp, against erratum 843419 of the Cortex-A53. */
            if (next.value % OFFCUT_AARCH64_PAGE == 0 &&
                s->matters(s->owner, next.value, OFFCUT_AARCH64_PAGE))
                (void)find_uses(&pages, at, &next);
            break;
        case OFFCUT_AARCH64_LITERAL:
            s->refer(s->owner, next.value, UINT64_MAX, false);
            break;
        case OFFCUT_AARCH64_SET:
            numbers[next.to] = next.value;
            break;
        case OFFCUT_AARCH64_INSERT: /* The large code model moves an address in, 16 bits at a time. */
            numbers[next.to] = (numbers[next.to] & ~next.mask) | next.value;
            if (s->elf->header.e_type == ET_EXEC && next.is_wide)
                s->refer(s->owner, numbers[next.to], OFFCUT_HEADER_REACH, true);
            break;
        default:
            break;
        }
    }
}
