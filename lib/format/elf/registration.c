/* nvcc and clang emit one call to the runtime for each kernel and variable, whose arguments are constants.
 * Those are read in x86-64 and AArch64 code. For relocatable code, clang's new driver emits a table instead,
 * which a loop passes to the same functions. */
#include "format/elf/registration.h"

#include "base/buf.h"
#include "format/elf/aarch64_calls.h"
#include "format/elf/wrappers.h"
#include "format/elf/x86_calls.h"

enum { HOST_ARGUMENT = 1, NAME_ARGUMENT = 3 };

static const struct registrar {
    const char *name; /* after "__cudaRegister" or "__hipRegister" */
    const char *kind;
    unsigned char size_argument[2]; /* for CUDA and for HIP; 0 if there is none */
} registrars[] = {
    { "Function", "kernel", { 0, 0 } },
    { "Var", "variable", { 5, 5 } },
    { "ManagedVar", "managed variable", { 5, 4 } },
    { "Surface", "surface", { 0, 0 } },
    { "Texture", "texture", { 0, 0 } },
};

/* A record has the host's address, the name's and a u64 size from `host_at` on. A kernel's size is 0. The low
 * bits of the flags count the rows above from the second on. */
static const struct table_layout {
    const char *section;
    size_t size, host_at, flags_at;
} table_layouts[] = {
    { "cuda_offloading_entries", 32, 0, 24 },
    { "hip_offloading_entries", 32, 0, 24 },
    { "llvm_offload_entries", 56, 16, 12 },
};

struct registration_reader {
    const struct offcut_elf_index *index;
    struct offcut_registrations *out;
    size_t allowance; /* of name bytes: all may point to one long name */
    bool is_called[OFFCUT_COUNT(registrars)];
    bool has_calls, has_unread_calls, has_table, failed;
};

static const struct table_layout *layout_of(const struct offcut_section *section)
{
    for (size_t i = 0; i < OFFCUT_COUNT(table_layouts); i++)
        if (strcmp(section->name, table_layouts[i].section) == 0)
            return &table_layouts[i];
    return NULL;
}

bool offcut_registrations_are_in(const struct offcut_elf *elf)
{
    for (size_t i = 0; i < elf->section_count; i++)
        if (offcut_wrappers_are_in(&elf->sections[i]) || layout_of(&elf->sections[i]))
            return true;
    return false;
}

static const char *host_symbol(const struct offcut_elf_index *index, struct offcut_constant host)
{
    const struct offcut_elf_definition *symbol =
        host.is_known ? offcut_elf_index_definition(index, host.value) : NULL;
    return symbol && symbol->address == host.value ? symbol->name : host.name;
}

/* False if the name cannot be read. */
static bool add(struct registration_reader *self, const char *kind, uint64_t name_at,
                struct offcut_constant host, uint64_t size)
{
    struct offcut_registrations *out = self->out;
    struct offcut_span name = offcut_elf_index_bytes(self->index, name_at, self->allowance);
    size_t length = strnlen(name.data, name.size);
    self->allowance -= length;
    if (!name_at || length == 0 || length == name.size)
        return false;
    struct offcut_registration *items =
        offcut_grow(out->items, &out->capacity, out->count + 1, sizeof *items);
    self->failed |= !items;
    if (!items)
        return false;
    out->items = items;
    items[out->count++] =
        (struct offcut_registration){ kind, { name.data, length }, host_symbol(self->index, host), size };
    return true;
}

/* NULL for any other function. */
static const struct registrar *registrar_of(const char *function, bool *is_hip)
{
    *is_hip = offcut_starts(function, "__hipRegister");
    const char *prefix = *is_hip ? "__hipRegister" : "__cudaRegister";
    for (size_t i = 0; offcut_starts(function, prefix) && i < OFFCUT_COUNT(registrars); i++)
        if (strcmp(function + strlen(prefix), registrars[i].name) == 0)
            return &registrars[i];
    return NULL;
}

