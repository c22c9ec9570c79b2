/* Walks a file's inventory. Each entry with code becomes an image and goes to the examiner of its kind; then
 * each container is checked as a whole, and whatever was passed over is reported. */
#include "check/examine.h"

#include "check/code.h"
#include "check/elf_facts.h"
#include "check/facts.h"
#include "check/gaps.h"
#include "check/groups.h"
#include "check/nvidia/ptx_facts.h"
#include "format/amd/bundle.h"
#include "format/amd/code_object.h"
#include "format/elf/elf.h"
#include "format/nvidia/fatbin.h"
#include "format/scan.h"
#include "target/release.h"

enum { ENTRY_FIELDS = 24, ZSTD_DRIVER = 550 };

struct file_check {
    struct offcut_check *check;
    struct offcut_inventory inventory;
    struct offcut_location location;
};

static struct offcut_location location_of(const struct file_check *self,
                                          const struct offcut_container *container, const char *target)
{
    struct offcut_location location =
        offcut_check_container_location(self->check, &self->inventory, container);
    location.target = offcut_check_keep_text(self->check, target);
    return location;
}

static bool parse_target(const char *text, struct offcut_target *out)
{
    struct offcut_error ignored;
    *out = (struct offcut_target){ 0 };
    if (!text)
        return false;
    /* LTO IR will be compiled for what its PTX would serve. Tile IR is no machine code either. */
    const char *of_ir = offcut_nventry_ir_arch(text);
    if (!offcut_target_parse(offcut_span_of(of_ir ? of_ir : text), out, &ignored)) {
        *out = (struct offcut_target){ 0 };
        return false;
    }
    out->nvidia.real &= !of_ir;
    return true;
}

static void raise_needs(struct offcut_image *image, const struct offcut_container *container,
                        const struct offcut_inventory_entry *entry)
{
    if (container->compressed)
        offcut_image_needs(image, OFFCUT_ROCM(6, 2), "a compressed bundle");
    if (container->compressed && offcut_arch_is_generic(image->target.amd.processor))
        offcut_image_needs(image, OFFCUT_ROCM(7, 0), "a generic target in a compressed bundle");
    /* ROCm 6.3 cannot read it, and the releases between that and 7.2 are not known to. */
    if (container->compressed && container->ccob.version >= 3)
        offcut_image_needs(image, OFFCUT_ROCM(7, 2), "a compressed bundle of version 3");
    if (entry->kind == OFFCUT_ENTRY_SPIRV)
        offcut_image_needs(image, OFFCUT_ROCM(6, 4), "SPIR-V");
    if (entry->kind == OFFCUT_ENTRY_SPIRV && container->compressed)
        offcut_image_needs(image, OFFCUT_ROCM(7, 0), "SPIR-V in a compressed bundle");
    if (entry->codec && strcmp(entry->codec, "zstd") == 0)
        offcut_image_needs(image, ZSTD_DRIVER, "zstd compression");
}

/* What is valid but not understood is a gap; anything else is damage. */
static void report_failure(struct offcut_check *check, struct offcut_location location, enum offcut_code code,
                           const char *text)
{
    if (offcut_check_has(check, code != OFFCUT_ENOMEM))
        offcut_check_report(check,
                            code == OFFCUT_EUNSUPPORTED ? OFFCUT_RULE_NOT_EXAMINED : OFFCUT_RULE_DAMAGED,
                            location, "%s", text);
}

