/* The entry is a record of versions. A version is a record too. It lists the sums of all pieces that its
 * kernels come from, and gives each kernel a bit for each. */
#include "driver/nvcc/device/history.h"

#include "cache/record.h"
#include "driver/nvcc/device/cicc.h"
#include "driver/nvcc/id.h"
#include "exec/outputs.h"

#include <limits.h>
#include <stdlib.h>

enum { HAS_GUARD = 1, NEEDS_BASE = 2, SUM_SIZE = 16 };

static int compare_sums(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static bool never_runs(void *owner)
{
    return owner != NULL;
}

/* As an action's key, so that it covers the programs and the options. */
static bool make_key(const struct offcut_nvcc_front *front, struct offcut_digest *key)
{
    struct offcut_action action;
    offcut_nvcc_open_action(front->tools, &action, "history", OFFCUT_ACTION_NAMELESS);
    action.make = never_runs;
    if (front->reach.roots)
        offcut_action_moves(&action, front->reach.roots);
    offcut_action_setting(&action, "history", 1);
    const struct offcut_strv argv = offcut_cicc_guarded_command(front->pair->job);
    offcut_action_command(&action, &argv, OFFCUT_COMMAND_IMPLIED | OFFCUT_COMMAND_LITERAL);
    offcut_action_reads(&action, offcut_nvcc_tools_libdevice(front->tools, front->pair->job));
    if (offcut_cicc_records_lines(front->pair->job))
        offcut_action_names_folder(&action);
    offcut_action_end_key(&action);
    *key = action.key;
    return action.cacheable;
}

/* The bits of the pieces that the source has no more. */
static struct offcut_buf find_lost(struct offcut_arena *arena, struct offcut_span listed,
                                   const uint64_t *sums, size_t count)
{
    struct offcut_buf lost = { .arena = arena };
    offcut_buf_add_zeros(&lost, listed.size / sizeof *sums / CHAR_BIT + 1);
    for (size_t i = 0; !lost.failed && i < listed.size / sizeof *sums; i++) {
        uint64_t sum = offcut_load_le(listed.data + i * sizeof sum, sizeof sum);
        if (!bsearch(&sum, sums, count, sizeof sum, compare_sums))
            lost.data[i / CHAR_BIT] = (char)(lost.data[i / CHAR_BIT] | 1 << i % CHAR_BIT);
    }
    return lost;
}

static void read_kernel(struct offcut_record_reader *in, struct offcut_span lost,
                        struct offcut_past_kernel *kernels, uint32_t number)
{
    struct offcut_past_kernel *kernel = &kernels[number];
    kernel->key = offcut_record_digest(in);
    kernel->id = offcut_record_number(in);
    uint64_t group = offcut_record_number(in), flags = offcut_record_number(in);
    kernel->seconds = (double)offcut_record_number(in) / 1e6;
    struct offcut_span bits = offcut_record_bytes(in);
    if ((in->failed |= group > number || bits.size != lost.size))
        return;
    kernel->group = (uint32_t)group;
    kernel->has_guard = flags & HAS_GUARD;
    kernel->needs_base = flags & NEEDS_BASE;
    kernel->is_unchanged = kernel->has_guard && !kernel->needs_base;
    for (size_t i = 0; i < bits.size; i++)
        kernel->is_unchanged &= !(bits.data[i] & lost.data[i]);
    kernels[group].is_unchanged &= kernel->is_unchanged;
}

static bool read_version(struct offcut_arena *arena, struct offcut_span record, const uint64_t *sums,
                         size_t sum_count, struct offcut_past_version *out)
{
    struct offcut_record_reader in = { .rest = record };
    *out = (struct offcut_past_version){ .entry = offcut_record_digest(&in), .record = record };
    out->view = offcut_record_bytes(&in);
    out->ptx_sum = offcut_record_bytes(&in);
    out->id = offcut_record_bytes(&in);
    out->front_end_seconds = (double)offcut_record_number(&in) / 1e6;
    out->spent_key = offcut_record_bytes(&in);
    struct offcut_buf lost = find_lost(arena, offcut_record_bytes(&in), sums, sum_count);
    uint64_t count = offcut_record_number(&in);
    if (in.failed || count > in.rest.size / sizeof(struct offcut_digest) ||
        !(out->kernels = offcut_arena_new(arena, count, sizeof *out->kernels)))
        return false;
    for (; !in.failed && out->kernel_count < count; out->kernel_count++)
        read_kernel(&in, offcut_buf_span(&lost), out->kernels, out->kernel_count);
    for (uint32_t i = 0; !in.failed && i < count; i++)
        out->kernels[i].is_unchanged = out->kernels[out->kernels[i].group].is_unchanged;
    return !in.failed;
}

static void read_versions(struct offcut_history *self, struct offcut_span entry, const uint64_t *sums,
                          size_t sum_count)
{
    struct offcut_record_reader in = { .rest = entry };
    for (unsigned i = 0; i < OFFCUT_HISTORY_LENGTH && in.rest.size && !in.failed; i++) {
        struct offcut_past_version *version = &self->versions[self->count];
        bool is_new = read_version(&self->build->arena, offcut_record_bytes(&in), sums, sum_count, version);
        for (uint32_t k = 0; is_new && k < self->count; k++)
            is_new = memcmp(&self->versions[k].entry, &version->entry, sizeof version->entry) != 0;
        self->count += is_new;
    }
}

void offcut_history_load(const struct offcut_nvcc_front *front, const struct offcut_cuda_pieces *pieces,
                         struct offcut_history *out)
{
    struct offcut_build *build = front->tools->build;
    *out = (struct offcut_history){ build, .count = 0 };
    uint64_t *sums = offcut_arena_new(&build->arena, (size_t)pieces->count + 1, sizeof *sums);
    if (!sums || !(out->has_key = build->store.dir && make_key(front, &out->key)))
        return;
    for (uint32_t i = 0; i < pieces->count; i++)
        sums[i] = pieces->items[i].sum;
    sums[pieces->count] = pieces->whole_sum;
    qsort(sums, (size_t)pieces->count + 1, sizeof *sums, compare_sums);
    struct offcut_buf ours = { .arena = &build->arena }, shared = ours;
    if (offcut_store_get(&build->store, &out->key, &ours))
        read_versions(out, offcut_buf_span(&ours), sums, (size_t)pieces->count + 1);
    if (offcut_store_fetch_index(&build->store, &out->key, &shared))
        read_versions(out, offcut_buf_span(&shared), sums, (size_t)pieces->count + 1);
    offcut_arena_release(&build->arena, sums);
}

/* Another result may have taken the entry's place, as one for a checkout whose path is in the code. */
bool offcut_history_fetch(const struct offcut_history *self, const struct offcut_past_version *version,
                          struct offcut_span id, struct offcut_buf *out)
{
    struct offcut_store *store = &self->build->store;
    struct offcut_buf entry = { .arena = &self->build->arena };
    unsigned char sum[SUM_SIZE];
    if (offcut_store_get(store, &version->entry, &entry) ||
        (store->remote && offcut_store_collect(store, &version->entry,
                                               offcut_remote_ask(store->remote, &version->entry), &entry)))
        offcut_buf_add_span(out, offcut_outputs_first_file(offcut_buf_span(&entry)));
    offcut_buf_free(&entry);
    offcut_checksum_128(offcut_buf_span(out), sum);
    return offcut_span_equal(version->ptx_sum, (struct offcut_span){ (const char *)sum, sizeof sum }) &&
           offcut_nvcc_id_convert(out, version->id, id);
}

static struct offcut_digest key_of_text(const struct offcut_history *self,
                                        const unsigned char text_sum[SUM_SIZE])
{
    char both[sizeof self->key + SUM_SIZE];
    memcpy(mempcpy(both, &self->key, sizeof self->key), text_sum, SUM_SIZE);
    return offcut_digest_of((struct offcut_span){ both, sizeof both });
}

void offcut_history_note_code(const struct offcut_history *self, const unsigned char text_sum[SUM_SIZE],
                              const struct offcut_digest *code)
{
    const struct offcut_digest key = key_of_text(self, text_sum);
    if (self->has_key)
        offcut_store_put(&self->build->store, &key, (struct offcut_span){ (const char *)code, sizeof *code });
}

bool offcut_history_had_code(const struct offcut_history *self, const unsigned char text_sum[SUM_SIZE],
                             const struct offcut_digest *code)
{
    const struct offcut_digest key = key_of_text(self, text_sum);
    struct offcut_buf noted = { .arena = &self->build->arena };
    return self->has_key && offcut_store_get(&self->build->store, &key, &noted) &&
           offcut_span_equal(offcut_buf_span(&noted),
                             (struct offcut_span){ (const char *)code, sizeof *code });
}

/* Sorted, and each once. */
static struct offcut_buf list_pieces(struct offcut_arena *arena, const struct offcut_cuda_kernel *kernels,
                                     uint32_t count)
{
    struct offcut_buf list = { .arena = arena };
    struct offcut_map seen = { .arena = arena };
    for (uint32_t i = 0; i < count; i++) {
        for (const uint64_t *sum = kernels[i].pieces; sum < kernels[i].pieces + kernels[i].piece_count;
             sum++) {
            struct offcut_span bytes = { (const char *)sum, sizeof *sum };
            if (offcut_map_get(&seen, bytes) == OFFCUT_NONE && offcut_map_put(&seen, bytes, 0))
                offcut_buf_add_span(&list, bytes);
        }
    }
    offcut_map_free(&seen);
    if (list.size)
        qsort(list.data, list.size / sizeof(uint64_t), sizeof(uint64_t), compare_sums);
    return list;
}

static void write_kernels(const struct offcut_past_version *version, const struct offcut_cuda_kernel *kernels,
                          struct offcut_buf *out)
{
    struct offcut_buf list = list_pieces(out->arena, kernels, version->kernel_count),
                      bytes = { .arena = out->arena };
    const uint64_t *sums = (const uint64_t *)list.data;
    size_t count = list.size / sizeof *sums;
    for (size_t i = 0; i < count; i++)
        offcut_buf_add_le(&bytes, sizeof *sums, sums[i]);
    offcut_record_add(out, offcut_buf_span(&bytes));
    offcut_record_add_number(out, version->kernel_count);
    for (uint32_t i = 0; i < version->kernel_count; i++) {
        const struct offcut_past_kernel *kernel = &version->kernels[i];
        offcut_buf_resize(&bytes, 0);
        offcut_buf_add_zeros(&bytes, count / CHAR_BIT + 1);
        for (size_t p = 0, at = 0; !bytes.failed && p < kernels[i].piece_count; p++) {
            while (at < count && sums[at] < kernels[i].pieces[p])
                at++;
            bytes.data[at / CHAR_BIT] = (char)(bytes.data[at / CHAR_BIT] | 1 << at % CHAR_BIT);
        }
        offcut_record_add_digest(out, &kernel->key);
        offcut_record_add_number(out, kernel->id);
        offcut_record_add_number(out, kernel->group);
        offcut_record_add_number(out, (kernel->has_guard ? HAS_GUARD : 0u) |
                                          (kernel->needs_base ? NEEDS_BASE : 0u));
        offcut_record_add_number(out, (uint64_t)(kernel->seconds * 1e6));
        offcut_record_add(out, offcut_buf_span(&bytes));
    }
}

void offcut_history_add(const struct offcut_history *self, const struct offcut_past_version *version,
                        const struct offcut_cuda_kernel *kernels, struct offcut_span ptx)
{
    struct offcut_buf record = { .arena = &self->build->arena }, entry = record;
    unsigned char sum[SUM_SIZE];
    if (!self->has_key)
        return;
    offcut_checksum_128(ptx, sum);
    offcut_record_add_digest(&record, &version->entry);
    offcut_record_add(&record, version->view);
    offcut_record_add(&record, (struct offcut_span){ (const char *)sum, sizeof sum });
    offcut_record_add(&record, version->id);
    offcut_record_add_number(&record, (uint64_t)(version->front_end_seconds * 1e6));
    offcut_record_add(&record, version->spent_key);
    write_kernels(version, kernels, &record);
    offcut_record_add(&entry, offcut_buf_span(&record));
    for (uint32_t i = 0, kept = 1; i < self->count && kept < OFFCUT_HISTORY_LENGTH; i++) {
        if (memcmp(&self->versions[i].entry, &version->entry, sizeof version->entry) != 0) {
            offcut_record_add(&entry, self->versions[i].record);
            kept++;
        }
    }
    if (self->build->arena.failed)
        return;
    offcut_store_put(&self->build->store, &self->key, offcut_buf_span(&entry));
    offcut_store_share_index(&self->build->store, &self->key, offcut_buf_span(&entry));
}
