/* A cubin describes a kernel in four places: its symbol; .nv.info, with registers and stack by symbol index;
 * .nv.info.NAME, with parameters and limits; and the sizes of .nv.shared.NAME and .nv.constant0.NAME. */
#include "format/nvidia/cubin.h"
#include "check/code.h"
#include "check/nvidia/calls.h"
#include "format/nvidia/info.h"
#include "target/limits.h"
#include "target/release.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_THREADS = 0x05,    /* u32 x, y, z */
    PARAMETER_BANK = 0x0a, /* u32 symbol, u16 base, u16 size */
    REQUIRED_THREADS = 0x10,
    STACK_SIZE = 0x12, /* u32 symbol, u32 value */
    PARAMETER = 0x17,  /* u32 index, u16 ordinal, u16 offset, u32 with the size from bit 18 on */
    PARAMETER_BYTES = 0x19,
    EXITS = 0x1c,
    REGISTERS = 0x2f,       /* u32 symbol, u32 value */
    LARGE_PARAMETER = 0x45, /* the same, with the size in the low 16 bits */
    BARRIERS = 0x4c,
    ANNOTATIONS = 0x55, /* u32 kind, u32 offset, for as long as the kind is a spill */
};
enum { SPILL = 1, WARP = 32, MOST_BARRIERS = 16, MOST_CONSTANTS = 65536, MOST_STACK = 512 * 1024 };

struct cubin_function {
    uint32_t registers, stack; /* OFFCUT_NONE if they are not stated */
    bool has_stack;
};

struct cubin {
    struct offcut_check *check;
    struct offcut_elf elf;
    struct offcut_cubin header;
    const struct offcut_nv_limits *limits;
    struct offcut_symbols symbols;
    struct offcut_map sections;
    struct cubin_function *functions; /* by symbol */
    struct offcut_calls calls;        /* by section */
    struct offcut_buf scratch;
    size_t allowance; /* of bytes to be read for kernels: their sections may overlap */
};

struct parameter {
    uint32_t ordinal, offset, size;
};

/* What .nv.info.NAME says. */
struct kernel_info {
    struct parameter *parameters;
    size_t count, capacity;
    uint32_t bank_base, bank_size, parameter_bytes, barriers, spills, last_exit;
    uint64_t threads;
    bool has_bank, is_exact;
};

static bool fail_records(const char *name, struct offcut_error *err)
{
    return offcut_fail(err, OFFCUT_EFORMAT, "the cubin is damaged: a record runs past the end of %.200s",
                       name);
}

static const struct offcut_section *section_of(struct cubin *cubin, const char *prefix,
                                               struct offcut_span name)
{
    offcut_buf_resize(&cubin->scratch, 0);
    offcut_buf_add_text(&cubin->scratch, prefix);
    offcut_buf_add_span(&cubin->scratch, name);
    uint32_t index = offcut_map_get(&cubin->sections, offcut_buf_span(&cubin->scratch));
    return index == OFFCUT_NONE ? NULL : &cubin->elf.sections[index];
}

static bool index_sections(struct cubin *cubin, struct offcut_error *err)
{
    size_t total = 0;
    for (uint32_t i = 1; i < cubin->elf.section_count; i++) {
        const struct offcut_section *section = &cubin->elf.sections[i];
        struct offcut_span name = offcut_span_of(section->name);
        /* Some sections rightly share their bytes with one other, and a name may end in another. */
        if ((total += name.size + section->bytes.size) / 16 > cubin->elf.bytes.size)
            return offcut_fail(err, OFFCUT_EFORMAT, "the cubin is damaged: its sections overlap");
        if (!offcut_map_put(&cubin->sections, name, i))
            return offcut_fail_memory(err);
        if (offcut_span_starts(name, ".nv.constant") && section->header.sh_size > MOST_CONSTANTS)
            offcut_check_report(cubin->check, OFFCUT_RULE_HARDWARE_LIMIT,
                                offcut_latest_image(cubin->check)->location,
                                "%.*s has %" PRIu64 " bytes; a constant bank holds %d", OFFCUT_QUOTE(name),
                                section->header.sh_size, MOST_CONSTANTS);
    }
    cubin->allowance = total;
    return true;
}

