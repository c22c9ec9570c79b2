/* Finds a file's containers. A linker joins the fat binary sections of its inputs, with zeros between them.
 * They are walked by each container's own size and never by searching, since a payload may hold the bytes of
 * a magic. Only other sections are searched, to say what was left out. */
#include "format/scan.h"

#include "format/amd/bundle.h"
#include "format/archive.h"
#include "format/contents.h"
#include "format/elf/wrappers.h"
#include "format/kpack.h"
#include "format/packed.h"
#include "format/search.h"
#include "format/units.h"

#include <stdlib.h>

/* MAX_LOST counts containers of unknown size in one section: each may have cost a pass over the rest. */
enum { MAX_RATIO = 1024, MAX_LOST = 64, MAX_SECTION_NAME = 1024, USUAL_ALIGNMENT = 8 };

static const struct known_section {
    const char *name; /* one that ends in a dot is a prefix */
    size_t alignment; /* of its containers */
    bool has_wrappers;
    enum offcut_container_role role;
} known_sections[] = {
    { ".hip_fatbin", OFFCUT_BUNDLE_ALIGNMENT, true, OFFCUT_ROLE_ALONE },
    { ".nv_fatbin", USUAL_ALIGNMENT, true, OFFCUT_ROLE_ALONE },
    { "__nv_relfatbin", USUAL_ALIGNMENT, false, OFFCUT_ROLE_LINK_INPUT },
    { ".llvm.offloading", USUAL_ALIGNMENT, false, OFFCUT_ROLE_ALONE },
    { ".offcut_fatbin.", OFFCUT_BUNDLE_ALIGNMENT, false, OFFCUT_ROLE_EMBEDDED },
};

/* Bytes that may hold containers, and where they lie. */
struct region {
    struct offcut_span bytes;
    const char *member, *section;
    size_t offset;
    uint64_t address;
    struct offcut_wrappers *wrappers; /* NULL outside a linked file */
    enum offcut_container_role role;
    bool has_wrappers, is_searched;
};

static struct offcut_span rest_of(const struct region *region, size_t at)
{
    return (struct offcut_span){ region->bytes.data + at, region->bytes.size - at };
}

static bool omit(struct offcut_file_scan *scan, const struct region *region,
                 enum offcut_omission_reason reason, size_t count, size_t size, struct offcut_error *err)
{
    struct offcut_inventory *inventory = scan->inventory;
    if (size == 0 && reason != OFFCUT_OMITTED_KPACK)
        return true;
    struct offcut_omission *omissions = offcut_grow(inventory->omissions, &inventory->omission_capacity,
                                                    inventory->omission_count + 1, sizeof *omissions);
    if (!omissions)
        return offcut_fail_memory(err);
    inventory->omissions = omissions;
    omissions[inventory->omission_count++] =
        (struct offcut_omission){ reason, region->member, region->section, count, size, NULL };
    return true;
}

static bool omit_packed(struct offcut_file_scan *scan, const struct region *region, const char *format,
                        struct offcut_error *err)
{
    if (!omit(scan, region, OFFCUT_OMITTED_PACKED, 0, region->bytes.size, err))
        return false;
    scan->inventory->omissions[scan->inventory->omission_count - 1].format = format;
    return true;
}

static bool omit_moved(struct offcut_file_scan *scan, struct region region, struct offcut_kpack kpack,
                       struct offcut_error *err)
{
    if (!kpack.count)
        return true;
    kpack.archive.size = kpack.archive.size < MAX_SECTION_NAME ? kpack.archive.size : MAX_SECTION_NAME;
    const char *archive = offcut_file_scan_keep(scan, kpack.archive);
    region.section = OFFCUT_KPACK_EMPTIED_SECTION;
    if (!omit(scan, &region, OFFCUT_OMITTED_KPACK, kpack.count, kpack.size, err))
        return false;
    scan->inventory->omissions[scan->inventory->omission_count - 1].format = archive ? archive : "an archive";
    return true;
}

