#include "cache/inputs/manifest_item.h"

#include <inttypes.h>
#include <stdio.h>

void offcut_item_write(const struct offcut_manifest_item *item, struct offcut_buf *out)
{
    const struct offcut_stamp *stamp = &item->stamp;
    const uint64_t fields[] = { stamp->device, stamp->inode, stamp->size, stamp->modified, stamp->changed };
    offcut_record_add_number(out, item->kind);
    offcut_record_add_number(out, item->path.root);
    offcut_record_add(out, offcut_span_of(item->path.rest));
    if (item->kind > OFFCUT_PATH_FILE)
        offcut_record_add_number(out, item->number);
    for (size_t i = 0;
         (offcut_item_is_read(item) || item->kind == OFFCUT_ITEM_TIMED) && i < OFFCUT_COUNT(fields); i++)
        offcut_record_add_number(out, fields[i]);
    if (offcut_item_is_read(item))
        offcut_record_add(out, (struct offcut_span){ (const char *)item->sum.bytes, sizeof item->sum.bytes });
    if (item->kind == OFFCUT_ITEM_OWN)
        offcut_record_add_digest(out, &item->digest);
    if (item->kind == OFFCUT_ITEM_OWN && item->number != OFFCUT_LEEWAY_NONE) {
        offcut_record_add_digest(out, &item->tokens.digest);
        offcut_record_add_number(out, item->tokens.positions);
    }
}

bool offcut_item_read(struct offcut_record_reader *in, struct offcut_manifest_item *out)
{
    struct offcut_stamp *stamp = &out->stamp;
    uint64_t *fields[] = { &stamp->device, &stamp->inode, &stamp->size, &stamp->modified, &stamp->changed };
    if (!in->rest.size)
        return false;
    *out = (struct offcut_manifest_item){ .kind = offcut_record_number(in) };
    out->path.root = offcut_record_number(in);
    out->path.rest = offcut_record_bytes(in).data;
    if (out->kind > OFFCUT_PATH_FILE)
        out->number = offcut_record_number(in);
    for (size_t i = 0;
         (offcut_item_is_read(out) || out->kind == OFFCUT_ITEM_TIMED) && i < OFFCUT_COUNT(fields); i++)
        *fields[i] = offcut_record_number(in);
    if (offcut_item_is_read(out))
        offcut_record_fixed(in, out->sum.bytes, sizeof out->sum.bytes);
    if (out->kind == OFFCUT_ITEM_OWN)
        out->digest = offcut_record_digest(in);
    if (out->kind == OFFCUT_ITEM_OWN && out->number != OFFCUT_LEEWAY_NONE) {
        out->tokens.digest = offcut_record_digest(in);
        out->tokens.positions = offcut_record_number(in);
    }
    in->failed |= out->kind > OFFCUT_ITEM_GROUPS;
    return !in->failed;
}

struct offcut_file_groups offcut_file_groups_in(struct offcut_arena *arena, bool by_contents)
{
    return (struct offcut_file_groups){ by_contents, .inodes.list.arena = arena, .contents.list.arena = arena,
                                        .numbers.arena = arena };
}

/* Groups are numbered as they appear. */
static void add_to_group(struct offcut_set *groups, uint64_t first, uint64_t second,
                         struct offcut_buf *numbers)
{
    char name[2 * sizeof "0123456789abcdef"];
    (void)snprintf(name, sizeof name, "%" PRIx64 " %" PRIx64, first, second);
    offcut_set_add(groups, offcut_span_of(name));
    offcut_buf_add_le(numbers, sizeof(uint32_t), offcut_map_get(&groups->index, offcut_span_of(name)));
}

void offcut_file_groups_add(struct offcut_file_groups *self, const struct offcut_stamp *stamp,
                            const struct offcut_file_sum *sum)
{
    add_to_group(&self->inodes, stamp->device, stamp->inode, &self->numbers);
    if (self->by_contents)
        add_to_group(&self->contents, offcut_load_le(sum->bytes, sizeof(uint64_t)),
                     stamp->modified / OFFCUT_SECOND, &self->numbers);
}

uint64_t offcut_file_groups_sum(const struct offcut_file_groups *self)
{
    return offcut_checksum(offcut_buf_span(&self->numbers));
}
