/* Writing a preamble costs about as much as reading its headers once. So it is written when compiles have
 * already spent that much on what it would have saved them: for a first preamble, by the second source. Each
 * longer one that was refused doubles the demand that a shorter one needs. */
#include "driver/clang/preamble/choice.h"

#include "driver/clang/preamble/write.h"

#include <unistd.h>

enum {
    LIGHTEST = 1 << 19,     /* bytes of headers; fewer are read about as fast as a preamble is loaded */
    SMALLEST_STEP = 20,     /* a longer preamble must be heavier by one part in so many */
    LARGE_HEADER = 1 << 13, /* bytes */
    CACHE_PER_BYTE = 40,    /* it takes about three bytes for each, and is to leave room for other entries */
    REFUSAL_LASTS = 200,    /* compiles */
    NEARLY_ALL = 6,         /* is all but one part in so many */
    MOST_DOUBLINGS = 8,
    FEWEST_TRIALS = 4,       /* before a preamble can count as useless */
    WASTED_USES_PER_GAIN = 4 /* a use takes about a fifth of the real front end's time */
};

static struct offcut_preamble *find(const struct offcut_front_end *self, const struct offcut_directive *end)
{
    struct offcut_preamble *preamble = offcut_preamble_load(self, end);
    struct offcut_error why;
    if (!preamble)
        return NULL;
    if (preamble->wasted >= FEWEST_TRIALS && preamble->wasted > WASTED_USES_PER_GAIN * preamble->uses &&
        self->build->settings->preambles != OFFCUT_PREAMBLES_ALWAYS)
        offcut_error_set(&why, OFFCUT_EUNSUPPORTED, "most sources have needed the real front end after it");
    else if (offcut_preamble_fits(self, end, &preamble->files, &preamble->predefined, &why))
        return preamble;
    offcut_build_note_preamble_problem(self->build, why.text);
    return NULL;
}

/* While another command writes it, this one does without. `demand` may be NULL. */
static struct offcut_preamble *write_once(const struct offcut_front_end *self,
                                          const struct offcut_directive *end, struct offcut_demand *demand)
{
    struct offcut_digest key = offcut_preamble_key(self, end);
    int claim = offcut_store_claim(&self->build->store, &key);
    if (claim < 0)
        return NULL;
    struct offcut_error why;
    struct offcut_preamble *preamble = NULL;
    if (offcut_preamble_load(self, end)) {
        preamble = find(self, end);
    } else if ((preamble = offcut_preamble_write(self, end, &why))) {
        self->build->tally.preambles_written++;
    } else if (!self->build->ended) {
        offcut_build_note_preamble_problem(self->build, why.text);
        if (demand && why.code != OFFCUT_EIO) {
            demand->refused_at = demand->count;
            offcut_demand_store(self, end, demand);
        }
    }
    close(claim);
    return preamble;
}

static uint64_t name_of_source(const struct offcut_front_end *self)
{
    return offcut_checksum(offcut_span_of(self->cc1->source));
}

/* A second source promises more of them. One edit to a lone source promises nothing yet. */
static uint64_t evidence(const struct offcut_front_end *self, const struct offcut_demand *demand)
{
    return demand->count - (demand->count && demand->source == name_of_source(self));
}

/* The sources that asked for shorter ones may all be served by now. */
static void forget_demand(const struct offcut_front_end *self, size_t shortest, size_t written)
{
    struct offcut_demand demand;
    for (size_t i = shortest; i < written; i++) {
        if (offcut_demand_load(self, self->opening.ends[i], &demand) && !demand.refused_at) {
            demand.count = 0;
            offcut_demand_store(self, self->opening.ends[i], &demand);
        }
    }
}

/* A first preamble had better end with an earlier header of the project, if that has most of the weight. More
 * sources can share it, and fewer edits reach it. Gives the place of that, and changes *demand to its own. */
static size_t shorten(const struct offcut_front_end *self, size_t place, struct offcut_demand *demand)
{
    uint64_t least = demand->weight - demand->weight / NEARLY_ALL;
    for (size_t i = 1; !self->covered && i < place; i++) {
        const struct offcut_directive *end = self->opening.ends[i];
        struct offcut_demand shorter;
        if (end->path && offcut_demand_load(self, end, &shorter) && shorter.weight >= least &&
            !shorter.refused_at && !offcut_preamble_load(self, end)) {
            *demand = shorter;
            return i;
        }
    }
    return place;
}