static struct offcut_container *add_container(struct offcut_file_scan *scan, const struct region *region,
                                              size_t at, struct offcut_error *err)
{
    struct offcut_inventory *inventory = scan->inventory;
    struct offcut_container *containers =
        offcut_grow(inventory->containers, &inventory->capacity, inventory->count + 1, sizeof *containers);
    if (!containers) {
        (void)offcut_fail_memory(err);
        return NULL;
    }
    inventory->containers = containers;
    struct offcut_container *container = &containers[inventory->count++];
    *container = (struct offcut_container){ .member = region->member,
                                            .section = region->section,
                                            .offset = region->offset + at,
                                            .role = region->role,
                                            .unit = inventory->count - 1,
                                            .found_by_search = region->is_searched };
    if (!region->wrappers)
        return container;
    enum offcut_wrapper_kind wrapper = offcut_wrappers_claim(region->wrappers, region->address + at);
    if (region->has_wrappers)
        container->wrapped = wrapper ? OFFCUT_WRAPPED_YES : OFFCUT_WRAPPED_NO;
    if (wrapper == OFFCUT_WRAPPER_DEVICE_LINK)
        container->role = OFFCUT_ROLE_DEVICE_LINK;
    return container;
}

/* Records a fault in the container. The result is NULL only if the scan must end. */
static const struct offcut_container *read_container(struct offcut_file_scan *scan,
                                                     const struct region *region, size_t at,
                                                     enum offcut_container_kind kind,
                                                     struct offcut_error *err)
{
    struct offcut_container *container = add_container(scan, region, at, err);
    if (!container)
        return NULL;
    container->kind = kind;
    if (offcut_contents_read(scan, rest_of(region, at), container, err))
        return container;
    if (scan->stopped || err->code == OFFCUT_ENOMEM)
        return NULL;
    container->error = offcut_file_scan_keep(scan, offcut_span_of(err->text));
    container->error_code = err->code;
    return container;
}

/* After a container of unknown size, the next one is looked for where a toolchain would have put it. Bare
 * code is not, for it is more likely the lost container's payload. */
static size_t find_next(const struct region *region, size_t at, size_t alignment)
{
    for (at += alignment - at % alignment; at < region->bytes.size; at += alignment)
        if (offcut_container_kind_of(rest_of(region, at)) && !offcut_elf_detect(rest_of(region, at)))
            break;
    return at;
}

static bool walk(struct offcut_file_scan *scan, const struct region *region, size_t alignment,
                 struct offcut_error *err)
{
    size_t at = 0, lost = 0, unwrapped = 0, unwrapped_size = 0;
    while (at < region->bytes.size && lost < MAX_LOST) {
        if (region->bytes.data[at] == '\0') {
            at++;
            continue;
        }
        const struct offcut_container *container =
            read_container(scan, region, at, offcut_container_kind_of(rest_of(region, at)), err);
        if (!container)
            return false;
        if (container->wrapped == OFFCUT_WRAPPED_NO && container->size) {
            unwrapped++;
            unwrapped_size += container->size;
        }
        lost += container->size == 0;
        at = container->size ? at + container->size : find_next(region, at, alignment);
    }
    return omit(scan, region, OFFCUT_OMITTED_NO_WRAPPER, unwrapped, unwrapped_size, err) &&
           (at >= region->bytes.size ||
            omit(scan, region, OFFCUT_OMITTED_DAMAGED, 0, region->bytes.size - at, err));
}

static bool search(struct offcut_file_scan *scan, const struct region *region,
                   struct offcut_container_search *state, struct offcut_error *err)
{
    size_t count = 0, size = 0;
    struct region searched = *region;
    searched.is_searched = true;
    struct offcut_span found;
    for (size_t at = 0; (found = offcut_container_search_next(state, rest_of(region, at))).size;
         at += found.size) {
        at = (size_t)(found.data - region->bytes.data);
        if (!scan->options->all_sections) {
            count++;
            size += found.size;
            continue;
        }
        const struct offcut_container *container =
            read_container(scan, &searched, at, offcut_container_kind_of(found), err);
        if (!container)
            return false;
        if (found.size < container->size)
            found.size = container->size;
    }
    return omit(scan, region, OFFCUT_OMITTED_OTHER_SECTION, count, size, err);
}