/* Notes a call. Returns NULL unless it registers a kernel or a variable. */
static const struct registrar *note_call(struct registration_reader *self, const char *callee, bool *is_hip)
{
    const struct registrar *row = registrar_of(callee, is_hip);
    self->has_calls |= offcut_starts(callee, *is_hip ? "__hipRegister" : "__cudaRegister");
    return row;
}

static void add_call(struct registration_reader *self, const struct registrar *row, bool is_hip,
                     const struct offcut_constant arguments[OFFCUT_CALL_ARGUMENTS])
{
    unsigned size_at = row->size_argument[is_hip];
    self->has_unread_calls |= !add(self, row->kind, arguments[NAME_ARGUMENT].value, arguments[HOST_ARGUMENT],
                                   size_at ? arguments[size_at].value : 0);
    self->is_called[row - registrars] = true;
}

static void read_x86_code(struct registration_reader *self, const struct offcut_section *section)
{
    struct offcut_x86_search search = { .at = offcut_elf_index_start(self->index, section) };
    uint64_t earliest = search.at;
    for (struct offcut_x86_call call; offcut_x86_next_call(self->index, section, &search, &call);) {
        bool is_hip;
        const struct registrar *row = note_call(self, call.callee, &is_hip);
        if (!row)
            continue;
        struct offcut_constant arguments[OFFCUT_CALL_ARGUMENTS];
        offcut_x86_arguments(self->index, earliest, call.address, arguments);
        add_call(self, row, is_hip, arguments);
        search.at = earliest = call.end;
    }
}

static void read_aarch64_code(struct registration_reader *self, const struct offcut_section *section)
{
    struct offcut_aarch64_search search = { 0 };
    for (struct offcut_aarch64_call call; offcut_aarch64_next_call(self->index, section, &search, &call);) {
        bool is_hip;
        const struct registrar *row = note_call(self, call.callee, &is_hip);
        if (row)
            add_call(self, row, is_hip, call.arguments);
    }
}

/* Whether the file refers to a registrar in a way that was not understood. */
static bool has_hidden_calls(const struct registration_reader *self)
{
    for (size_t i = 0; i < self->index->relocation_count; i++) {
        bool is_hip;
        const char *name = self->index->relocations[i].name;
        const struct registrar *row = name ? registrar_of(name, &is_hip) : NULL;
        if (row && !self->is_called[row - registrars])
            return true;
    }
    return false;
}

static void read_table(struct registration_reader *self, const struct offcut_section *section,
                       const struct table_layout *layout)
{
    const struct offcut_elf_index *index = self->index;
    for (size_t at = 0; at + layout->size <= section->bytes.size; at += layout->size) {
        const char *record = section->bytes.data + at;
        uint64_t host_at = offcut_elf_index_start(index, section) + at + layout->host_at;
        uint64_t size = offcut_load_le(record + layout->host_at + 16, 8);
        size_t row = size ? (offcut_load_le(record + layout->flags_at, 4) & 3) + 1 : 0;
        struct offcut_constant host = offcut_constant_stored(index, host_at);
        self->has_table |=
            add(self, registrars[row].kind, offcut_elf_index_pointer(index, host_at + 8), host, size);
    }
}

bool offcut_registrations_read(const struct offcut_elf_index *index, struct offcut_registrations *out,
                               struct offcut_error *err)
{
    struct registration_reader self = { .index = index, .out = out, .allowance = 16 * index->elf.bytes.size };
    for (size_t i = 0; i < index->elf.section_count; i++) {
        const struct offcut_section *section = &index->elf.sections[i];
        const struct table_layout *layout = layout_of(section);
        bool is_code = section->header.sh_flags & SHF_EXECINSTR && !offcut_starts(section->name, ".plt");
        if (layout)
            read_table(&self, section, layout);
        else if (is_code && index->elf.header.e_machine == EM_X86_64)
            read_x86_code(&self, section);
        else if (is_code && index->elf.header.e_machine == EM_AARCH64)
            read_aarch64_code(&self, section);
    }
    /* With a table, the calls that cannot be read are those of the loop over it. */
    out->is_complete =
        self.has_table || (self.has_calls && !self.has_unread_calls && !has_hidden_calls(&self));
    return !self.failed || offcut_fail_memory(err);
}
