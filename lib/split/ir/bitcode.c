/* Bitcode opens with an identification block, whose first record is the producer, such as "LLVM19.1.7".
 * Every LLVM writes that block alike: one abbreviation (a literal code, then an array of 6-bit or 7-bit
 * characters) and one record that uses it. Reading just that shape needs no general bitstream reader. */
#include "split/ir/bitcode.h"

#include "base/file.h"
#include "base/process.h"
#include "base/scratch.h"

#include <stdlib.h>

enum { WRAPPER_SIZE = 20, IDENTIFICATION_BLOCK = 13, ENCODING_CHAR6 = 4, LONGEST_PRODUCER = 64 };

struct bits {
    struct offcut_span bytes;
    size_t position; /* past the end, all bits read as 0 */
};

static unsigned fixed(struct bits *in, unsigned width)
{
    unsigned value = 0;
    for (unsigned i = 0; i < width && i < 32; i++, in->position++)
        if (in->position / 8 < in->bytes.size)
            value |= ((unsigned)(unsigned char)in->bytes.data[in->position / 8] >> in->position % 8 & 1u)
                     << i;
    return value;
}

static unsigned variable(struct bits *in, unsigned width)
{
    unsigned value = 0;
    for (unsigned shift = 0; shift < 32; shift += width - 1) {
        value |= fixed(in, width - 1) << shift;
        if (!fixed(in, 1))
            break;
    }
    return value;
}

static struct offcut_span unwrap(struct offcut_span bytes)
{
    if (bytes.size < WRAPPER_SIZE || !offcut_span_starts(bytes, "\xde\xc0\x17\x0b"))
        return bytes;
    size_t offset = offcut_load_le(bytes.data + 8, 4);
    return offset < bytes.size ? offcut_span_between(bytes.data + offset, bytes.data + bytes.size) : bytes;
}

bool offcut_bitcode_detect(struct offcut_span bytes)
{
    return offcut_span_starts(unwrap(bytes), "BC\xc0\xde");
}

/* The major version of the LLVM that wrote it; 0 if it does not say. */
static unsigned producer_version(struct offcut_span bytes)
{
    static const char char6[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
    struct bits in = { unwrap(bytes), 32 };
    if (fixed(&in, 2) != 1 || variable(&in, 8) != IDENTIFICATION_BLOCK)
        return 0;
    unsigned id_width = variable(&in, 4);
    in.position = (in.position + 31) / 32 * 32 + 32;
    if (fixed(&in, id_width) != 2 || variable(&in, 5) != 3)
        return 0;
    in.position += 1 + 8 + 1 + 3 + 1; /* the literal code and the array marker */
    bool is_char6 = fixed(&in, 3) == ENCODING_CHAR6;
    unsigned width = is_char6 ? 6 : variable(&in, 5);
    (void)fixed(&in, id_width);
    char producer[LONGEST_PRODUCER] = { 0 };
    unsigned size = variable(&in, 6);
    for (unsigned i = 0; i < size && i + 1 < sizeof producer; i++) {
        unsigned c = fixed(&in, width);
        producer[i] = (char)(is_char6 ? (unsigned char)char6[c] : c);
    }
    return offcut_starts(producer, "LLVM") ? (unsigned)strtoul(producer + strlen("LLVM"), NULL, 10) : 0;
}

/* Both "LLVM version 19.1.7" and "AMD LLD 19.0.0" have the major version before the first dot. */
static unsigned version_of(const char *program)
{
    struct offcut_strv argv = { 0 };
    struct offcut_buf text = { 0 };
    struct offcut_error ignored;
    unsigned version = 0;
    offcut_strv_add_each(&argv, program, "--version", NULL);
    if (offcut_process_check(&argv, &text, &ignored)) {
        const char *digits = offcut_buf_text(&text) + strcspn(offcut_buf_text(&text), "0123456789");
        version = (unsigned)strtoul(digits, NULL, 10);
    }
    offcut_strv_free(&argv);
    offcut_buf_free(&text);
    return version;
}

bool offcut_llvm_tool_find(const char *name, unsigned version, struct offcut_buf *out)
{
    const char *rocm = getenv("ROCM_PATH");
    struct offcut_strv candidates = { 0 };
    offcut_strv_printf(&candidates, "%s/llvm/bin/%s", rocm && *rocm ? rocm : "/opt/rocm", name);
    offcut_strv_printf(&candidates, "%s-%u", name, version);
    offcut_strv_printf(&candidates, "/usr/lib/llvm-%u/bin/%s", version, name);
    offcut_strv_add(&candidates, name);
    bool found = false;
    size_t start = out->size;
    for (int exact = version != 0; exact >= 0; exact--) {
        for (size_t i = 0; !found && i < candidates.count; i++) {
            found = offcut_program_find(candidates.items[i], out) &&
                    (!exact || version_of(out->data + start) == version);
            if (!found)
                offcut_buf_resize(out, start);
        }
    }
    offcut_strv_free(&candidates);
    return found;
}

/* The tool gets a copy, since the bytes may have come through a pipe. */
static bool disassemble(const char *tool, const char *path, struct offcut_span bytes, struct offcut_buf *out,
                        struct offcut_error *err)
{
    struct offcut_buf folder = { 0 };
    struct offcut_strv argv = { 0 };
    int lock;
    bool ok = offcut_scratch_open(&folder, &lock, err);
    if (ok) {
        offcut_strv_add_each(&argv, tool, "-o", "-", NULL);
        offcut_strv_printf(&argv, "%s/module.bc", folder.data);
        ok = offcut_strv_ok(&argv, err) && offcut_file_write(argv.items[argv.count - 1], bytes, err) &&
             (offcut_process_check(&argv, out, err) ||
              offcut_fail(err, OFFCUT_EFORMAT, "%s: cannot read the bitcode: %s", path, err->text));
        offcut_scratch_close(&folder, lock);
    }
    offcut_strv_free(&argv);
    offcut_buf_free(&folder);
    return ok;
}

bool offcut_bitcode_to_text(const char *path, struct offcut_span bytes, const char *tool,
                            struct offcut_buf *out, struct offcut_error *err)
{
    unsigned version = producer_version(bytes);
    struct offcut_buf found = { 0 };
    /* A newer llvm-dis reads it too, but writes text that the module's own compiler may not read. */
    bool has_tool = tool || (offcut_llvm_tool_find("llvm-dis", version, &found) &&
                             (version == 0 || version_of(found.data) == version));
    bool ok = has_tool ? disassemble(tool ? tool : found.data, path, bytes, out, err)
                       : offcut_fail(err, OFFCUT_ETOOL,
                                     "%s: this bitcode needs the llvm-dis of LLVM %u; install it, or name it "
                                     "with --llvm-dis",
                                     path, version);
    offcut_buf_free(&found);
    return ok;
}
