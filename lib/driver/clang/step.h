/* A step is a front end and everything that follows from it, cached as a whole, so that an unchanged file
 * starts no compiler at all. Its key is the command; its entry holds a manifest of the inputs, and is a hit
 * only while that holds. */
#ifndef OFFCUT_DRIVER_CLANG_STEP_H
#define OFFCUT_DRIVER_CLANG_STEP_H

#include "driver/clang/plan/cc1.h"
#include "launch/launch.h"

struct offcut_step {
    struct offcut_launch *launch;
    const struct offcut_cc1 *cc1;
    struct offcut_buf prefix;  /* starts the paths of its scratch files */
    bool omits_system_headers; /* from `dependencies`; set by the owner */
    struct offcut_set files;   /* all that the front end read */
    struct offcut_digest key;
    bool cacheable;
    uint64_t started; /* zero until the front end begins */
    struct offcut_buf manifest;

    /* What a hit restores. */
    struct offcut_buf out, log;
    struct offcut_set dependencies; /* for the dependency file */
    uint32_t parts;
    struct offcut_buf result;
};

enum offcut_step_end {
    OFFCUT_STEP_PASSED,
    OFFCUT_STEP_REJECTED,  /* the source has errors, which are in `log` */
    OFFCUT_STEP_ABANDONED, /* the launch gave up or was cancelled */
};

/* `number` is distinct within the launch. Borrows `cc1`. */
void offcut_step_open(struct offcut_step *step, struct offcut_launch *launch, const struct offcut_cc1 *cc1,
                      size_t number);
/* `key` holds what the result depends on beyond the front end's command and inputs. */
bool offcut_step_look_up(struct offcut_step *step, struct offcut_hash key);
/* Runs the front end with `arguments` added: its action and output. */
enum offcut_step_end offcut_step_run(struct offcut_step *step, const char *label,
                                     const struct offcut_strv *arguments);
/* Forgets what a run left, so that another can take its place. */
void offcut_step_restart(struct offcut_step *step);
/* After a run that passed: makes the manifest. */
void offcut_step_record_inputs(struct offcut_step *step);
/* After that, once the fields that a hit restores are complete. */
void offcut_step_store(const struct offcut_step *step);
/* Keeps the step out of the cache, and counts that. */
void offcut_step_forgo_cache(struct offcut_step *step, const struct offcut_error *why);
/* Accepts a zeroed step. */
void offcut_step_close(struct offcut_step *step);

#endif
