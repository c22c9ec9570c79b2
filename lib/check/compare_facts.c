/* Variables are paired by target and name, and registrations by name, whichever file they are in. Several
 * units may each have a static variable of one name: equal copies are paired first, and the rest in their
 * order. */
#include "check/compare_facts.h"

#include "check/facts.h"
#include "check/gaps.h"

#include <stdlib.h>

struct compared_fact {
    const struct offcut_check *check;
    struct offcut_fact fact; /* a copy, less the fields that are not known for all of its key */
    const char *target;
    bool is_paired;
    bool has_equal; /* on the other side, if only one that another copy took */
};

struct fact_list {
    struct compared_fact *items;
    size_t count;
};

struct comparison {
    struct offcut_check *check;
    const struct offcut_check *reference;
    enum offcut_strictness strictness;
    bool knows_old_host, knows_new_host; /* so that a registration which is not there is missing */
};

static int order_texts(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) : (a != NULL) - (b != NULL);
}

static int order_keys(const struct compared_fact *x, const struct compared_fact *y)
{
    if (x->fact.kind != y->fact.kind)
        return (int)x->fact.kind - (int)y->fact.kind;
    int order = order_texts(x->target, y->target);
    return order ? order : order_texts(x->fact.name, y->fact.name);
}

static int by_key(const void *a, const void *b)
{
    const struct compared_fact *x = a, *y = b;
    int order = order_keys(x, y);
    return order ? order : (x->fact.module > y->fact.module) - (x->fact.module < y->fact.module);
}

static int order_fields(const struct compared_fact *x, const struct compared_fact *y)
{
    int order = 0;
    for (size_t i = 0; !order && i < OFFCUT_FIELD_COUNT; i++)
        order = order_texts(x->fact.fields[i], y->fact.fields[i]);
    return order;
}

static int by_fields(const void *a, const void *b)
{
    int order = order_fields(a, b);
    return order ? order : by_key(a, b);
}

static struct fact_list list_facts(const struct comparison *self, const struct offcut_check *from)
{
    struct fact_list side = { calloc(from->fact_count + 1, sizeof *side.items), 0 };
    (void)offcut_check_has(self->check, side.items != NULL);
    for (size_t i = 0; side.items && i < from->fact_count; i++) {
        const struct offcut_fact *fact = &from->facts[i];
        uint32_t index = from->modules[fact->module].image;
        const struct offcut_image *image = index == OFFCUT_NONE ? NULL : &from->images[index];
        if (fact->kind == OFFCUT_FACT_UNIT_NAME || (image && !offcut_check_wants_image(self->check, image)) ||
            (fact->kind == OFFCUT_FACT_STRING && self->strictness != OFFCUT_SAME_SOURCES))
            continue;
        const char *target =
            image && image->has_target
                ? offcut_check_keep_text(self->check, offcut_target_name(&image->target).text)
                : NULL;
        side.items[side.count++] = (struct compared_fact){ .check = from, .fact = *fact, .target = target };
    }
    if (side.items)
        qsort(side.items, side.count, sizeof *side.items, by_key);
    return side;
}

static void report(const struct comparison *self, const struct compared_fact *item, const char *text)
{
    const struct offcut_fact *fact = &item->fact;
    struct offcut_location location =
        offcut_check_copy_location(self->check, item->check, item->check->modules[fact->module].location);
    if (fact->kind == OFFCUT_FACT_REGISTRATION)
        offcut_check_report(self->check, OFFCUT_RULE_REGISTRATION_DIFFERS, location, "%s %.400s: %s",
                            fact->fields[OFFCUT_FIELD_KIND], fact->name, text);
    else
        offcut_check_report(self->check, OFFCUT_RULE_VARIABLE_DIFFERS, location, "%.400s: %s",
                            fact->kind == OFFCUT_FACT_STRING ? "a string" : fact->name, text);
}

/* Takes the text up to a tab. */
static struct offcut_span take_column(struct offcut_span *line)
{
    const char *tab = offcut_span_find(*line, "\t"), *end = line->data + line->size;
    struct offcut_span column = offcut_span_between(line->data, tab ? tab : end);
    *line = offcut_span_between(tab ? tab + 1 : end, end);
    return column;
}

static bool is_same_pointer(struct offcut_span old, struct offcut_span now)
{
    if (!offcut_span_equal(take_column(&old), take_column(&now)))
        return false;
    /* The first string follows the last constant in every build, and a pointer to it is rarely that one's
     * end. */
    if (offcut_span_starts(old, "\"") && offcut_span_starts(now, "\""))
        return offcut_span_equal(take_column(&old), take_column(&now));
    while (old.size) {
        struct offcut_span target = take_column(&old);
        for (struct offcut_span rest = now; rest.size;)
            if (offcut_span_equal(target, take_column(&rest)))
                return true;
    }
    return false;
}

static void add_pointer(struct offcut_buf *out, const char *lead, struct offcut_span line)
{
    struct offcut_span offset = take_column(&line), target = take_column(&line);
    offcut_buf_add_text(out, lead);
    if (offset.size)
        offcut_buf_printf(out, "to %.*s at byte %.*s", (int)(target.size < 200 ? target.size : 200),
                          target.data, (int)offset.size, offset.data);
    else
        offcut_buf_add_text(out, "none");
}

