/* What the checker knows and has found. Files are examined into images, which are pieces of code for one
 * target, and their kernels. Coverage, budgets and comparison then work on those alone, and renderers on the
 * result:
 *
 *   examine.h -> coverage.h, budget.h, compare.h -> render.h
 *
 * No step fails. A fault of the input is a finding; running out of memory, or past a limit, sets `failed`,
 * after which additions do nothing. */
#ifndef OFFCUT_CHECK_CHECK_H
#define OFFCUT_CHECK_CHECK_H

#include "check/figures.h"
#include "check/rules.h"
#include "format/amd/comgr_probe.h"
#include "format/inventory.h"
#include "target/target.h"

/* Where a finding is. Members that do not apply are NULL, or OFFCUT_NONE. */
struct offcut_location {
    const char *path, *member;
    uint32_t bundle; /* among the file's containers, as offcut-bundle lists them */
    size_t offset;   /* of that */
    const char *target;
    uint32_t name; /* of a kernel, in `names` */
};

/* The oldest ROCm release or driver branch that does; 0 for any. */
struct offcut_need {
    unsigned version;
    const char *cause;
};

enum { OFFCUT_MAX_CAUSES = 6 };
enum { OFFCUT_MAX_IMAGES = 1024 }; /* of one container */

struct offcut_image {
    struct offcut_location location;
    uint32_t file;
    uint32_t group; /* equal for those that the runtime chooses among; OFFCUT_NONE if that is not known */
    enum offcut_entry_kind kind;
    enum offcut_container_role
        role;                    /* of its container; a link's input only if that link's output has code */
    struct offcut_target target; /* all zero for SPIR-V, which counts as one */
    bool has_target;
    bool examined;                                      /* so that its kernels are known */
    bool is_idle;                                       /* it has neither kernels nor variables */
    bool is_partial;                                    /* as in its container */
    bool is_chosen;                                     /* for a GPU that was asked about */
    struct offcut_need need, causes[OFFCUT_MAX_CAUSES]; /* the greatest, and all */
    unsigned cause_count;
    uint64_t size;
    uint64_t data_layout; /* a hash of where a cubin's variables lie, if fingerprints are wanted */
    uint32_t first_kernel, kernel_count;
};

struct offcut_checked_kernel {
    uint32_t name, image;
    uint32_t figures[OFFCUT_FIGURE_COUNT];
    const char *arguments; /* the explicit ones' layout, as text; NULL if it is not known */
    const char *hidden;    /* the kinds of those that the runtime adds; likewise */
    bool has_formats;      /* its code object has a table for printf */
    uint64_t fingerprint;  /* of its instructions and its callees', addresses aside; 0 if it is not known */
};

struct offcut_checked_file {
    const char *path;
    struct offcut_need needs[2]; /* by vendor */
};

struct offcut_finding {
    enum offcut_rule rule;
    struct offcut_location location;
    const char *text;
    uint32_t affected; /* an image, all of whose kernels are; or OFFCUT_NONE */
};

enum offcut_treatment { OFFCUT_AS_USUAL, OFFCUT_IGNORE, OFFCUT_FAIL_ON };

struct offcut_check_options {
    struct offcut_targets gpus;
    unsigned oldest[2]; /* the ROCm release and the driver to be served, by vendor; 0 if not stated */
    uint64_t limit;     /* as for an inventory */
    bool fingerprints;
    bool trusts_hashes; /* as for an inventory */
    /* offcut_comgr_probe(), if the caller may start a process and wants this machine's comgr tried; else
     * NULL. */
    struct offcut_comgr (*probe_comgr)(const struct offcut_strv *toolchain);
    struct offcut_strv excluded; /* in a folder, paths that contain one of these are passed over */
    enum offcut_treatment treatments[OFFCUT_RULE_COUNT];
};

/* Of the reference's kernels. */
struct offcut_comparison {
    bool was_made;
    size_t paired, same_resources, same_instructions, lost, added;
    size_t same_variables, same_registrations; /* see facts.h */
};

