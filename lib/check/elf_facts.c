/* A pointer in a variable is a relocation, and is described by what
 * it leads to: a variable by its name and the offset, a function by its name, and a literal by its contents.
 */
#include "check/elf_facts.h"

#include "check/code.h"
#include "check/facts.h"
#include "format/elf/index.h"

#include <inttypes.h>

enum { STT_CUDA_OBJECT = 13, STO_CUDA_MANAGED = 0x04, POINTER_SIZE = 8, MOST_ALIASES = 16 };

struct elf_variable_reader {
    struct offcut_check *check;
    struct offcut_elf_index index;
    struct offcut_buf bytes, pointers;
    uint64_t
        allowance; /* of bytes to be read: variables may overlap, and many pointers may lead to one text */
};

static struct offcut_span take_bytes(struct elf_variable_reader *self, uint64_t address, uint64_t size)
{
    struct offcut_span bytes =
        offcut_elf_index_bytes(&self->index, address, size < self->allowance ? size : self->allowance);
    self->allowance -= bytes.size;
    return bytes;
}

static void add_name(struct elf_variable_reader *self, const char *name, uint64_t offset)
{
    struct offcut_span text = offcut_span_of(name);
    self->allowance -= text.size < self->allowance ? text.size : self->allowance;
    offcut_facts_plain_name(text, &self->pointers);
    if (offset)
        offcut_buf_printf(&self->pointers, "%+" PRId64, (int64_t)offset);
}

/* A label's place in its function is left out, as it moves with the instructions. */
static void add_definition(struct elf_variable_reader *self, const struct offcut_elf_definition *target,
                           uint64_t address)
{
    uint64_t offset = target->type == STT_FUNC ? 0 : address - target->address;
    bool is_literal = target->type != STT_FUNC && offcut_facts_is_literal(offcut_span_of(target->name));
    if (is_literal)
        offcut_facts_describe(take_bytes(self, target->address, target->size), &self->pointers);
    add_name(self, is_literal ? "" : target->name, offset);
}

/* Nothing says where data without a symbol ends, unless it is text. */
static void add_unnamed(struct elf_variable_reader *self, uint64_t address)
{
    struct offcut_span rest = offcut_elf_index_bytes(&self->index, address, self->allowance);
    struct offcut_span text = take_bytes(self, address, strnlen(rest.data, rest.size));
    if (offcut_facts_is_text(text))
        offcut_facts_describe(text, &self->pointers);
    else
        offcut_buf_add_text(&self->pointers, "unnamed data");
}

/* A bare address may be the start of one variable or the end of another, and the neighbours differ between
 * builds. */
static void add_address(struct elf_variable_reader *self, uint64_t address)
{
    const struct offcut_elf_definition *target = offcut_elf_index_definition(&self->index, address);
    const struct offcut_elf_definition *before = offcut_elf_index_definition(&self->index, address - 1);
    if (target)
        add_definition(self, target, address);
    else
        add_unnamed(self, address);
    if (before && before != target && before->type != STT_FUNC) {
        offcut_buf_add_char(&self->pointers, '\t');
        add_definition(self, before, address);
    }
}

static void add_pointer(struct elf_variable_reader *self, const struct offcut_relocation *pointer,
                        uint64_t offset)
{
    const struct offcut_elf_definition *symbol = offcut_elf_index_definition(&self->index, pointer->target);
    offcut_buf_printf(&self->pointers, "%" PRIu64 "\t", offset);
    if (!pointer->name)
        add_address(self, pointer->target + pointer->addend);
    else if (symbol && pointer->target)
        add_definition(self, symbol, pointer->target + pointer->addend);
    else
        add_name(self, pointer->name, pointer->addend);
    offcut_buf_add_char(&self->pointers, '\n');
    /* Only some linkers also store the address in its slot. */
    if (self->index.is_linked && offset + POINTER_SIZE <= self->bytes.size)
        memset(self->bytes.data + offset, 0, POINTER_SIZE);
}

/* NULL if it is no variable: a kernel's descriptor, a parameter, or shared memory, which has no contents. */
static const char *space_of(const struct elf_variable_reader *self,
                            const struct offcut_elf_definition *symbol)
{
    const char *section = symbol->section->name, *dot = strrchr(symbol->name, '.');
    if (symbol->type != STT_OBJECT && symbol->type != STT_CUDA_OBJECT)
        return NULL;
    if (self->index.elf.header.e_machine == EM_CUDA)
        return offcut_starts(section, ".nv.constant3") ? "constant"
               : !offcut_starts(section, ".nv.global") ? NULL
               : symbol->other & STO_CUDA_MANAGED      ? "managed"
                                                       : "global";
    if (dot && strcmp(dot, ".kd") == 0)
        return NULL;
    return symbol->section->header.sh_flags & SHF_WRITE && !offcut_starts(section, ".data.rel.ro")
               ? "global"
               : "constant";
}

static void read_variable(struct elf_variable_reader *self, const struct offcut_elf_definition *symbol,
                          const char *space)
{
    const struct offcut_elf_index *index = &self->index;
    offcut_buf_resize(&self->bytes, 0);
    offcut_buf_resize(&self->pointers, 0);
    offcut_buf_add_span(&self->bytes, take_bytes(self, symbol->address, symbol->size));
    for (size_t i = offcut_elf_index_first_relocation(index, symbol->address);
         self->allowance && i < index->relocation_count &&
         index->relocations[i].address - symbol->address < symbol->size;
         i++) {
        self->allowance--;
        add_pointer(self, &index->relocations[i], index->relocations[i].address - symbol->address);
    }
    /* The host may write to any variable of a cubin, by its name. */
    bool is_writable = index->elf.header.e_machine == EM_CUDA || strcmp(space, "constant") != 0;
    if (self->allowance && offcut_check_has(self->check, !self->bytes.failed && !self->pointers.failed))
        offcut_facts_add_variable(
            self->check, &(struct offcut_device_variable){ .name = offcut_span_of(symbol->name),
                                                           .space = space,
                                                           .size = symbol->size,
                                                           .bytes = offcut_buf_span(&self->bytes),
                                                           .pointers = offcut_buf_span(&self->pointers),
                                                           .is_local = symbol->binding == STB_LOCAL,
                                                           .is_writable = is_writable });
}

void offcut_facts_of_device_elf(struct offcut_check *check, struct offcut_span code)
{
    struct elf_variable_reader self = { .check = check, .allowance = (uint64_t)MOST_ALIASES * code.size };
    struct offcut_error err;
    bool ok = offcut_elf_index_open(code, &self.index, &err);
    for (size_t i = 0; ok && self.allowance && i < self.index.definition_count; i++) {
        const char *space = space_of(&self, &self.index.definitions[i]);
        if (space)
            read_variable(&self, &self.index.definitions[i], space);
    }
    ok = ok && (self.allowance || offcut_fail(&err, OFFCUT_EFORMAT, "too many of them overlap"));
    if (!ok && offcut_check_has(check, err.code != OFFCUT_ENOMEM))
        offcut_check_report(check, OFFCUT_RULE_NOT_EXAMINED, offcut_latest_image(check)->location,
                            "its variables cannot be compared: %s", err.text);
    offcut_buf_free(&self.bytes);
    offcut_buf_free(&self.pointers);
    offcut_elf_index_close(&self.index);
}