/* Names the first that differs. */
static void compare_pointers(const char *before, const char *after, struct offcut_buf *changes)
{
    for (struct offcut_span old = offcut_span_of(before), now = offcut_span_of(after);
         old.size || now.size;) {
        struct offcut_span old_line = offcut_span_of(""), new_line = old_line;
        (void)offcut_span_line(&old, &old_line);
        (void)offcut_span_line(&now, &new_line);
        if (!offcut_span_equal(old_line, new_line) && !is_same_pointer(old_line, new_line)) {
            add_pointer(changes, changes->size ? ", pointer " : "pointer ", old_line);
            add_pointer(changes, " -> ", new_line);
            return;
        }
    }
}

static void count_same(const struct comparison *self, const struct compared_fact *item)
{
    self->check->comparison.same_variables += item->fact.kind == OFFCUT_FACT_VARIABLE;
    self->check->comparison.same_registrations += item->fact.kind == OFFCUT_FACT_REGISTRATION;
}

static void compare_pair(const struct comparison *self, struct compared_fact *before,
                         struct compared_fact *after)
{
    static const char *const labels[OFFCUT_FIELD_COUNT] = { [OFFCUT_FIELD_KIND] = "",
                                                            [OFFCUT_FIELD_SIZE] = "size ",
                                                            [OFFCUT_FIELD_CONTENTS] = "contents ",
                                                            [OFFCUT_FIELD_HOST] = "host symbol " };
    struct offcut_buf changes = { 0 };
    before->is_paired = after->is_paired = true;
    for (enum offcut_fact_field field = 0; field < OFFCUT_FIELD_COUNT; field++) {
        const char *old = before->fact.fields[field], *now = after->fact.fields[field];
        if (!old || !now || strcmp(old, now) == 0)
            continue;
        if (field == OFFCUT_FIELD_POINTERS)
            compare_pointers(old, now, &changes);
        else
            offcut_buf_printf(&changes, "%s%s%.200s -> %.200s", changes.size ? ", " : "", labels[field], old,
                              now);
    }
    if (offcut_check_has(self->check, !changes.failed) && changes.size)
        report(self, after, offcut_buf_text(&changes));
    else
        count_same(self, after);
    offcut_buf_free(&changes);
}

/* A stripped file, for one, does not name its host symbols. */
static void forget_unknown_fields(struct fact_list old, struct fact_list now)
{
    for (size_t field = 0; field < OFFCUT_FIELD_COUNT; field++) {
        bool is_known = true;
        for (size_t i = 0; i < old.count + now.count; i++)
            is_known &=
                (i < old.count ? &old.items[i] : &now.items[i - old.count])->fact.fields[field] != NULL;
        for (size_t i = 0; !is_known && i < old.count + now.count; i++)
            (i < old.count ? &old.items[i] : &now.items[i - old.count])->fact.fields[field] = NULL;
    }
}

/* Takes the items at the start that are equal to `model`. */
static struct fact_list take_equals(struct fact_list *rest, const struct compared_fact *model,
                                    int (*order)(const struct compared_fact *, const struct compared_fact *))
{
    struct fact_list run = { rest->items, 0 };
    while (run.count < rest->count && order(&run.items[run.count], model) == 0)
        run.count++;
    *rest = (struct fact_list){ rest->items + run.count, rest->count - run.count };
    return run;
}

/* Calls `visit` for each run of equal items of two sorted sides. One of the two runs may be empty. */
static void merge(const struct comparison *self, struct fact_list old, struct fact_list now,
                  int (*order)(const struct compared_fact *, const struct compared_fact *),
                  void (*visit)(const struct comparison *, struct fact_list, struct fact_list))
{
    while (old.count + now.count > 0) {
        const struct compared_fact model =
            now.count == 0 || (old.count && order(old.items, now.items) < 0) ? *old.items : *now.items;
        struct fact_list before = take_equals(&old, &model, order);
        visit(self, before, take_equals(&now, &model, order));
    }
}

/* The copies of a string need no partners of their own. */
static void pair_equals(const struct comparison *self, struct fact_list old, struct fact_list now)
{
    for (size_t i = 0; i < old.count && i < now.count; i++)
        compare_pair(self, &old.items[i], &now.items[i]);
    for (size_t i = 0; i < old.count + now.count; i++) {
        struct compared_fact *item = i < old.count ? &old.items[i] : &now.items[i - old.count];
        item->has_equal = old.count && now.count;
        item->is_paired |= item->has_equal && item->fact.kind == OFFCUT_FACT_STRING;
    }
}

/* The items are in the order of their modules. */
static size_t most_writable_copies(struct fact_list side)
{
    size_t most = 0;
    for (size_t i = 0, copies = 0; i < side.count; i++) {
        copies = i && side.items[i].fact.module == side.items[i - 1].fact.module ? copies : 0;
        copies += side.items[i].fact.is_writable;
        most = copies > most ? copies : most;
    }
    return most;
}