static const struct known_section *find_known(const char *section)
{
    for (size_t i = 0; i < OFFCUT_COUNT(known_sections); i++) {
        const char *name = known_sections[i].name;
        if (name[strlen(name) - 1] == '.' ? offcut_starts(section, name) : strcmp(section, name) == 0)
            return &known_sections[i];
    }
    return NULL;
}

static bool read_section(struct offcut_file_scan *scan, const struct offcut_section *section,
                         struct region region, struct offcut_container_search *search_state,
                         struct offcut_error *err)
{
    bool is_data = section->header.sh_type == SHT_PROGBITS && !(section->header.sh_flags & SHF_EXECINSTR) &&
                   !offcut_starts(section->name, ".debug_");
    bool is_entry = offcut_starts(section->name, OFFCUT_BUNDLE_MAGIC);
    const struct known_section *known = find_known(section->name);
    if (section->bytes.size == 0 || !(known || is_entry || is_data))
        return true;

    region.bytes = section->bytes;
    region.section = offcut_file_scan_keep(
        scan, (struct offcut_span){ section->name, strnlen(section->name, MAX_SECTION_NAME) });
    region.offset += section->header.sh_offset;
    region.address = section->header.sh_addr;
    region.has_wrappers = known ? known->has_wrappers : !is_entry;
    if (known && (region.wrappers || known->role != OFFCUT_ROLE_LINK_INPUT))
        region.role = known->role;
    if (!offcut_strv_ok(&scan->inventory->strings.list, err))
        return false;
    if (is_entry)
        return read_container(scan, &region, 0, OFFCUT_CONTAINER_SECTION, err) != NULL;
    return known ? walk(scan, &region, known->alignment, err) : search(scan, &region, search_state, err);
}

static bool check_sections(const struct offcut_elf *elf, struct offcut_error *err)
{
    size_t total = 0; /* Sections that overlap could otherwise multiply the work. */
    for (size_t i = 0; i < elf->section_count; i++)
        if ((total += elf->sections[i].bytes.size) / 2 > elf->bytes.size)
            return offcut_fail(err, OFFCUT_EFORMAT, "the ELF file is damaged: its sections overlap");
    return true;
}

static bool read_sections(struct offcut_file_scan *scan, const struct offcut_elf *elf, struct region region,
                          struct offcut_error *err)
{
    const struct offcut_inventory_options *options = scan->options;
    struct offcut_container_search search_state = { 0 };
    if (elf->section_count == 0)
        return options->all_sections
                   ? search(scan, &region, &search_state, err)
                   : offcut_fail(
                         err, OFFCUT_EUNSUPPORTED,
                         "no section headers, so its device code cannot be found (see --all-sections)");
    struct offcut_wrappers wrappers = { 0 };
    size_t first = scan->inventory->count;
    const struct offcut_kpack kpack = offcut_kpack_read(elf);
    bool ok = check_sections(elf, err) && offcut_wrappers_read(elf, &wrappers, err) &&
              omit_moved(scan, region, kpack, err);
    if (ok && elf->header.e_type != ET_REL) {
        region.wrappers = &wrappers;
    } else if (ok && options->on_host) {
        ok = options->on_host(options->context, region.member, region.bytes, err);
        scan->stopped = !ok;
    }
    for (size_t i = 0; ok && i < elf->section_count; i++)
        if (!kpack.count || strcmp(elf->sections[i].name, OFFCUT_KPACK_EMPTIED_SECTION) != 0)
            ok = read_section(scan, &elf->sections[i], region, &search_state, err);
    /* An object's wrappers are not followed: any container may be theirs. */
    if (ok && (region.wrappers || scan->inventory->count == first) && wrappers.unmet > kpack.count)
        scan->inventory->unmet_wrappers += wrappers.unmet - kpack.count;
    offcut_wrappers_free(&wrappers);
    return ok;
}

