#include "target/nvarch.h"

#include <ctype.h>
#include <stdio.h>

enum { FIRST = 20, LAST = 999, FIRST_SPECIFIC = 90, FIRST_FAMILY = 100 };

/* Each way to write an architecture: what stands around the number, and which forms it then means. */
static const struct {
    const char *prefix, *ending;
    bool dotted, real, ptx;
} spellings[] = {
    { "sm_", "", false, true, false },      { "sm", "", false, true, false },
    { "compute_", "", false, false, true }, { "", "", false, true, true },
    { "", "-real", false, true, false },    { "", "-virtual", false, false, true },
    { "", "+ptx", false, true, true },      { "", "", true, true, false },
    { "", "+ptx", true, true, true },
};

/* Takes "90a" or "9.0a" off the front of *text. */
static bool take_capability(const char **text, bool dotted, struct offcut_nvarch *out)
{
    const char *at = *text;
    if (*at == '0')
        return false;
    for (; isdigit((unsigned char)*at) && out->number <= LAST; at++)
        out->number = out->number * 10 + (unsigned)(*at - '0');
    if (dotted) {
        if (at[0] != '.' || !isdigit((unsigned char)at[1]))
            return false;
        out->number = out->number * 10 + (unsigned)(at[1] - '0');
        at += 2;
    }
    if (*at == 'a' || *at == 'f')
        out->variant = *at++ == 'a' ? OFFCUT_NVARCH_SPECIFIC : OFFCUT_NVARCH_FAMILY;
    *text = at;
    return out->number >= FIRST && out->number <= LAST;
}

static bool parse_lower(const char *text, struct offcut_nvarch *out)
{
    for (size_t i = 0; i < OFFCUT_COUNT(spellings); i++) {
        if (!offcut_starts(text, spellings[i].prefix))
            continue;
        const char *rest = text + strlen(spellings[i].prefix);
        *out = (struct offcut_nvarch){ .real = spellings[i].real, .ptx = spellings[i].ptx };
        if (take_capability(&rest, spellings[i].dotted, out) && strcmp(rest, spellings[i].ending) == 0)
            return true;
    }
    return false;
}

bool offcut_nvarch_parse(struct offcut_span text, struct offcut_nvarch *out, struct offcut_error *err)
{
    const struct offcut_arch_name lower = offcut_arch_name_lower(text);
    size_t size = strlen(lower.text);
    if (size != text.size || !parse_lower(lower.text, out))
        return offcut_fail(
            err, OFFCUT_EUSAGE,
            "'%.*s' is not an NVIDIA architecture such as sm_90a, compute_90, 90-real or 9.0+PTX", (int)size,
            text.data);
    unsigned first = out->variant == OFFCUT_NVARCH_FAMILY ? FIRST_FAMILY : FIRST_SPECIFIC;
    if (out->variant != OFFCUT_NVARCH_BASE && out->number < first)
        return offcut_fail(err, OFFCUT_EUSAGE, "'%.*s': the suffix %s exists only from sm_%u on", (int)size,
                           text.data, offcut_nvarch_suffix(out), first);
    return true;
}

const char *offcut_nvarch_suffix(const struct offcut_nvarch *arch)
{
    static const char *const suffixes[] = { "", "a", "f" };
    return suffixes[arch->variant];
}

struct offcut_arch_name offcut_nvarch_name(const struct offcut_nvarch *arch)
{
    const char *prefix = !arch->ptx ? "sm_" : !arch->real ? "compute_" : "";
    struct offcut_arch_name name;
    (void)snprintf(name.text, sizeof name.text, "%s%u%s", prefix, arch->number, offcut_nvarch_suffix(arch));
    return name;
}

static unsigned family_of(unsigned capability)
{
    static const struct {
        unsigned number, family;
    } gpus[] = {
#define NVIDIA_GPU(number, family, warps, blocks, shared_kib) { number, family },
#include "target/gpus.in"
    };
    for (size_t i = 0; i < OFFCUT_COUNT(gpus); i++)
        if (gpus[i].number == capability)
            return gpus[i].family;
    return capability / 10 * 10;
}

bool offcut_nvarch_is_disputed(const struct offcut_nvarch *code, unsigned device)
{
    bool is_tegra = family_of(device) % 10 != 0;
    return is_tegra && code->real && code->number < device && family_of(code->number) == device / 10 * 10;
}

enum offcut_support offcut_nvarch_runs_on(const struct offcut_nvarch *code, unsigned device)
{
    if (device < code->number || (code->variant == OFFCUT_NVARCH_SPECIFIC && device != code->number))
        return OFFCUT_RUNS_NOT;
    bool same_family = family_of(code->number) == family_of(device);
    if (code->real && same_family)
        return OFFCUT_RUNS;
    return code->ptx && (same_family || code->variant == OFFCUT_NVARCH_BASE) ? OFFCUT_RUNS_AFTER_JIT
                                                                             : OFFCUT_RUNS_NOT;
}
