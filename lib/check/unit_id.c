/* Two builds have different IDs, so only the way in which they share them can be compared. For one target, an
 * ID should be in one module; more hold it if the inputs have a unit twice, as an object and in a library, or
 * the result of a device link as well as its inputs. A module is therefore matched with the reference's
 * modules of the same shape, which is the set of names that it defines, and its ID may be in as many modules
 * as one of theirs is.
 *
 * The host code of a linked file is one module, in which the linker has merged equal names. There a shared ID
 * shows as a name that the reference has under more IDs. */
#include "check/unit_id.h"

#include "base/hash.h"
#include "check/calls.h"
#include "check/facts.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

void offcut_unit_ids_list(const struct offcut_check *check, struct offcut_set *out)
{
    for (size_t i = 0; i < check->fact_count; i++)
        if (check->facts[i].id)
            (void)offcut_set_add(out, offcut_span_of(check->facts[i].id));
}

/* Counters by hashes. */
struct counters {
    struct offcut_set keys;
    struct offcut_map values;
};

/* That one module has one ID. */
struct use {
    const struct offcut_fact *fact;
    uint64_t id, shape, contents; /* the first two take in the target */
};

struct id_uses {
    const struct offcut_check *check;
    struct offcut_check *owner; /* learns when memory runs out */
    struct use *uses;
    size_t count, capacity, host_ids;
    struct counters counters;
};

/* What is counted. */
enum counter_kind { SEEN, MODULES_OF_ID, VARIANTS_OF_ID, IDS_OF_SHAPE, MOST_MODULES, IDS_OF_HOST_NAME };

static uint64_t hash_text(const char *text)
{
    return offcut_checksum(offcut_span_of(text ? text : ""));
}

static uint32_t get(const struct id_uses *side, enum counter_kind subject, uint64_t key)
{
    char text[32];
    (void)snprintf(text, sizeof text, "%d %" PRIx64, subject, key);
    uint32_t value = offcut_map_get(&side->counters.values, offcut_span_of(text));
    return value == OFFCUT_NONE ? 0 : value;
}

static void raise_to(struct id_uses *side, enum counter_kind subject, uint64_t key, uint32_t value)
{
    char text[32];
    (void)snprintf(text, sizeof text, "%d %" PRIx64, subject, key);
    struct offcut_set *keys = &side->counters.keys;
    uint32_t place = offcut_check_intern(side->owner, keys, offcut_span_of(text));
    if (place != OFFCUT_NONE && value > get(side, subject, key))
        (void)offcut_check_has(side->owner, offcut_map_put(&side->counters.values,
                                                           offcut_span_of(keys->list.items[place]), value));
}

/* Counts the distinct members of a key. True for a new one. */
static bool count(struct id_uses *side, enum counter_kind subject, uint64_t key, uint64_t member)
{
    uint64_t pair = offcut_calls_mix(offcut_calls_mix(subject, key), member);
    if (get(side, SEEN, pair))
        return false;
    raise_to(side, SEEN, pair, 1);
    raise_to(side, subject, key, get(side, subject, key) + 1);
    return true;
}

/* A cubin and the PTX for it have different names for their targets. */
static uint64_t target_of(const struct offcut_check *check, const struct offcut_fact *fact)
{
    return hash_text(check->modules[fact->module].location.target);
}

/* Sums, since the order of names does not count. */
static struct use summarise(const struct offcut_check *check, const struct offcut_fact *first,
                            const struct offcut_fact *end)
{
    struct use use = { .shape = target_of(check, first) };
    uint32_t index = check->modules[first->module].image;
    for (size_t i = 0; index != OFFCUT_NONE && i < check->images[index].kernel_count; i++) {
        const struct offcut_checked_kernel *kernel = &check->kernels[check->images[index].first_kernel + i];
        struct offcut_buf name = { 0 };
        offcut_facts_plain_name(offcut_span_of(offcut_check_name(check, kernel->name)), &name);
        use.shape += hash_text(name.data);
        use.contents += kernel->fingerprint;
        offcut_buf_free(&name);
    }
    for (const struct offcut_fact *fact = first; fact < end; fact++) {
        bool is_variable = fact->kind == OFFCUT_FACT_VARIABLE && !fact->is_optional;
        use.shape += is_variable || fact->kind == OFFCUT_FACT_REGISTRATION ? hash_text(fact->name) : 0;
        use.contents +=
            offcut_calls_mix(hash_text(fact->name), hash_text(fact->fields[OFFCUT_FIELD_CONTENTS]));
    }
    use.contents += use.shape;
    return use;
}

