/* AMD GPU architectures: a processor and the settings of its two features, as in "gfx90a:xnack-". */
#ifndef OFFCUT_TARGET_ARCH_H
#define OFFCUT_TARGET_ARCH_H

#include "base/bytes.h"
#include "base/error.h"

enum offcut_feature { OFFCUT_FEATURE_ANY, OFFCUT_FEATURE_OFF, OFFCUT_FEATURE_ON };

struct offcut_arch {
    char processor[32]; /* in lower case */
    enum offcut_feature sramecc, xnack;
};

/* A target ID as clang spells it. */
struct offcut_arch_name {
    char text[64];
};

/* The text in lower case, cut to fit. */
struct offcut_arch_name offcut_arch_name_lower(struct offcut_span text);

/* Takes "gfx90a:sramecc+:xnack-" and "gfx90a-xnack-", in any letter case and order of features. A processor
 * newer than this release is accepted if its name has the usual form. */
bool offcut_arch_parse(struct offcut_span text, struct offcut_arch *out, struct offcut_error *err);
struct offcut_arch_name offcut_arch_name(const struct offcut_arch *arch);

/* Decodes a code object's e_flags. For an unknown processor the features are set, the name is empty and
 * the result is false. */
bool offcut_arch_from_flags(uint32_t flags, unsigned code_object_version, struct offcut_arch *out);

/* Whether code built for `code` loads on `device`. A generic target covers its processors. */
bool offcut_arch_runs_on(const struct offcut_arch *code, const struct offcut_arch *device);
/* Whether one bundle may hold both: for one processor they must name the same features, and differ in one.
 * Runtimes have no best-match rule, so any other pair leaves the choice of code to chance. */
bool offcut_arch_can_coexist(const struct offcut_arch *a, const struct offcut_arch *b);

enum { OFFCUT_MAX_DEVICES = 32 };
/* Every device that a name may mean: a generic target's processors, each with the features that the name
 * leaves open set both ways. Those of one processor are adjacent. Returns how many there are. */
size_t offcut_arch_devices(const struct offcut_arch *name, struct offcut_arch out[OFFCUT_MAX_DEVICES]);

/* Takes a target ID or a whole bundle entry ID. */
bool offcut_arch_is_generic(const char *id);
/* Whether a triple is for an AMD GPU: "amdgcn-amd-amdhsa", or from clang 24 on "amdgpu9.0a-amd-amdhsa". */
bool offcut_triple_is_amd(struct offcut_span triple);
/* The processor or generic target that such a triple names; empty if it names none that is known. */
const char *offcut_arch_of_triple(const char *triple);
/* The target ID at the end of a bundle entry ID, or else its triple's processor; empty if there is neither,
 * as for the host. */
const char *offcut_arch_of_entry(const char *entry_id);

#endif
