/* Finds the GPU compilers on this machine, and tries each with a small split compile. */
#ifndef OFFCUT_LAUNCH_DOCTOR_H
#define OFFCUT_LAUNCH_DOCTOR_H

#include "base/json.h"
#include "base/strv.h"
#include "config/settings.h"

/* Appends the compilers on PATH and in ROCm's folders, each once. */
void offcut_doctor_find(struct offcut_strv *compilers);

/* A new string if this machine's comgr is faulty, or that of one in an array of the objects below; else JSON
 * null. */
json_t *offcut_doctor_runtime_warning(const json_t *findings);

/* A new object: "compiler", "language", "version", "splits", and as far as they are known "problem",
 * "hip_release", "hip_headers", "comgr", "compression", and the "signal" that cut the trial short. With a
 * runner, the parts go there, and "runner_problem" tells of it. NULL when memory runs out. */
json_t *offcut_doctor_examine(const struct offcut_settings *settings, const char *compiler);

#endif