/* For the containers from `first` on, which are the region's. */
static bool find_units(struct offcut_file_scan *scan, const struct region *region, size_t first,
                       const struct offcut_elf *host, struct offcut_error *err)
{
    struct offcut_inventory *inventory = scan->inventory;
    bool is_doubtful;
    if (!offcut_units_assign(inventory, first, region->bytes, region->offset, host, &is_doubtful, err))
        return false;
    size_t size = 0;
    for (size_t i = first; is_doubtful && i < inventory->count; i++)
        size += inventory->containers[i].size;
    return omit(scan, region, OFFCUT_OMITTED_JOINED, inventory->count - first, size, err);
}

/* A file or a member, of a known kind that is not an archive. */
static bool read_plain_file(struct offcut_file_scan *scan, const struct region *region,
                            enum offcut_file_kind kind, struct offcut_error *err)
{
    size_t first = scan->inventory->count;
    if (kind == OFFCUT_FILE_PTX)
        return read_container(scan, region, 0, OFFCUT_CONTAINER_PTX, err) != NULL;
    if (kind != OFFCUT_FILE_HOST_OBJECT && kind != OFFCUT_FILE_HOST_BINARY)
        return walk(scan, region, kind == OFFCUT_FILE_BUNDLE ? OFFCUT_BUNDLE_ALIGNMENT : USUAL_ALIGNMENT,
                    err) &&
               find_units(scan, region, first, NULL, err);
    struct offcut_elf elf;
    bool ok = offcut_elf_open(region->bytes, &elf, err) && read_sections(scan, &elf, *region, err) &&
              find_units(scan, region, first, &elf, err);
    offcut_elf_close(&elf);
    return ok;
}

static void allow_for(struct offcut_file_scan *scan, size_t file_size)
{
    uint64_t more = (uint64_t)file_size * MAX_RATIO;
    scan->allowance = scan->allowance > UINT64_MAX - more ? UINT64_MAX : scan->allowance + more;
}

bool offcut_inventory_open_member(const char *archive, const char *name, struct offcut_view *out,
                                  struct offcut_error *err)
{
    struct offcut_span folder = offcut_path_dir(archive);
    struct offcut_buf path = { 0 };
    if (*name != '/')
        offcut_buf_printf(&path, "%.*s/", (int)folder.size, folder.data);
    offcut_buf_add_text(&path, name);
    bool ok = offcut_buf_ok(&path, err) &&
              (offcut_file_is_regular(path.data) ||
               offcut_fail(err, OFFCUT_EIO, "the thin archive's member is missing, or not a regular file")) &&
              offcut_view_open(path.data, out, err);
    offcut_buf_free(&path);
    return ok;
}

static bool read_member_bytes(struct offcut_file_scan *scan, const struct region *region,
                              struct offcut_error *err)
{
    enum offcut_file_kind kind = offcut_file_kind_of(region->bytes);
    const char *format = offcut_packed_format(region->bytes, region->member);
    if (format)
        return omit_packed(scan, region, format, err);
    if (kind == OFFCUT_FILE_ARCHIVE)
        return omit(scan, region, OFFCUT_OMITTED_NESTED, 0, region->bytes.size, err);
    if (offcut_span_starts(region->bytes, OFFCUT_BITCODE_MAGIC))
        return omit(scan, region, OFFCUT_OMITTED_BITCODE, 0, region->bytes.size, err);
    return kind == OFFCUT_FILE_UNKNOWN || read_plain_file(scan, region, kind, err);
}

/* A member that cannot be read is recorded as a container of unknown kind. False if the scan must end. */
static bool record_fault(struct offcut_file_scan *scan, const struct region *member, struct offcut_error *err)
{
    if (scan->stopped || err->code == OFFCUT_ENOMEM)
        return false;
    const char *error = offcut_file_scan_keep(scan, offcut_span_of(err->text));
    struct offcut_container *container = add_container(scan, member, 0, err);
    if (container) {
        container->error = error;
        container->error_code = err->code;
    }
    return container != NULL;
}

