/* Tries the shared cache and the runner as a build would use them. Each function gives a new object, or JSON
 * null if its service is not set; NULL when memory runs out. No secret is in either. */
#ifndef OFFCUT_LAUNCH_DOCTOR_FARM_H
#define OFFCUT_LAUNCH_DOCTOR_FARM_H

#include "base/json.h"
#include "config/settings.h"

/* "location", "read_only", "reachable", "writable", "problem" and "note". Unless the cache is read-only, this
 * writes one small entry, always the same, and reads it back. */
json_t *offcut_doctor_remote(const struct offcut_settings *settings);

/* "prefix", "answers", "problem", and the "signal" that cut the trial short, if one did. */
json_t *offcut_doctor_runner(const struct offcut_settings *settings);
/* The seconds that a trial waits for the runner. */
uint32_t offcut_doctor_runner_timeout(const struct offcut_settings *settings);

#endif