static bool read_module_info(struct cubin *cubin, struct offcut_error *err)
{
    cubin->functions = calloc(cubin->symbols.count + 1, sizeof *cubin->functions);
    if (!cubin->functions)
        return offcut_fail_memory(err);
    for (size_t i = 0; i < cubin->symbols.count; i++)
        cubin->functions[i] = (struct cubin_function){ OFFCUT_NONE, OFFCUT_NONE, false };
    struct offcut_span rest = offcut_elf_contents(&cubin->elf, ".nv.info");
    for (struct offcut_nvinfo record; offcut_nvinfo_take(&rest, &record);) {
        uint32_t symbol = offcut_nvinfo_word(&record, 0), value = offcut_nvinfo_word(&record, 1);
        if (symbol >= cubin->symbols.count)
            continue;
        if (record.attribute == REGISTERS)
            cubin->functions[symbol].registers = value;
        if (record.attribute == STACK_SIZE) {
            cubin->functions[symbol].stack = value;
            cubin->functions[symbol].has_stack = true;
        }
    }
    return rest.size == 0 || fail_records(".nv.info", err);
}

static void add_parameter(struct cubin *cubin, struct kernel_info *info, const struct offcut_nvinfo *record)
{
    struct parameter *items =
        offcut_check_grow(cubin->check, info->parameters, &info->capacity, info->count, sizeof *items);
    if (!items)
        return;
    uint32_t place = offcut_nvinfo_word(record, 1), size = offcut_nvinfo_word(record, 2);
    info->parameters = items;
    items[info->count++] = (struct parameter){ place & 0xffff, place >> 16,
                                               record->attribute == PARAMETER ? size >> 18 : size & 0xffff };
}

static void read_record(struct cubin *cubin, struct kernel_info *info, const struct offcut_nvinfo *record)
{
    switch (record->attribute) {
    case PARAMETER:
    case LARGE_PARAMETER:
        add_parameter(cubin, info, record);
        break;
    case PARAMETER_BANK:
        info->has_bank = true;
        info->bank_base = offcut_nvinfo_word(record, 1) & 0xffff;
        info->bank_size = offcut_nvinfo_word(record, 1) >> 16;
        break;
    case PARAMETER_BYTES:
        info->parameter_bytes = record->value;
        break;
    case MAX_THREADS:
    case REQUIRED_THREADS:
        info->is_exact |= record->attribute == REQUIRED_THREADS;
        info->threads = 1;
        for (size_t i = 0; i < 3 && info->threads <= UINT32_MAX; i++)
            info->threads *= offcut_nvinfo_word(record, i);
        break;
    case BARRIERS:
        info->barriers = record->value & 0xff;
        break;
    case EXITS:
        for (size_t i = 0; i < record->data.size / 4; i++)
            if (offcut_nvinfo_word(record, i) > info->last_exit)
                info->last_exit = offcut_nvinfo_word(record, i);
        break;
    case ANNOTATIONS:
        for (size_t i = 0; offcut_nvinfo_word(record, i) == SPILL; i += 2)
            info->spills++;
        break;
    default:
        break;
    }
}

static int by_ordinal(const void *a, const void *b)
{
    const struct parameter *x = a, *y = b;
    return (x->ordinal > y->ordinal) - (x->ordinal < y->ordinal);
}

/* The layout has only sizes: a parameter that is aligned past 16 rightly has another offset where the bank
 * has another base, and the driver places each by its own offset. */