static struct offcut_preamble *write_if_wanted(const struct offcut_front_end *self, size_t shortest)
{
    unsigned refusals = 0;
    for (size_t i = self->opening.count; i-- > shortest;) {
        struct offcut_demand demand;
        if (!offcut_demand_load(self, self->opening.ends[i], &demand) || demand.weight <= self->covered ||
            demand.weight > self->build->store.limit / CACHE_PER_BYTE)
            continue;
        if (offcut_preamble_load(self, self->opening.ends[i])) /* but it is of no use */
            continue;
        if (demand.refused_at && demand.count < demand.refused_at + REFUSAL_LASTS) {
            refusals += refusals < MOST_DOUBLINGS;
        } else if ((demand.weight - self->covered) * evidence(self, &demand) >= demand.weight << refusals) {
            i = shorten(self, i, &demand);
            struct offcut_preamble *preamble = write_once(self, self->opening.ends[i], &demand);
            if (preamble)
                forget_demand(self, shortest, i);
            return preamble;
        }
    }
    return NULL;
}

struct offcut_preamble *offcut_preamble_choose(struct offcut_front_end *self)
{
    bool always = self->build->settings->preambles == OFFCUT_PREAMBLES_ALWAYS;
    struct offcut_preamble *preamble = NULL;
    size_t place = self->opening.count;
    while (!preamble && place > 0 && !self->build->ended) {
        const struct offcut_directive *end = self->opening.ends[--place];
        if (!(preamble = find(self, end)) && always)
            preamble = write_once(self, end, NULL);
    }
    if (always)
        return preamble;
    self->covered = preamble ? preamble->weight : 0;
    struct offcut_preamble *longer = write_if_wanted(self, preamble ? place + 1 : 0);
    preamble = longer ? longer : preamble;
    self->covered = preamble ? preamble->weight : 0;
    return preamble;
}

static bool is_open(const struct offcut_directive *end, const char *path)
{
    for (end = end ? end->file->included_by : NULL; end; end = end->file->included_by)
        if (offcut_directive_names(end, path))
            return true;
    return false;
}

/* The place after the last header of that preamble; 0 if it adds none to a shorter one. */
static size_t end_among(const struct offcut_front_end *self, const struct offcut_directive *end,
                        const struct offcut_inclusions *inclusions)
{
    size_t place = 0;
    unsigned depth = 0;
    for (size_t i = 0; !end && i < self->cc1->inputs.forced_includes.count; i++)
        place = offcut_inclusions_skip(inclusions, place);
    if (!end)
        return place;
    for (const struct offcut_directive *at = end; at; at = at->file->included_by)
        depth++;
    for (const struct offcut_directive *at = end;
         at && at->file == end->file && (at == end || at->is_conditional); at = at->previous) {
        size_t found = offcut_inclusions_find(inclusions, at, depth);
        if (found < inclusions->paths.count && offcut_inclusions_skip(inclusions, found) > place)
            place = offcut_inclusions_skip(inclusions, found);
    }
    return place;
}

/* A header's own code costs far more to parse, byte for byte, than what it includes. */
static bool closes_large_header(const struct offcut_directive *end, const struct offcut_directive *inner)
{
    for (; end && inner; inner = inner->file->included_by)
        if (inner->file->included_by == end)
            return inner->file->stamp.size >= LARGE_HEADER;
    return false;
}

static void count_demand(const struct offcut_front_end *self, const struct offcut_directive *end,
                         const struct offcut_strv *files, uint64_t weight)
{
    struct offcut_demand demand;
    if (!offcut_demand_load(self, end, &demand)) {
        demand = (struct offcut_demand){ .source = name_of_source(self),
                                         .weight = weight,
                                         .headers.arena = &self->build->arena };
        for (size_t i = 0; i < files->count; i++)
            if (!offcut_inputs_is_system(&self->cc1->inputs, files->items[i]) &&
                !is_open(end, files->items[i]))
                offcut_strv_add(&demand.headers, files->items[i]);
    }
    demand.count++;
    demand.source = demand.source == name_of_source(self) ? demand.source : 0;
    offcut_demand_store(self, end, &demand);
}

void offcut_preamble_note_demand(const struct offcut_front_end *self, const struct offcut_preamble *used,
                                 const struct offcut_inclusions *inclusions)
{
    struct offcut_set files = { .list.arena = &self->build->arena };
    uint64_t weight = used ? used->weight : 0, noted = self->covered;
    const struct offcut_directive *last = used ? used->end : NULL;
    if (used)
        offcut_set_extend(&files, &used->files);
    size_t next = used && used->deprecations.size; /* Their file comes first. */
    for (size_t place = used != NULL; place < self->opening.count; place++) {
        const struct offcut_directive *end = self->opening.ends[place];
        for (size_t until = end_among(self, end, inclusions); next < until; next++)
            if (offcut_set_add(&files, offcut_span_of(inclusions->paths.items[next])))
                weight += offcut_stamp_at(inclusions->paths.items[next]).size;
        uint64_t closed = weight;
        for (const struct offcut_directive *at = end; at && at->file->included_by; at = at->file->included_by)
            closed -= closed < at->file->stamp.size ? closed : at->file->stamp.size;
        if (closed >= LIGHTEST && closed > noted &&
            (closed > noted + noted / SMALLEST_STEP || closes_large_header(end, last))) {
            count_demand(self, end, &files.list, closed);
            noted = closed;
            last = end;
        }
    }
}