static bool read_member(struct offcut_file_scan *scan, const struct region *region, bool is_thin,
                        struct offcut_error *err)
{
    struct offcut_view view = { 0 };
    struct region member = *region;
    bool ok = true;
    if (is_thin) {
        ok = offcut_inventory_open_member(scan->options->path, region->member ? region->member : "", &view,
                                          err);
        allow_for(scan, view.bytes.size);
        member = (struct region){ .bytes = view.bytes, .member = region->member };
    }
    ok = ok && read_member_bytes(scan, &member, err);
    offcut_view_close(&view);
    return ok || record_fault(scan, &member, err);
}

static const char *keep_name(struct offcut_file_scan *scan, const char *archive, struct offcut_span member)
{
    if (!archive)
        return offcut_file_scan_keep(scan, member);
    struct offcut_buf name = { 0 };
    offcut_buf_printf(&name, "%s(", archive);
    offcut_buf_add_span(&name, member);
    offcut_buf_add_char(&name, ')');
    scan->inventory->strings.list.failed |= name.failed;
    const char *kept = offcut_file_scan_keep(scan, offcut_buf_span(&name));
    offcut_buf_free(&name);
    return kept;
}

/* `name` is NULL unless the archive is itself a member. */
static bool read_archive(struct offcut_file_scan *scan, struct offcut_span file, const char *name,
                         struct offcut_error *err)
{
    struct offcut_archive archive = offcut_archive_open(file);
    struct offcut_member member;
    if (archive.thin && (name || !scan->options->path))
        return offcut_fail(err, OFFCUT_EUNSUPPORTED, "a thin archive, whose members are other files");
    while (offcut_archive_next(&archive, &member, err)) {
        if (!member.name.data)
            return true;
        struct region region = { .bytes = member.bytes,
                                 .member = keep_name(scan, name, member.name),
                                 .offset = (size_t)(member.bytes.data - file.data) };
        if (!read_member(scan, &region, archive.thin, err))
            return false;
    }
    return false;
}

bool offcut_inventory_scan(struct offcut_span file, const struct offcut_inventory_options *options,
                           struct offcut_inventory *out, struct offcut_error *err)
{
    *out = (struct offcut_inventory){ 0 };
    if (file.size == 0)
        return offcut_fail(err, OFFCUT_EFORMAT, "the file is empty");
    struct offcut_file_scan scan = { .inventory = out, .options = options, .allowance = options->limit };
    const char *format = offcut_packed_format(file, options->path);
    out->kind = format ? OFFCUT_FILE_PACKED : offcut_file_kind_of(file);
    if (format)
        return omit_packed(&scan, &(struct region){ .bytes = file }, format, err) &&
               offcut_fail(err, OFFCUT_EFORMAT, "not examined: it is %s, which must be unpacked first",
                           format);
    if (out->kind == OFFCUT_FILE_UNKNOWN)
        return offcut_fail(err, OFFCUT_EFORMAT,
                           "not an offload bundle or another fat binary, an ELF file, an archive or PTX");
    allow_for(&scan, file.size);
    bool ok = out->kind == OFFCUT_FILE_ARCHIVE
                  ? read_archive(&scan, file, NULL, err)
                  : read_plain_file(&scan, &(struct region){ .bytes = file }, out->kind, err);
    return ok && offcut_strv_ok(&out->strings.list, err);
}

bool offcut_inventory_add_file(const char *name, struct offcut_span file,
                               const struct offcut_inventory_options *options,
                               struct offcut_inventory *inventory, struct offcut_error *err)
{
    struct offcut_file_scan scan = { .inventory = inventory,
                                     .options = options,
                                     .allowance = options->limit };
    const struct region region = { .bytes = file,
                                   .member = offcut_file_scan_keep(&scan, offcut_span_of(name)) };
    allow_for(&scan, file.size);
    bool ok = offcut_archive_detect(file) && !offcut_packed_format(file, NULL)
                  ? read_archive(&scan, file, name, err)
                  : read_member_bytes(&scan, &region, err);
    return (ok || record_fault(&scan, &region, err)) && offcut_strv_ok(&inventory->strings.list, err);
}

bool offcut_inventory_read(struct offcut_span file, uint64_t limit, struct offcut_inventory *out,
                           struct offcut_error *err)
{
    return offcut_inventory_scan(file, &(struct offcut_inventory_options){ .limit = limit }, out, err);
}