static void check_parameters(struct cubin *cubin, struct offcut_checked_kernel *kernel,
                             struct kernel_info *info, const struct offcut_section *bank)
{
    struct offcut_check *check = cubin->check;
    struct offcut_location location = offcut_check_kernel_location(check, kernel);
    if (info->parameters)
        qsort(info->parameters, info->count, sizeof *info->parameters, by_ordinal);
    offcut_buf_resize(&cubin->scratch, 0);
    uint32_t end = 0;
    bool is_sound = true;
    for (size_t i = 0; i < info->count; i++) {
        is_sound = is_sound && info->parameters[i].ordinal == i && info->parameters[i].offset >= end;
        end = info->parameters[i].offset + info->parameters[i].size;
        offcut_buf_add_text(&cubin->scratch, i ? ", " : "");
        offcut_buf_add_decimal(&cubin->scratch, info->parameters[i].size);
    }
    kernel->arguments = offcut_check_keep(check, offcut_buf_span(&cubin->scratch));
    uint64_t room = bank ? bank->header.sh_size : 0;
    if (info->has_bank && info->bank_size != info->parameter_bytes)
        offcut_check_report(check, OFFCUT_RULE_DESCRIPTOR_MISMATCH, location,
                            "one record gives its parameters %" PRIu32 " bytes, and another %" PRIu32,
                            info->bank_size, info->parameter_bytes);
    else if (!is_sound)
        offcut_check_report(check, OFFCUT_RULE_ARGUMENT_BOUNDS, location,
                            "its parameters overlap, or one has no record");
    else if (end > info->parameter_bytes)
        offcut_check_report(check, OFFCUT_RULE_ARGUMENT_BOUNDS, location,
                            "its parameters end at %" PRIu32 ", but have only %" PRIu32 " bytes", end,
                            info->parameter_bytes);
    else if (info->has_bank && info->bank_base + info->bank_size > room)
        offcut_check_report(check, OFFCUT_RULE_ARGUMENT_BOUNDS, location,
                            "its parameters end at %" PRIu32 " in a constant bank of %" PRIu64 " bytes",
                            info->bank_base + info->bank_size, room);
}

static void within(struct offcut_check *check, struct offcut_location location, const char *what,
                   uint64_t value, uint32_t most)
{
    if (value > most)
        offcut_check_report(check, OFFCUT_RULE_HARDWARE_LIMIT, location,
                            "it has %" PRIu64 " %s; the most is %" PRIu32, value, what, most);
}

static void read_figures(struct cubin *cubin, struct offcut_checked_kernel *kernel,
                         const struct cubin_function *function, const struct kernel_info *info,
                         uint64_t shared)
{
    struct offcut_check *check = cubin->check;
    struct offcut_location location = offcut_check_kernel_location(check, kernel);
    uint32_t *figures = kernel->figures;
    figures[OFFCUT_FIGURE_REGISTERS] = function->registers;
    figures[OFFCUT_FIGURE_SHARED] = shared < OFFCUT_NONE ? (uint32_t)shared : OFFCUT_NONE - 1;
    figures[OFFCUT_FIGURE_SCRATCH] =
        function->stack; /* The linker writes OFFCUT_NONE's bits for recursion. */
    if (function->has_stack)
        figures[OFFCUT_FIGURE_DYNAMIC_STACK] = function->stack == OFFCUT_NONE;
    figures[OFFCUT_FIGURE_SPILLS] = info->spills;
    /* A bound above the hardware's is allowed, and has no effect. */
    figures[OFFCUT_FIGURE_THREADS] =
        info->threads < OFFCUT_MAX_THREADS ? (uint32_t)info->threads : OFFCUT_MAX_THREADS;
    figures[OFFCUT_FIGURE_WAVE_SIZE] = WARP;
    if (info->spills)
        offcut_check_report(check, OFFCUT_RULE_SPILLS, location, "%" PRIu32 " instructions spill or reload",
                            info->spills);
    within(check, location, "barriers", info->barriers, MOST_BARRIERS);
    if (info->is_exact)
        within(check, location, "threads in each block", info->threads, OFFCUT_MAX_THREADS);
    if (function->stack != OFFCUT_NONE)
        within(check, location, "bytes of stack", function->stack, MOST_STACK);
    if (!cubin->limits || function->registers == OFFCUT_NONE)
        return;
    within(check, location, "registers", function->registers, OFFCUT_MAX_NV_REGISTERS);
    within(check, location, "bytes of shared memory", shared, cubin->limits->shared_kib * 1024);
    figures[OFFCUT_FIGURE_OCCUPANCY] =
        offcut_nv_occupancy(cubin->limits, &(struct offcut_usage){ .registers = function->registers,
                                                                   .shared = figures[OFFCUT_FIGURE_SHARED],
                                                                   .threads = figures[OFFCUT_FIGURE_THREADS],
                                                                   .exact = info->is_exact });
}