static bool examine_code(struct offcut_check *check, enum offcut_entry_kind kind, struct offcut_span code,
                         struct offcut_error *err)
{
    switch (kind) {
    case OFFCUT_ENTRY_CODE_OBJECT:
        return offcut_examine_code_object(check, code, err);
    case OFFCUT_ENTRY_CUBIN:
        return offcut_examine_cubin(check, code, err);
    case OFFCUT_ENTRY_PTX:
        return offcut_examine_ptx(check, code, err);
    case OFFCUT_ENTRY_BITCODE:
        return offcut_fail(err, OFFCUT_EUNSUPPORTED,
                           "it is LLVM bitcode, which a link turns into machine code");
    case OFFCUT_ENTRY_SPIRV:
        return offcut_fail(err, OFFCUT_EUNSUPPORTED, "it is SPIR-V, which the runtime compiles");
    case OFFCUT_ENTRY_TILE_IR:
        return offcut_fail(err, OFFCUT_EUNSUPPORTED, "it is Tile IR, which the driver compiles");
    default:
        return offcut_fail(err, OFFCUT_EUNSUPPORTED, "it is of a kind that the checker does not read");
    }
}

static bool is_unlinked(const struct offcut_container *container, const struct offcut_inventory_entry *entry,
                        struct offcut_span code)
{
    return container->kind == OFFCUT_CONTAINER_BUNDLE && entry->kind == OFFCUT_ENTRY_CODE_OBJECT &&
           OFFCUT_ELF_LOAD(code.data, Elf64_Ehdr, e_type) != ET_DYN;
}

/* A search may take other data for a container, so what cannot be read there is no damage. */
static bool is_guessed(const struct offcut_container *container)
{
    return container->found_by_search && offcut_container_is_unplaced(container);
}

static bool on_code(void *context, const struct offcut_container *container,
                    const struct offcut_inventory_entry *entry, struct offcut_span code,
                    struct offcut_error *err)
{
    struct file_check *self = context;
    struct offcut_check *check = self->check;
    bool is_host = entry->id && offcut_starts(entry->id, "host-") && !entry->has_kernels;
    struct offcut_image *images = is_host || container->count > OFFCUT_MAX_IMAGES
                                      ? NULL
                                      : offcut_check_grow(check, check->images, &check->image_capacity,
                                                          check->image_count, sizeof *images);
    if (!images)
        return offcut_check_ok(check, err);
    check->images = images;
    struct offcut_image *image = &images[check->image_count++];
    *image = (struct offcut_image){ .location = location_of(self, container, entry->target),
                                    .file = (uint32_t)check->file_count - 1,
                                    .group = OFFCUT_NONE,
                                    .kind = entry->kind,
                                    .role = container->role,
                                    .size = entry->size,
                                    .first_kernel = (uint32_t)check->kernel_count };
    image->has_target = parse_target(entry->target, &image->target) || entry->kind == OFFCUT_ENTRY_SPIRV;
    if (entry->kind == OFFCUT_ENTRY_PTX && image->target.vendor == OFFCUT_VENDOR_NVIDIA)
        image->target.nvidia =
            (struct offcut_nvarch){ image->target.nvidia.number, image->target.nvidia.variant, false, true };
    raise_needs(image, container, entry);
    bool is_nvidia = entry->kind == OFFCUT_ENTRY_CUBIN || entry->kind == OFFCUT_ENTRY_PTX;
    if (image->has_target && entry->has_kernels &&
        is_nvidia != (image->target.vendor == OFFCUT_VENDOR_NVIDIA))
        offcut_check_report(check, OFFCUT_RULE_TARGET_MISMATCH, image->location,
                            "the code is for another vendor's GPU");
    if (is_unlinked(container, entry, code))
        offcut_check_report(check, OFFCUT_RULE_NOT_LINKED, image->location, "the code object is relocatable");
    struct offcut_error cause;
    image->examined = examine_code(check, entry->kind, code, &cause);
    /* gaps.c speaks for the others. */
    if (!image->examined && !is_guessed(container) && entry->kind != OFFCUT_ENTRY_LTO_IR)
        report_failure(check, image->location, cause.code, cause.text);
    if (offcut_facts_begin_image(check))
        (entry->kind == OFFCUT_ENTRY_PTX ? offcut_facts_of_ptx : offcut_facts_of_device_elf)(check, code);
    return offcut_check_ok(check, err);
}

