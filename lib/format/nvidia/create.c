#include "format/nvidia/create.h"

#include "format/nvidia/cubin.h"
#include "format/nvidia/ptx_image.h"

#include <limits.h>
#include <stdlib.h>

enum { MAX_MEMBERS = 1024 };

struct fatbin_member {
    const char *name;
    struct offcut_nventry entry;
    struct offcut_span code;           /* what is stored, if the entry is opaque */
    struct offcut_buf header, storage; /* for those two, where the input has no such bytes */
};

struct fatbin_builder {
    struct fatbin_member members[MAX_MEMBERS + 1]; /* the one after the last is being read */
    size_t count;
    unsigned oldest_toolkit;
};

bool offcut_nvcreate_takes(struct offcut_span bytes)
{
    return offcut_cubin_detect(bytes) || offcut_nvfatbin_detect(bytes) || offcut_ptx_image_detect(bytes);
}

static void free_member(struct fatbin_member *member)
{
    offcut_buf_free(&member->header);
    offcut_buf_free(&member->storage);
    *member = (struct fatbin_member){ 0 };
}

/* Says what a new entry for the code would be. */
static bool read_code(struct fatbin_builder *builder, struct offcut_span code, struct offcut_nventry *entry,
                      struct offcut_span *extra, struct offcut_error *err)
{
    unsigned toolkit;
    if (offcut_cubin_detect(code)) {
        struct offcut_cubin cubin;
        if (!offcut_cubin_read(code, &cubin, NULL, err))
            return false;
        *entry = (struct offcut_nventry){
            .kind = OFFCUT_NVENTRY_CUBIN, .arch = cubin.arch, .major = 1, .minor = cubin.abi_version
        };
        *extra = cubin.compat;
        toolkit = cubin.toolkit;
    } else if (offcut_ptx_image_detect(code)) {
        struct offcut_ptx_image ptx;
        if (!offcut_ptx_image_read(code, &ptx, NULL, err))
            return false;
        for (size_t at = strnlen(code.data, code.size); at < code.size; at++)
            if (code.data[at])
                return offcut_fail(err, OFFCUT_EFORMAT, "the PTX is damaged: it holds a NUL byte");
        *entry = (struct offcut_nventry){
            .kind = OFFCUT_NVENTRY_PTX, .arch = ptx.arch, .major = ptx.major, .minor = ptx.minor
        };
        toolkit = ptx.toolkit;
    } else {
        return offcut_fail(err, OFFCUT_EFORMAT,
                           "neither a cubin nor PTX, so it cannot go into an NVIDIA fat binary");
    }
    if (builder->oldest_toolkit > toolkit)
        builder->oldest_toolkit = toolkit;
    return true;
}

/* Keeps the member that was just read, unless it repeats one. */
static bool accept(struct fatbin_builder *builder, const char *name, struct offcut_error *err)
{
    struct fatbin_member *last = &builder->members[builder->count];
    struct offcut_arch_name target = offcut_nventry_target(&last->entry);
    for (size_t i = 0; i < builder->count; i++) {
        const struct fatbin_member *other = &builder->members[i];
        if (other->entry.kind != last->entry.kind ||
            strcmp(offcut_nventry_target(&other->entry).text, target.text) != 0)
            continue;
        if (!offcut_span_equal(other->code, last->code))
            return offcut_fail(err, OFFCUT_EUSAGE,
                               "%s and %s are both for %s; a fat binary holds one module per target",
                               other->name, name, target.text);
        free_member(last);
        return true;
    }
    if (builder->count == MAX_MEMBERS)
        return offcut_fail(err, OFFCUT_EUSAGE, "a fat binary takes at most %d entries", MAX_MEMBERS);
    last->name = name;
    builder->count++;
    return true;
}

static bool blame(const struct offcut_fatbin_input *input, const struct offcut_error *cause,
                  struct offcut_error *err)
{
    return offcut_fail(err, cause->code, "%s: %s", input->name, cause->text);
}

static bool add_code(struct fatbin_builder *builder, const struct offcut_fatbin_input *input,
                     struct offcut_error *err)
{
    struct fatbin_member *member = &builder->members[builder->count];
    struct offcut_span extra = { 0 };
    struct offcut_error cause;
    if (!read_code(builder, input->bytes, &member->entry, &extra, &cause))
        return blame(input, &cause, err);
    offcut_nventry_make_header(&member->entry, extra, &member->header);
    member->entry.header = offcut_buf_span(&member->header);
    member->code = input->bytes;
    if (member->entry.kind == OFFCUT_NVENTRY_PTX) {
        offcut_ptx_image_compact(input->bytes, &member->storage);
        member->code = offcut_buf_span(&member->storage);
    }
    return offcut_buf_ok(&member->header, err) && offcut_buf_ok(&member->storage, err) &&
           accept(builder, input->name, err);
}

/* Its entries keep their headers, which hold options for the driver's compiler. */
static bool add_fatbin(struct fatbin_builder *builder, const struct offcut_fatbin_input *input,
                       uint64_t limit, struct offcut_error *err)
{
    struct offcut_nvfatbin fatbin;
    struct offcut_error cause;
    bool ok = (offcut_nvfatbin_read(input->bytes, &fatbin, &cause) || blame(input, &cause, err)) &&
              offcut_fatbin_check_single(input, fatbin.size, err);
    for (size_t i = 0; ok && i < fatbin.count; i++) {
        struct fatbin_member *member = &builder->members[builder->count];
        struct offcut_nventry fresh;
        struct offcut_span extra;
        member->entry = fatbin.entries[i];
        member->code = member->entry.stored;
        if (!member->entry.opaque &&
            !(offcut_nventry_unpack(&member->entry, limit, &member->storage, &member->code, &cause) &&
              read_code(builder, member->code, &fresh, &extra, &cause)))
            ok = blame(input, &cause, err);
        ok = ok && accept(builder, input->name, err);
    }
    offcut_nvfatbin_free(&fatbin);
    return ok;
}

bool offcut_nvcreate(const struct offcut_fatbin_input *inputs, size_t count, struct offcut_compression how,
                     const enum offcut_nvcodec *codec, uint64_t limit, struct offcut_buf *out,
                     struct offcut_error *err)
{
    struct fatbin_builder *builder = calloc(1, sizeof *builder);
    if (!builder)
        return offcut_fail_memory(err);
    builder->oldest_toolkit = UINT_MAX;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = offcut_nvfatbin_detect(inputs[i].bytes) ? add_fatbin(builder, &inputs[i], limit, err)
                                                     : add_code(builder, &inputs[i], err);
    enum offcut_nvcodec chosen = codec ? *codec : offcut_nvcodec_for_toolkit(builder->oldest_toolkit);
    size_t start = offcut_nvfatbin_begin(out);
    for (size_t i = 0; ok && i < builder->count; i++) {
        const struct fatbin_member *member = &builder->members[i];
        if (member->entry.opaque)
            offcut_nventry_copy(&member->entry, out);
        else
            ok = offcut_nventry_write(&member->entry, member->code, how, chosen, out, err);
    }
    for (size_t i = 0; i <= builder->count; i++)
        free_member(&builder->members[i]);
    free(builder);
    return ok && offcut_nvfatbin_end(out, start, err);
}