static void check_code(struct cubin *cubin, struct offcut_checked_kernel *kernel, const GElf_Sym *symbol,
                       struct cubin_function *function, uint32_t last_exit)
{
    struct offcut_check *check = cubin->check;
    struct offcut_location location = offcut_check_kernel_location(check, kernel);
    const struct offcut_section *text =
        symbol->st_shndx < cubin->elf.section_count ? &cubin->elf.sections[symbol->st_shndx] : NULL;
    if (!text || !(text->header.sh_flags & SHF_EXECINSTR) || text->bytes.size == 0 ||
        symbol->st_size > text->bytes.size) {
        offcut_check_report(check, OFFCUT_RULE_KERNEL_SYMBOL, location,
                            "its symbol does not lie in a section of code");
        return;
    }
    /* Before sm_90 the section's header has a count too, and in old cubins only that has. The linker
     * raises the other to cover callees. */
    uint32_t repeated = text->header.sh_info >> 24;
    if (function->registers == OFFCUT_NONE && repeated)
        function->registers = repeated;
    if (function->registers == OFFCUT_NONE)
        offcut_check_report(check, OFFCUT_RULE_KERNEL_METADATA, location,
                            ".nv.info has no register count for it");
    else if (repeated > function->registers)
        offcut_check_report(check, OFFCUT_RULE_REGISTER_COUNT, location,
                            ".nv.info has %" PRIu32 " registers, and its section's header %" PRIu32,
                            function->registers, repeated);
    if (last_exit >= text->bytes.size)
        offcut_check_report(check, OFFCUT_RULE_DESCRIPTOR_MISMATCH, location,
                            "an exit is listed at 0x%" PRIx32 ", past the end of its code", last_exit);
    kernel->figures[OFFCUT_FIGURE_CODE_SIZE] = (uint32_t)text->bytes.size;
    if (symbol->st_shndx < cubin->calls.count)
        kernel->fingerprint = offcut_calls_fingerprint(&cubin->calls, symbol->st_shndx, false);
}

static bool examine_kernel(struct cubin *cubin, const GElf_Sym *symbol, struct offcut_span name,
                           struct cubin_function *function, struct offcut_error *err)
{
    struct offcut_check *check = cubin->check;
    struct offcut_checked_kernel *kernel = offcut_check_add_kernel(check, name);
    const struct offcut_section *section = section_of(cubin, ".nv.info.", name);
    if (kernel && !section)
        offcut_check_report(check, OFFCUT_RULE_KERNEL_METADATA, offcut_check_kernel_location(check, kernel),
                            "it has no .nv.info section");
    if (!kernel || !section)
        return true;
    if (section->bytes.size > cubin->allowance)
        return offcut_fail(err, OFFCUT_EFORMAT, "the cubin is damaged: its kernels share their names");
    cubin->allowance -= section->bytes.size;
    struct kernel_info info = { .threads = OFFCUT_MAX_THREADS };
    struct offcut_span rest = section->bytes;
    for (struct offcut_nvinfo record; offcut_nvinfo_take(&rest, &record);)
        read_record(cubin, &info, &record);
    if (rest.size == 0) {
        const struct offcut_section *shared = section_of(cubin, ".nv.shared.", name);
        check_code(cubin, kernel, symbol, function, info.last_exit);
        check_parameters(cubin, kernel, &info, section_of(cubin, ".nv.constant0.", name));
        read_figures(cubin, kernel, function, &info, shared ? shared->header.sh_size : 0);
    }
    free(info.parameters);
    return rest.size == 0 || fail_records(section->name, err);
}

/* The functions that the driver supplies when it loads a module. */
static bool is_system_call(struct offcut_span name)
{
    static const char *const names[] = {
        "vprintf", "vfprintf", "malloc", "free", "__assertfail", "__profile"
    };
    for (size_t i = 0; i < OFFCUT_COUNT(names); i++)
        if (offcut_span_is(name, names[i]))
            return true;
    return offcut_span_starts(name, "__cuda_syscall") || offcut_span_starts(name, "cnp") ||
           offcut_span_starts(name, "__cudaCDP");
}