static void add_use(struct id_uses *side, struct use use, const struct offcut_fact *fact)
{
    use.fact = fact;
    use.id = offcut_calls_mix(hash_text(fact->id), target_of(side->check, fact));
    if (!count(side, MODULES_OF_ID, use.id, fact->module))
        return;
    (void)count(side, VARIANTS_OF_ID, use.id, use.contents);
    (void)count(side, IDS_OF_SHAPE, use.shape, use.id);
    struct use *uses = offcut_check_grow(side->owner, side->uses, &side->capacity, side->count, sizeof *uses);
    if (uses) {
        side->uses = uses;
        uses[side->count++] = use;
    }
}

static bool is_linked_host(const struct offcut_check *check, const struct offcut_fact *fact)
{
    return check->modules[fact->module].kind == OFFCUT_MODULE_HOST_BINARY;
}

static void survey(struct id_uses *side)
{
    const struct offcut_check *check = side->check;
    for (size_t first = 0, end = 0; first < check->fact_count && !side->owner->failed; first = end) {
        while (end < check->fact_count && check->facts[end].module == check->facts[first].module)
            end++;
        struct use use = summarise(check, &check->facts[first], &check->facts[end]);
        for (const struct offcut_fact *fact = &check->facts[first]; fact < &check->facts[end]; fact++) {
            if (fact->kind != OFFCUT_FACT_UNIT_NAME)
                continue;
            if (!is_linked_host(check, fact)) {
                add_use(side, use, fact);
                continue;
            }
            (void)count(side, IDS_OF_HOST_NAME, hash_text(fact->name), hash_text(fact->id));
            side->host_ids += count(side, IDS_OF_HOST_NAME, 0, hash_text(fact->id));
        }
    }
    for (const struct use *use = side->uses; use && use < side->uses + side->count; use++) {
        raise_to(side, MOST_MODULES, use->shape, get(side, MODULES_OF_ID, use->id));
        raise_to(side, MOST_MODULES, target_of(check, use->fact), get(side, MODULES_OF_ID, use->id));
    }
}

/* Copies of one unit are alike, and leave the number of IDs as it is. */
static bool is_shared(const struct id_uses *old, const struct id_uses *now, const struct use *use)
{
    uint32_t allowed = get(old, MOST_MODULES, use->shape);
    if (!allowed)
        allowed = get(old, MOST_MODULES, target_of(now->check, use->fact));
    return allowed && get(now, MODULES_OF_ID, use->id) > allowed &&
           (get(now, VARIANTS_OF_ID, use->id) > 1 ||
            get(now, IDS_OF_SHAPE, use->shape) < get(old, IDS_OF_SHAPE, use->shape));
}

/* Each file or member is reported once for a subject. */
static bool is_first_report(struct id_uses *now, const struct offcut_fact *fact, const char *subject)
{
    const struct offcut_location *location = &now->check->modules[fact->module].location;
    return count(now, SEEN, hash_text(subject),
                 offcut_calls_mix(hash_text(location->path), hash_text(location->member)));
}

/* Which ID it is cannot be told. */
static void report_merged_names(struct offcut_check *check, const struct id_uses *old, struct id_uses *now)
{
    /* With fewer images, the IDs that are missing may be those of units that are. */
    if (now->host_ids >= old->host_ids || check->image_count < old->check->image_count)
        return;
    for (size_t i = 0; i < check->fact_count; i++) {
        const struct offcut_fact *fact = &check->facts[i];
        if (fact->kind != OFFCUT_FACT_UNIT_NAME || !is_linked_host(check, fact))
            continue;
        uint32_t before = get(old, IDS_OF_HOST_NAME, hash_text(fact->name));
        uint32_t after = get(now, IDS_OF_HOST_NAME, hash_text(fact->name));
        if (after < before && is_first_report(now, fact, ""))
            offcut_check_report(check, OFFCUT_RULE_SHARED_UNIT_NAME, check->modules[fact->module].location,
                                "the names of units were merged: the reference has %.400s under %" PRIu32
                                " IDs, and this build under %" PRIu32,
                                fact->name, before, after);
    }
}

static void free_side(struct id_uses *side)
{
    free(side->uses);
    offcut_set_free(&side->counters.keys);
    offcut_map_free(&side->counters.values);
}

void offcut_unit_ids_compare(struct offcut_check *check, const struct offcut_check *reference)
{
    struct id_uses old = { .check = reference, .owner = check }, now = { .check = check, .owner = check };
    survey(&old);
    survey(&now);
    for (size_t i = 0; i < now.count; i++) {
        const struct use *use = &now.uses[i];
        if (is_shared(&old, &now, use) && is_first_report(&now, use->fact, use->fact->id))
            offcut_check_report(check, OFFCUT_RULE_SHARED_UNIT_NAME,
                                check->modules[use->fact->module].location,
                                "%" PRIu32 " units have the ID %.200s, and the reference keeps them apart",
                                get(&now, MODULES_OF_ID, use->id), use->fact->id);
    }
    if (check->tally[OFFCUT_RULE_SHARED_UNIT_NAME] == 0)
        report_merged_names(check, &old, &now);
    free_side(&old);
    free_side(&now);
}
