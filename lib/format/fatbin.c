#include "format/fatbin.h"

#include "format/amd/code_object.h"
#include "format/elf/elf.h"
#include "format/nvidia/create.h"
#include "target/target.h"

#include <stdlib.h>

enum { MAX_ENTRIES = 1024 };

/* Runtimes skip this entry, so one spelling serves every host and keeps the output the same on all. */
static const char host_id[] = "host-x86_64-unknown-linux-gnu-";

struct bundle_builder {
    struct offcut_bundle_entry entries[MAX_ENTRIES];
    struct {
        const char *name;
        struct offcut_arch arch; /* with no processor unless the entry is for an AMD GPU */
    } members[MAX_ENTRIES];
    size_t count;
    struct offcut_strv ids;
};

static bool arch_of_id(const char *id, struct offcut_arch *out, struct offcut_error *err)
{
    *out = (struct offcut_arch){ 0 };
    const char *target = offcut_arch_of_entry(id);
    const char *triple = strchr(id, '-');
    return !triple || !offcut_triple_is_amd(offcut_span_of(triple + 1)) || !*target ||
           offcut_arch_parse(offcut_span_of(target), out, err);
}

static bool check_choice(const struct bundle_builder *builder, const char *name, const char *id,
                         const struct offcut_arch *arch, struct offcut_error *err)
{
    for (size_t i = 0; i < builder->count; i++) {
        const struct offcut_arch *other = &builder->members[i].arch;
        bool is_amd = arch->processor[0] != '\0';
        if (is_amd ? offcut_arch_can_coexist(other, arch) : strcmp(builder->entries[i].id, id) != 0)
            continue;
        struct offcut_arch_name a = offcut_arch_name(other), b = offcut_arch_name(arch);
        if (strcmp(a.text, b.text) == 0)
            return offcut_fail(err, OFFCUT_EUSAGE,
                               "%s and %s are both for %s; a bundle holds one code object per target",
                               builder->members[i].name, name, is_amd ? a.text : id);
        return offcut_fail(err, OFFCUT_EUSAGE,
                           "%s (%s) and %s (%s) are ambiguous: set a feature in all code objects for a "
                           "processor, or in none",
                           builder->members[i].name, a.text, name, b.text);
    }
    return true;
}

static bool add_entry(struct bundle_builder *builder, const struct offcut_fatbin_input *input, const char *id,
                      const struct offcut_arch *arch, struct offcut_error *err)
{
    if (builder->count == MAX_ENTRIES)
        return offcut_fail(err, OFFCUT_EUSAGE, "a bundle takes at most %d entries", MAX_ENTRIES);
    if (!check_choice(builder, input->name, id, arch, err))
        return false;
    builder->entries[builder->count] = (struct offcut_bundle_entry){ id, input->bytes };
    builder->members[builder->count].name = input->name;
    builder->members[builder->count++].arch = *arch;
    return true;
}

static bool read_code(const struct offcut_fatbin_input *input, struct offcut_code_object *out,
                      struct offcut_error *err)
{
    struct offcut_error cause;
    return offcut_code_object_read(input->bytes, out, &cause) ||
           offcut_fail(err, cause.code, "%s: %s", input->name, cause.text);
}