/* Set `options`, and zero the rest. It owns all else that it points to. Equal texts are the same pointer. */
struct offcut_check {
    const struct offcut_check_options *options;
    struct offcut_checked_file *files;
    struct offcut_image *images;
    struct offcut_checked_kernel *kernels;
    struct offcut_finding *findings;
    size_t file_count, image_count, kernel_count, finding_count;
    size_t file_capacity, image_capacity, kernel_capacity, finding_capacity;
    size_t tally[OFFCUT_RULE_COUNT]; /* ignored findings are counted here, and not kept */
    bool has_moved_code;             /* a file's code for AMD GPUs is in an archive of rocm-kpack */
    struct offcut_comparison comparison;
    struct offcut_module *modules; /* see facts.h */
    struct offcut_fact *facts;
    size_t module_count, module_capacity, fact_count, fact_capacity;

    const char *comgr_fault; /* empty if there is none; NULL until comgr is tried */
    struct offcut_set texts, names, groups;
    const char *const *readable; /* for each of `names`; the caller may set it once they are complete */
    bool failed;
    struct offcut_error failure;
};

enum offcut_outcome { OFFCUT_PASSED, OFFCUT_INCOMPLETE, OFFCUT_FAILED };

struct offcut_summary {
    enum offcut_outcome outcome;
    bool is_success; /* passed, or incomplete by the user's leave */
    size_t counts[OFFCUT_SEVERITY_COUNT], ignored;
};

struct offcut_summary offcut_check_summary(const struct offcut_check *check);
/* The rule's own, unless the options make it an error. */
enum offcut_severity offcut_check_severity(const struct offcut_check *check, enum offcut_rule rule);
/* A kernel's name as the code has it, and for people. */
const char *offcut_check_name(const struct offcut_check *check, uint32_t name);
const char *offcut_check_readable(const struct offcut_check *check, uint32_t name);
/* False once the check has `failed`, which is no verdict. */
bool offcut_check_ok(const struct offcut_check *check, struct offcut_error *err);
void offcut_check_free(struct offcut_check *check);

/* For the steps. */

/* The finding, until the next is made; NULL if it is not kept. */
struct offcut_finding *offcut_check_report(struct offcut_check *check, enum offcut_rule rule,
                                           struct offcut_location location, const char *fmt, ...)
    __attribute__((format(printf, 4, 5)));
/* For what should have device code, and has none. */
void offcut_check_no_code(struct offcut_check *check, struct offcut_location location, const char *text);
/* The location of a whole file. */
struct offcut_location offcut_check_location(struct offcut_check *check, const char *path);
/* Of a container in the latest file. */
struct offcut_location offcut_check_container_location(struct offcut_check *check,
                                                       const struct offcut_inventory *inventory,
                                                       const struct offcut_container *container);
struct offcut_location offcut_check_kernel_location(const struct offcut_check *check,
                                                    const struct offcut_checked_kernel *kernel);
/* A copy that lasts as long as the check; never NULL. */
const char *offcut_check_keep(struct offcut_check *check, struct offcut_span text);
/* The same for a C string; NULL stays so. */
const char *offcut_check_keep_text(struct offcut_check *check, const char *text);
/* The text's place in one of the check's sets, where it is added if need be; OFFCUT_NONE once `failed`. */
uint32_t offcut_check_intern(struct offcut_check *check, struct offcut_set *set, struct offcut_span text);
/* Adds a kernel, of which nothing is known, to the latest image. Valid until the next; NULL once `failed`. */
struct offcut_checked_kernel *offcut_check_add_kernel(struct offcut_check *check, struct offcut_span name);
/* Sets `failed` unless `has_memory`, and returns whether the check can go on. */
bool offcut_check_has(struct offcut_check *check, bool has_memory);
/* offcut_grow() for one more item, within the limit on their number. NULL once `failed`. */
void *offcut_check_grow(struct offcut_check *check, void *items, size_t *capacity, size_t count,
                        size_t item_size);

/* Whether the image, which may be of another check, runs on a GPU of the options, if they name any. */
bool offcut_check_wants_image(const struct offcut_check *check, const struct offcut_image *image);
/* The same place as in `from`, in texts and names of `check`. */
struct offcut_location offcut_check_copy_location(struct offcut_check *check, const struct offcut_check *from,
                                                  struct offcut_location location);

#endif