static bool on_host(void *context, const char *member, struct offcut_span object, struct offcut_error *err)
{
    struct file_check *self = context;
    offcut_facts_of_host(self->check, member, object);
    return offcut_check_ok(self->check, err);
}

/* comgr looks up a plain bundle's entries by their exact triple, and is more lenient with a compressed one.
 * It takes only clang's spelling of a target. OpenMP has its own runtime, which does not read .hip_fatbin. */
static bool is_usable_id(const struct offcut_container *container, const struct offcut_inventory_entry *entry)
{
    struct offcut_target target;
    const char *triple = strchr(entry->id, '-'), *name = offcut_arch_of_entry(entry->id);
    bool is_for_hip = offcut_starts(entry->id, "hip-") || offcut_starts(entry->id, "hipv4-") ||
                      offcut_starts(entry->id, "hcc-");
    bool is_for_openmp = offcut_starts(entry->id, "openmp-") &&
                         !(container->section && strcmp(container->section, ".hip_fatbin") == 0);
    return (is_for_hip || is_for_openmp) && parse_target(name, &target) &&
           !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789:+-")] && !strstr(name, "-xnack") &&
           !strstr(name, "-sramecc") &&
           offcut_starts(triple, container->compressed ? "-amdgcn-amd-amdhsa-" : "-amdgcn-amd-amdhsa--");
}

static void check_entry(const struct file_check *self, const struct offcut_container *container, size_t index)
{
    const struct offcut_inventory_entry *entry = &container->entries[index];
    struct offcut_location location = location_of(self, container, entry->target);
    struct offcut_target target, other;
    if (entry->kind == OFFCUT_ENTRY_CODE_OBJECT && (!entry->id || !is_usable_id(container, entry)))
        offcut_check_report(self->check, OFFCUT_RULE_BUNDLE_ID, location, "its ID is '%.200s'",
                            entry->id ? entry->id : "");
    if (!parse_target(entry->target, &target) || target.vendor != OFFCUT_VENDOR_AMD)
        return;
    if (entry->kind == OFFCUT_ENTRY_EMPTY)
        offcut_check_report(self->check, OFFCUT_RULE_DAMAGED, location, "the entry is empty");
    for (size_t i = 0; i < index; i++) {
        if (parse_target(container->entries[i].target, &other) &&
            !offcut_arch_can_coexist(&target.amd, &other.amd)) {
            offcut_check_report(self->check, OFFCUT_RULE_AMBIGUOUS_TARGETS, location,
                                "the bundle has %.100s too", container->entries[i].target);
            break;
        }
    }
}

static void check_comgr(struct offcut_check *check, struct offcut_location location)
{
    if (!check->comgr_fault) {
        const struct offcut_comgr comgr = check->options->probe_comgr(NULL);
        check->comgr_fault =
            offcut_check_keep_text(check, comgr.verdict == OFFCUT_COMGR_FAULTY ? comgr.text : "");
    }
    if (*check->comgr_fault)
        offcut_check_report(check, OFFCUT_RULE_FAULTY_COMGR, location, "it is compressed, and %s",
                            check->comgr_fault);
}

static void check_bundle(const struct file_check *self, const struct offcut_container *container)
{
    struct offcut_check *check = self->check;
    struct offcut_location location = location_of(self, container, NULL);
    size_t table = strlen(OFFCUT_BUNDLE_MAGIC) + sizeof(uint64_t);
    for (size_t i = 0; i < container->count; i++) {
        table += ENTRY_FIELDS + (container->entries[i].id ? strlen(container->entries[i].id) : 0);
        check_entry(self, container, i);
    }
    if (container->compressed && check->options->probe_comgr)
        check_comgr(check, location);
    if (container->compressed && !container->ccob.hash_matches)
        offcut_check_report(check, OFFCUT_RULE_BUNDLE_HASH, location,
                            "the hash in its header is not that of its contents");
    if (container->compressed && container->ccob.version < 2)
        offcut_check_report(check, OFFCUT_RULE_BUNDLE_VERSION, location,
                            "version 1 states no size, and the runtime needs one");
    if (!container->compressed && table > OFFCUT_BUNDLE_VISIBLE_TABLE)
        offcut_check_report(check, OFFCUT_RULE_BUNDLE_TABLE, location,
                            "its table has %zu bytes, of which the runtime reads %d", table,
                            OFFCUT_BUNDLE_VISIBLE_TABLE);
}