static bool add_code(struct bundle_builder *builder, const struct offcut_fatbin_input *input,
                     struct offcut_error *err)
{
    if (offcut_nvcreate_takes(input->bytes))
        return offcut_fail(err, OFFCUT_EUSAGE, "%s: NVIDIA code cannot share a fat binary with AMD code",
                           input->name);
    if (!offcut_code_object_detect(input->bytes))
        return offcut_fail(
            err, OFFCUT_EFORMAT, "%s: not an AMD code object, a cubin or PTX, or a fat binary of those%s",
            input->name,
            offcut_elf_detect(input->bytes) ? "; `offcut-bundle extract` takes them out of a host file" : "");
    struct offcut_code_object code;
    if (!read_code(input, &code, err))
        return false;
    if (!code.linked)
        return offcut_fail(err, OFFCUT_EFORMAT, "%s: the code object is not linked; run ld.lld -shared on it",
                           input->name);
    if (!code.arch.processor[0])
        return offcut_fail(err, OFFCUT_EUNSUPPORTED,
                           "%s: its processor is unknown, and its metadata names none", input->name);
    for (size_t i = 0; i < builder->count; i++)
        if (offcut_span_equal(builder->entries[i].payload, input->bytes))
            return true;
    offcut_strv_printf(&builder->ids, "%s-amdgcn-amd-amdhsa--%s", code.version < 4 ? "hip" : "hipv4",
                       offcut_arch_name(&code.arch).text);
    return offcut_strv_ok(&builder->ids, err) &&
           add_entry(builder, input, builder->ids.items[builder->ids.count - 1], &code.arch, err);
}

static bool add_bundle(struct bundle_builder *builder, const struct offcut_fatbin_input *input,
                       uint64_t limit, struct offcut_bundle *bundle, struct offcut_error *err)
{
    struct offcut_error cause;
    if (!offcut_bundle_read(input->bytes, limit, bundle, &cause))
        return offcut_fail(err, cause.code, "%s: %s", input->name, cause.text);
    for (size_t i = 0; i < bundle->count; i++) {
        struct offcut_fatbin_input code = { input->name, bundle->entries[i].payload };
        if (code.bytes.size && !add_code(builder, &code, err))
            return false;
    }
    return offcut_fatbin_check_single(input, bundle->size, err);
}

static bool finish(const struct bundle_builder *builder, const struct offcut_bundle_layout *layout,
                   struct offcut_buf *out, struct offcut_error *err)
{
    if (layout->how.mode == OFFCUT_COMPRESS_OFF &&
        offcut_bundle_table_size(builder->entries, builder->count) > OFFCUT_BUNDLE_VISIBLE_TABLE)
        return offcut_fail(
            err, OFFCUT_EUSAGE,
            "%zu targets do not fit the %d bytes that the runtime reads of an uncompressed bundle's "
            "table; compress it, or make several bundles",
            builder->count - 1, OFFCUT_BUNDLE_VISIBLE_TABLE);
    return offcut_bundle_write_as(builder->entries, builder->count, layout, out, err);
}

static void free_builder(struct bundle_builder *builder)
{
    if (builder)
        offcut_strv_free(&builder->ids);
    free(builder);
}

bool offcut_fatbin_create(const struct offcut_fatbin_input *inputs, size_t count,
                          const struct offcut_bundle_layout *layout, uint64_t limit, struct offcut_buf *out,
                          struct offcut_error *err)
{
    struct bundle_builder *builder = calloc(1, sizeof *builder);
    struct offcut_bundle *bundles = calloc(count + 1, sizeof *bundles);
    struct offcut_fatbin_input host = { "the host", offcut_span_of("") };
    bool ok = ((builder && bundles) || offcut_fail_memory(err)) &&
              add_entry(builder, &host, host_id, &(struct offcut_arch){ 0 }, err);
    for (size_t i = 0; ok && i < count; i++)
        ok = offcut_bundle_detect(inputs[i].bytes) ? add_bundle(builder, &inputs[i], limit, &bundles[i], err)
                                                   : add_code(builder, &inputs[i], err);
    ok = ok && finish(builder, layout, out, err);
    for (size_t i = 0; bundles && i < count; i++)
        offcut_bundle_free(&bundles[i]);
    free(bundles);
    free_builder(builder);
    return ok;
}

