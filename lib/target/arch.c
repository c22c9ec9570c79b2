#include "target/arch.h"

#include <ctype.h>
#include <stdio.h>

enum { XNACK = 1, SRAMECC = 2 };

/* Fields of e_flags. From v4 on a feature takes two bits: unsupported, any, off, on. In v3 it takes one. */
enum { PROCESSOR_MASK = 0xff, XNACK_SHIFT = 8, SRAMECC_SHIFT = 10, V3_XNACK = 0x100, V3_SRAMECC = 0x200 };

static const struct processor {
    const char *name;
    uint32_t code;       /* in e_flags */
    unsigned features;   /* those that a target ID may name */
    const char *generic; /* the generic target that covers it */
} processors[] = {
#define AMD_GPU(name, code, features, generic, limits) { name, code, features, generic },
#include "target/gpus.in"
};

static const struct processor *find_processor(const char *name)
{
    for (size_t i = 0; i < OFFCUT_COUNT(processors); i++)
        if (strcmp(processors[i].name, name) == 0)
            return &processors[i];
    return NULL;
}

/* The length of the "gfx90a", "gfx1250-strict" or "gfx10-3-generic" that text starts with, or 0. */
static size_t processor_length(const char *text)
{
    if (!offcut_starts(text, "gfx") || !isdigit((unsigned char)text[3]))
        return 0;
    size_t family = 3 + strspn(text + 3, "0123456789-");
    if (text[family - 1] == '-' && offcut_starts(text + family, "generic"))
        return family + strlen("generic");
    size_t digits = strspn(text + 3, "0123456789abcdef");
    size_t suffix = offcut_starts(text + 3 + digits, "-strict") ? strlen("-strict") : 0;
    return digits >= 3 ? 3 + digits + suffix : 0;
}

/* Takes ":NAME+" or "-NAME-" off the front of *text, unless the feature is already set. */
static bool take_feature(const char **text, const char *name, enum offcut_feature *feature)
{
    const char *at = *text;
    if (*feature != OFFCUT_FEATURE_ANY || (*at != ':' && *at != '-') || !offcut_starts(at + 1, name))
        return false;
    at += 1 + strlen(name);
    if (*at != '+' && *at != '-')
        return false;
    *feature = *at == '+' ? OFFCUT_FEATURE_ON : OFFCUT_FEATURE_OFF;
    *text = at + 1;
    return true;
}

struct offcut_arch_name offcut_arch_name_lower(struct offcut_span text)
{
    struct offcut_arch_name lower = { "" };
    for (size_t i = 0; i < text.size && i + 1 < sizeof lower.text; i++)
        lower.text[i] = (char)tolower((unsigned char)text.data[i]);
    return lower;
}

bool offcut_arch_parse(struct offcut_span text, struct offcut_arch *out, struct offcut_error *err)
{
    const struct offcut_arch_name name = offcut_arch_name_lower(text);
    const char *lower = name.text;
    *out = (struct offcut_arch){ 0 };
    size_t length = processor_length(lower);
    const char *rest = lower + length;
    while (take_feature(&rest, "sramecc", &out->sramecc) || take_feature(&rest, "xnack", &out->xnack))
        continue;
    if (length == 0 || length >= sizeof out->processor || (size_t)(rest - lower) != text.size)
        return offcut_fail(err, OFFCUT_EUSAGE,
                           "'%.*s' is not an AMD architecture such as gfx90a, gfx90a:xnack- or gfx11-generic",
                           (int)strlen(lower), text.data);
    memcpy(out->processor, lower, length);

    const struct processor *known = find_processor(out->processor);
    unsigned named = (out->xnack ? XNACK : 0) | (out->sramecc ? SRAMECC : 0);
    unsigned lacking = known ? named & ~known->features : 0;
    if (lacking)
        return offcut_fail(err, OFFCUT_EUSAGE, "'%s': %s has no %s setting", lower, out->processor,
                           lacking & XNACK ? "xnack" : "sramecc");
    return true;
}

struct offcut_arch_name offcut_arch_name(const struct offcut_arch *arch)
{
    static const char *const sramecc[] = { "", ":sramecc-", ":sramecc+" };
    static const char *const xnack[] = { "", ":xnack-", ":xnack+" };
    struct offcut_arch_name name;
    (void)snprintf(name.text, sizeof name.text, "%s%s%s", arch->processor, sramecc[arch->sramecc],
                   xnack[arch->xnack]);
    return name;
}

static enum offcut_feature feature_from_bits(uint32_t flags, unsigned shift)
{
    uint32_t bits = flags >> shift & 3;
    return bits ? (enum offcut_feature)(bits - 1) : OFFCUT_FEATURE_ANY;
}

/* v3 has no "any": the loader reads the bit as on or off. */
static enum offcut_feature feature_from_v3(bool supported, bool set)
{
    if (!supported)
        return OFFCUT_FEATURE_ANY;
    return set ? OFFCUT_FEATURE_ON : OFFCUT_FEATURE_OFF;
}