static void check_containers(const struct file_check *self)
{
    for (size_t i = 0; i < self->inventory.count; i++) {
        const struct offcut_container *container = &self->inventory.containers[i];
        if (is_guessed(container))
            continue;
        if (container->error)
            report_failure(self->check, location_of(self, container, NULL), container->error_code,
                           container->error);
        else if (container->count > OFFCUT_MAX_IMAGES)
            offcut_check_report(self->check, OFFCUT_RULE_NOT_EXAMINED, location_of(self, container, NULL),
                                "it has %zu entries; the checker reads at most %d", container->count,
                                OFFCUT_MAX_IMAGES);
        else if (container->kind == OFFCUT_CONTAINER_BUNDLE)
            check_bundle(self, container);
    }
}

/* False if the file is to be left out of the result. */
static bool report_absence(const struct file_check *self, struct offcut_span bytes,
                           const struct offcut_error *failure, bool is_optional)
{
    const char *why = offcut_gaps_hidden_code(bytes);
    if (why) {
        offcut_check_report(self->check, OFFCUT_RULE_NOT_EXAMINED, self->location, "%s", why);
        return true;
    }
    bool is_foreign =
        !failure || failure->code == OFFCUT_EUNSUPPORTED || self->inventory.kind == OFFCUT_FILE_UNKNOWN;
    if (is_optional && is_foreign)
        return false;
    if (failure)
        offcut_check_report(self->check, OFFCUT_RULE_UNREADABLE, self->location, "%s", failure->text);
    return true;
}

void offcut_examine_bytes(struct offcut_check *check, const char *path, struct offcut_span bytes,
                          bool is_optional)
{
    struct offcut_checked_file *files =
        offcut_check_grow(check, check->files, &check->file_capacity, check->file_count, sizeof *files);
    if (!files)
        return;
    struct file_check self = { .check = check, .location = offcut_check_location(check, path) };
    check->files = files;
    files[check->file_count++] = (struct offcut_checked_file){ .path = self.location.path };
    const struct offcut_inventory_options options = { .limit = check->options->limit,
                                                      .all_sections = true,
                                                      .trusts_hashes = check->options->trusts_hashes,
                                                      .path = path,
                                                      .context = &self,
                                                      .on_code = on_code,
                                                      .on_host = on_host };
    const struct offcut_mark start = offcut_gaps_mark(check);
    struct offcut_error err;
    bool was_read = offcut_inventory_scan(bytes, &options, &self.inventory, &err);
    if (offcut_check_has(check, was_read || err.code != OFFCUT_ENOMEM)) {
        if (self.inventory.kind == OFFCUT_FILE_HOST_BINARY)
            offcut_facts_of_host(check, NULL, bytes);
        check_containers(&self);
        offcut_groups_assign(check, start.images, &self.inventory);
        offcut_gaps_report(check, start.images, &self.inventory);
        if (self.inventory.count + self.inventory.omission_count + self.inventory.unmet_wrappers == 0)
            check->file_count -= !report_absence(&self, bytes, was_read ? NULL : &err, is_optional);
        else if (!was_read && self.inventory.kind != OFFCUT_FILE_PACKED)
            offcut_check_report(check, OFFCUT_RULE_UNREADABLE, self.location, "%s", err.text);
        if (!is_optional)
            offcut_gaps_expect_code(check, start, path);
    }
    offcut_inventory_free(&self.inventory);
}