/* Whether the other side may have it in an archive. */
static bool may_be_moved(const struct comparison *self, const struct compared_fact *item)
{
    uint32_t image = item->check->modules[item->fact.module].image;
    return image != OFFCUT_NONE &&
           offcut_gaps_has_moved_code(item->check == self->check ? self->reference : self->check,
                                      item->check->images[image].target.vendor);
}

static void report_unpaired(const struct comparison *self, struct fact_list side, bool host_is_known,
                            const char *text)
{
    for (const struct compared_fact *item = side.items; item < side.items + side.count; item++)
        if (!item->is_paired && !item->has_equal && !item->fact.is_optional && !may_be_moved(self, item) &&
            (host_is_known || item->fact.kind != OFFCUT_FACT_REGISTRATION))
            report(self, item, text);
}

static void compare_key(const struct comparison *self, struct fact_list old, struct fact_list now)
{
    size_t copies = most_writable_copies(old);
    if (copies && most_writable_copies(now) > copies)
        report(self, now.items, "the code has more copies of it than the reference");
    forget_unknown_fields(old, now);
    qsort(old.items, old.count, sizeof *old.items, by_fields);
    qsort(now.items, now.count, sizeof *now.items, by_fields);
    merge(self, old, now, order_fields, pair_equals);
    for (size_t a = 0, b = 0; a < old.count; a++) {
        struct compared_fact *item = &old.items[a];
        while (b < now.count && now.items[b].is_paired)
            b++;
        if (!item->is_paired && b < now.count && !(item->has_equal && now.items[b].has_equal))
            compare_pair(self, item, &now.items[b]);
    }
    report_unpaired(self, old, self->knows_new_host, "it is in this reference, and not in the new build");
    if (self->strictness == OFFCUT_SAME_SOURCES)
        report_unpaired(self, now, self->knows_old_host, "it is not in the reference");
}

static bool knows_host(const struct offcut_check *check)
{
    bool has_host = false;
    for (size_t i = 0; i < check->module_count; i++) {
        if (check->modules[i].kind != OFFCUT_MODULE_IMAGE && !check->modules[i].is_complete)
            return false;
        has_host |= check->modules[i].kind != OFFCUT_MODULE_IMAGE;
    }
    return has_host;
}

/* A name in one file or member, with its ID or without. */
static struct offcut_span place_of(const struct offcut_check *check, const struct offcut_fact *fact,
                                   const char *id, struct offcut_buf *text)
{
    const struct offcut_location *location = &check->modules[fact->module].location;
    offcut_buf_resize(text, 0);
    offcut_buf_printf(text, "%s\n%s\n%s\n%s", location->path, location->member ? location->member : "",
                      fact->name, id);
    return offcut_buf_span(text);
}

/* Pairing leaves IDs out, but the runtime does not: a registered name must have the ID that the device code
 * has. Returns how many do not, and reports them if `from` is the new build. */
static size_t find_foreign_ids(const struct comparison *self, const struct offcut_check *from)
{
    struct offcut_set defined = { 0 };
    struct offcut_buf text = { 0 };
    size_t count = 0;
    for (size_t i = 0; i < from->fact_count; i++) {
        const struct offcut_fact *fact = &from->facts[i];
        if (fact->kind == OFFCUT_FACT_UNIT_NAME && from->modules[fact->module].kind == OFFCUT_MODULE_IMAGE) {
            (void)offcut_set_add(&defined, place_of(from, fact, "", &text));
            (void)offcut_set_add(&defined, place_of(from, fact, fact->id, &text));
        }
    }
    for (size_t i = 0;
         offcut_check_has(self->check, !defined.list.failed && !text.failed) && i < from->fact_count; i++) {
        const struct offcut_fact *fact = &from->facts[i];
        if (fact->kind != OFFCUT_FACT_REGISTRATION || !fact->id ||
            !offcut_set_has(&defined, place_of(from, fact, "", &text)) ||
            offcut_set_has(&defined, place_of(from, fact, fact->id, &text)))
            continue;
        count++;
        if (from == self->check)
            report(self, &(struct compared_fact){ .check = from, .fact = *fact },
                   "the device code has it under another unit's ID");
    }
    offcut_set_free(&defined);
    offcut_buf_free(&text);
    return count;
}

void offcut_compare_facts(struct offcut_check *check, const struct offcut_check *reference,
                          enum offcut_strictness strictness)
{
    const struct comparison self = { check, reference, strictness, knows_host(reference), knows_host(check) };
    struct fact_list old = list_facts(&self, reference), now = list_facts(&self, check);
    if (old.items && now.items && !check->failed)
        merge(&self, old, now, order_keys, compare_key);
    for (size_t i = 0; strictness == OFFCUT_SAME_SOURCES && i < check->module_count; i++)
        if (check->modules[i].kind != OFFCUT_MODULE_IMAGE && !check->modules[i].is_complete)
            offcut_check_report(check, OFFCUT_RULE_NOT_EXAMINED, check->modules[i].location,
                                "not all that it registers can be read");
    if (find_foreign_ids(&self, reference) == 0)
        (void)find_foreign_ids(&self, check);
    free(old.items);
    free(now.items);
}