static bool add_named(struct bundle_builder *builder, const struct offcut_fatbin_input *input, const char *id,
                      struct offcut_error *err)
{
    struct offcut_target named = { .vendor = OFFCUT_VENDOR_AMD }, built = named;
    struct offcut_code_object code;
    if (!arch_of_id(id, &named.amd, err))
        return false;
    if (offcut_starts(id, "host-") && offcut_elf_detect(input->bytes))
        return offcut_fail(err, OFFCUT_EUNSUPPORTED,
                           "%s: bundling into a host object, as for -fgpu-rdc, needs clang-offload-bundler",
                           input->name);
    if (named.amd.processor[0] && offcut_code_object_detect(input->bytes)) {
        if (!read_code(input, &code, err))
            return false;
        built.amd = code.arch;
        if (code.arch.processor[0] && !offcut_target_selects(&named, &built))
            return offcut_fail(err, OFFCUT_EUSAGE, "%s: built for %s, but given as %s", input->name,
                               offcut_arch_name(&code.arch).text, id);
    }
    return add_entry(builder, input, id, &named.amd, err);
}

bool offcut_fatbin_create_named(const struct offcut_fatbin_input *inputs, char *const ids[], size_t count,
                                const struct offcut_bundle_layout *layout, struct offcut_buf *out,
                                struct offcut_error *err)
{
    struct bundle_builder *builder = calloc(1, sizeof *builder);
    bool ok = builder || offcut_fail_memory(err);
    for (size_t i = 0; ok && i < count; i++)
        ok = add_named(builder, &inputs[i], ids[i], err);
    ok = ok && finish(builder, layout, out, err);
    free_builder(builder);
    return ok;
}

bool offcut_fatbin_normal_id(const char *id, struct offcut_buf *out, struct offcut_error *err)
{
    enum { KIND, ARCH, VENDOR, OS, ENVIRONMENT, FIELD_COUNT };
    const char *rest = id;
    bool ok = true;
    for (const char *at = id; *at; at++)
        ok = ok && *at > ' ' && *at <= '~';
    for (int i = KIND; ok && i < FIELD_COUNT; i++) {
        /* Old IDs have no environment, and the driver spells an empty one "unknown". */
        bool is_target = i == ENVIRONMENT && (offcut_starts(rest, "gfx") || offcut_starts(rest, "sm_"));
        struct offcut_span field = { rest, is_target ? 0 : strcspn(rest, "-") };
        rest += field.size + (rest[field.size] == '-');
        ok = field.size || i == ENVIRONMENT;
        if (i != ENVIRONMENT || !offcut_span_is(field, "unknown"))
            offcut_buf_add_span(out, field);
        offcut_buf_add_char(out, '-');
    }
    offcut_buf_add_text(out, rest);
    return ok ? offcut_buf_ok(out, err)
              : offcut_fail(err, OFFCUT_EUSAGE,
                            "'%.200s' is not an entry ID such as hipv4-amdgcn-amd-amdhsa--gfx90a", id);
}

static bool is_hip(const char *id)
{
    return offcut_starts(id, "hip-") || offcut_starts(id, "hipv4-");
}

const struct offcut_bundle_entry *offcut_fatbin_find(const struct offcut_bundle *bundle, const char *id)
{
    const struct offcut_bundle_entry *exact = NULL, *best = NULL;
    struct offcut_arch device, code;
    struct offcut_error ignored;
    bool is_amd = is_hip(id) && arch_of_id(id, &device, &ignored) && device.processor[0];
    for (size_t i = 0; !exact && i < bundle->count; i++) {
        const struct offcut_bundle_entry *entry = &bundle->entries[i];
        struct offcut_buf normal = { 0 };
        if (offcut_fatbin_normal_id(entry->id, &normal, &ignored) && strcmp(normal.data, id) == 0)
            exact = entry;
        offcut_buf_free(&normal);
        if (is_amd && is_hip(entry->id) && arch_of_id(entry->id, &code, &ignored) &&
            offcut_arch_runs_on(&code, &device) && (!best || offcut_arch_is_generic(best->id)))
            best = entry;
    }
    return exact ? exact : best;
}
