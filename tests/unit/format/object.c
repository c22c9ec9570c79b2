#include "format/elf/object.h"

#include "samples.h"

static const char placeholder[] = "placeholder",
                  contents[] = "a bundle, which is longer than the placeholder";

/* How a host object departs from the one that clang writes. */
struct variant {
    const char *held;
    uint64_t symbol_value, symbol_size;
    int64_t addend;
    bool relative, patches_itself;
};

static struct offcut_buf host_object(struct variant variant)
{
    const Elf64_Sym symbols[] = {
        { 0 }, { .st_shndx = 1, .st_value = variant.symbol_value, .st_size = variant.symbol_size }
    };
    const Elf64_Rela relocation = { 0, ELF64_R_INFO(1, variant.relative ? R_X86_64_PC32 : R_X86_64_64),
                                    variant.addend };
    const struct sample_section sections[] = {
        { ".hip_fatbin",
          { .sh_type = SHT_PROGBITS, .sh_addralign = 128 },
          offcut_span_of(variant.held ? variant.held : placeholder) },
        { ".data", { .sh_type = SHT_PROGBITS, .sh_addralign = 4 }, offcut_span_of("a pointer") },
        { ".symtab",
          { .sh_type = SHT_SYMTAB, .sh_addralign = 8 },
          { (const char *)symbols, sizeof symbols } },
        { ".rela",
          { .sh_type = SHT_RELA, .sh_addralign = 8, .sh_link = 3, .sh_info = variant.patches_itself ? 1 : 2 },
          { (const char *)&relocation, sizeof relocation } },
    };
    return sample_elf((Elf64_Ehdr){ .e_type = ET_REL, .e_machine = EM_X86_64 }, sections,
                      OFFCUT_COUNT(sections));
}

static bool fill(struct offcut_span object, const char *with, struct offcut_buf *out,
                 struct offcut_error *err)
{
    return offcut_object_fill(object, ".hip_fatbin", offcut_span_of(placeholder), offcut_span_of(with), out,
                              err);
}

static void the_section_grows_and_shrinks(void **state)
{
    (void)state;
    const char *const cases[] = { contents, placeholder, "x" };
    for (size_t i = 0; i < OFFCUT_COUNT(cases); i++) {
        struct offcut_buf object = host_object((struct variant){ 0 }), out = { 0 };
        struct offcut_buf expected = host_object((struct variant){ .held = cases[i] });
        struct offcut_error err;
        assert_true(fill(offcut_buf_span(&object), cases[i], &out, &err));
        assert_true(offcut_span_equal(offcut_buf_span(&out), offcut_buf_span(&expected)));
        offcut_buf_free(&expected);
        offcut_buf_free(&out);
        offcut_buf_free(&object);
    }
}

static void what_may_depend_on_the_placeholder_is_refused(void **state)
{
    (void)state;
    static const struct {
        struct variant variant;
        const char *text;
    } cases[] = {
        { { .held = "placeholder and more" }, "something other than the placeholder" },
        { { .symbol_size = 11 }, "a symbol" },
        { { .symbol_value = 11 }, "a symbol" },
        { { .addend = 1 }, "not a plain pointer" },
        { { .relative = true }, "not a plain pointer" },
        { { .patches_itself = true }, "relocations apply to its section" },
    };
    for (size_t i = 0; i < OFFCUT_COUNT(cases); i++) {
        struct offcut_buf object = host_object(cases[i].variant), out = { 0 };
        struct offcut_error err;
        assert_error(fill(offcut_buf_span(&object), contents, &out, &err), &err, OFFCUT_EUNSUPPORTED,
                     cases[i].text);
        offcut_buf_free(&object);
    }
}

/* NOLINTNEXTLINE(readability-non-const-parameter): sample_damage() sets the type. */
static void fill_or_refuse(char *bytes, size_t size)
{
    struct offcut_buf out = { 0 };
    struct offcut_error err;
    if (!fill((struct offcut_span){ bytes, size }, contents, &out, &err))
        assert_int_equal(err.code, OFFCUT_EUNSUPPORTED);
    offcut_buf_free(&out);
}

static void damage_never_crashes(void **state)
{
    (void)state;
    struct offcut_buf object = host_object((struct variant){ 0 });
    sample_damage(offcut_buf_span(&object), fill_or_refuse);
    offcut_buf_free(&object);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_section_grows_and_shrinks),
        cmocka_unit_test(what_may_depend_on_the_placeholder_is_refused),
        cmocka_unit_test(damage_never_crashes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