bool offcut_arch_from_flags(uint32_t flags, unsigned code_object_version, struct offcut_arch *out)
{
    *out = (struct offcut_arch){ .sramecc = feature_from_bits(flags, SRAMECC_SHIFT),
                                 .xnack = feature_from_bits(flags, XNACK_SHIFT) };
    for (size_t i = 0; i < OFFCUT_COUNT(processors); i++) {
        const struct processor *known = &processors[i];
        if (known->code != (flags & PROCESSOR_MASK))
            continue;
        (void)snprintf(out->processor, sizeof out->processor, "%s", known->name);
        if (code_object_version < 4) {
            out->sramecc = feature_from_v3(known->features & SRAMECC, flags & V3_SRAMECC);
            out->xnack = feature_from_v3(known->features & XNACK, flags & V3_XNACK);
        }
        return true;
    }
    return false;
}

bool offcut_arch_runs_on(const struct offcut_arch *code, const struct offcut_arch *device)
{
    const struct processor *known = find_processor(device->processor);
    bool covered = known && known->generic && strcmp(known->generic, code->processor) == 0;
    return (covered || strcmp(code->processor, device->processor) == 0) &&
           (!code->sramecc || code->sramecc == device->sramecc) &&
           (!code->xnack || code->xnack == device->xnack);
}

bool offcut_arch_can_coexist(const struct offcut_arch *a, const struct offcut_arch *b)
{
    if (strcmp(a->processor, b->processor) != 0)
        return true;
    bool name_the_same = !a->sramecc == !b->sramecc && !a->xnack == !b->xnack;
    return name_the_same && (a->sramecc != b->sramecc || a->xnack != b->xnack);
}

static size_t add_settings(struct offcut_arch device, unsigned features, struct offcut_arch *out,
                           size_t count)
{
    unsigned open = features & ((device.xnack ? 0 : XNACK) | (device.sramecc ? 0 : SRAMECC));
    for (unsigned on = 0; on <= (XNACK | SRAMECC) && count < OFFCUT_MAX_DEVICES; on++) {
        if (open & XNACK)
            device.xnack = on & XNACK ? OFFCUT_FEATURE_ON : OFFCUT_FEATURE_OFF;
        if (open & SRAMECC)
            device.sramecc = on & SRAMECC ? OFFCUT_FEATURE_ON : OFFCUT_FEATURE_OFF;
        if ((on & ~open) == 0)
            out[count++] = device;
    }
    return count;
}

size_t offcut_arch_devices(const struct offcut_arch *name, struct offcut_arch out[OFFCUT_MAX_DEVICES])
{
    size_t count = 0;
    for (size_t i = 0; i < OFFCUT_COUNT(processors); i++) {
        const struct processor *known = &processors[i];
        if (!known->generic || strcmp(known->generic, name->processor) != 0)
            continue;
        struct offcut_arch device = *name;
        (void)snprintf(device.processor, sizeof device.processor, "%s", known->name);
        count = add_settings(device, known->features, out, count);
    }
    const struct processor *known = find_processor(name->processor);
    return count ? count : add_settings(*name, known ? known->features : XNACK | SRAMECC, out, 0);
}

bool offcut_arch_is_generic(const char *id)
{
    return strcasestr(id, "-generic") != NULL;
}

bool offcut_triple_is_amd(struct offcut_span triple)
{
    return offcut_span_starts(triple, "amdgcn") || offcut_span_starts(triple, "amdgpu");
}

/* amdgpu9.0a is gfx90a. With fewer digits it is a family: amdgpu9.4 is gfx9-4-generic, amdgpu9 gfx9-generic.
 */
const char *offcut_arch_of_triple(const char *triple)
{
    if (!offcut_starts(triple, "amdgpu"))
        return "";
    const char *major = triple + strlen("amdgpu"), *dot = major + strcspn(major, ".-"),
               *minor = dot + (*dot == '.');
    int digits = (int)strcspn(minor, "-");
    struct offcut_arch_name name;
    (void)snprintf(name.text, sizeof name.text, "gfx%.*s%s%.*s%s", (int)(dot - major), major,
                   digits == 1 ? "-" : "", digits, minor, digits < 2 ? "-generic" : "");
    const struct processor *known = find_processor(name.text);
    return known ? known->name : "";
}

/* KIND-ARCH-VENDOR-OS-ENVIRONMENT-TARGET. A target may hold dashes, so the fields count from the left. */
const char *offcut_arch_of_entry(const char *entry_id)
{
    if (offcut_starts(entry_id, "host-"))
        return "";
    const char *rest = entry_id, *triple = strchrnul(entry_id, '-');
    for (int field = 0; field < 5 && *rest; field++) {
        if (field == 4 && offcut_starts(rest, "gfx")) /* clang 15 may leave out the environment */
            break;
        rest = strchrnul(rest, '-');
        rest += *rest == '-';
    }
    return *rest || !*triple ? rest : offcut_arch_of_triple(triple + 1);
}