static void check_global(struct cubin *cubin, const GElf_Sym *symbol, struct offcut_span name,
                         struct offcut_map *globals, bool *is_repeat)
{
    struct offcut_check *check = cubin->check;
    struct offcut_location location = offcut_latest_image(check)->location;
    if (symbol->st_shndx == SHN_UNDEF) {
        if (cubin->elf.header.e_type == ET_EXEC && GELF_ST_BIND(symbol->st_info) == STB_GLOBAL &&
            GELF_ST_TYPE(symbol->st_info) == STT_FUNC && !is_system_call(name))
            offcut_check_report(check, OFFCUT_RULE_UNDEFINED_SYMBOL, location, "%.*s is undefined",
                                OFFCUT_QUOTE(name));
    } else if ((*is_repeat = offcut_map_get(globals, name) != OFFCUT_NONE)) {
        offcut_check_report(check, OFFCUT_RULE_DUPLICATE_SYMBOL, location, "%.*s is defined more than once",
                            OFFCUT_QUOTE(name));
    } else {
        (void)offcut_check_has(check, offcut_map_put(globals, name, 0));
    }
}

static bool read_symbols(struct cubin *cubin, struct offcut_error *err)
{
    struct offcut_map globals = { 0 };
    bool ok = true;
    for (size_t i = 1; ok && i < cubin->symbols.count && !cubin->check->failed; i++) {
        GElf_Sym symbol = offcut_elf_symbol(&cubin->symbols, i);
        struct offcut_span name;
        bool is_repeat = false;
        ok = offcut_elf_symbol_name(&cubin->symbols, &symbol, &name, err);
        if (ok && GELF_ST_BIND(symbol.st_info) != STB_LOCAL)
            check_global(cubin, &symbol, name, &globals, &is_repeat);
        if (ok && !is_repeat && offcut_cubin_is_kernel(&symbol))
            ok = examine_kernel(cubin, &symbol, name, &cubin->functions[i], err);
    }
    offcut_map_free(&globals);
    return ok;
}

static void check_header(struct cubin *cubin)
{
    struct offcut_check *check = cubin->check;
    struct offcut_image *image = offcut_latest_image(check);
    const struct offcut_nvarch *arch = &cubin->header.arch, *filed = &image->target.nvidia;
    cubin->limits = offcut_nv_limits(arch);
    offcut_image_needs(image, offcut_driver_for_toolkit(cubin->header.toolkit), "the toolkit that built it");
    image->is_idle = cubin->header.is_empty;
    if (filed->number && filed->number != arch->number)
        offcut_check_report(check, OFFCUT_RULE_TARGET_MISMATCH, image->location, "the code is for %s",
                            offcut_nvarch_name(arch).text);
    if (!cubin->limits && !image->is_idle)
        offcut_check_report(check, OFFCUT_RULE_UNKNOWN_ARCHITECTURE, image->location, "the code is for %s",
                            offcut_nvarch_name(arch).text);
    if (cubin->symbols.count == 0 && !image->is_idle)
        offcut_check_report(check, OFFCUT_RULE_NO_SYMTAB, image->location, "there is no .symtab");
}

bool offcut_examine_cubin(struct offcut_check *check, struct offcut_span code, struct offcut_error *err)
{
    struct cubin cubin = { .check = check };
    bool ok = offcut_cubin_read(code, &cubin.header, NULL, err) && offcut_elf_open(code, &cubin.elf, err) &&
              offcut_elf_symbols(&cubin.elf, SHT_SYMTAB, &cubin.symbols, err) &&
              index_sections(&cubin, err) && read_module_info(&cubin, err);
    if (ok) {
        check_header(&cubin);
        if (check->options->fingerprints) {
            offcut_nv_trace_calls(&cubin.elf, cubin.symbols, &cubin.sections, &cubin.calls);
            offcut_latest_image(check)->data_layout = offcut_nv_data_layout(&cubin.elf, cubin.symbols);
        }
        ok = read_symbols(&cubin, err);
    }
    (void)offcut_check_has(check, !cubin.scratch.failed && !cubin.calls.failed);
    offcut_buf_free(&cubin.scratch);
    offcut_calls_free(&cubin.calls);
    free(cubin.functions);
    offcut_map_free(&cubin.sections);
    offcut_elf_close(&cubin.elf);
    return ok;
}
