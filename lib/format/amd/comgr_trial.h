/* One trial of one comgr library, for comgr_probe.c. */
#ifndef OFFCUT_FORMAT_AMD_COMGR_TRIAL_H
#define OFFCUT_FORMAT_AMD_COMGR_TRIAL_H

#include "base/buf.h"
#include "format/amd/comgr_probe.h"

/* If the verdict is UNPROVEN, appends the cause to *detail. Otherwise it appends the paths of the libraries
 * that were loaded, each after a tab. */
enum offcut_comgr_verdict offcut_comgr_try(const char *library, struct offcut_buf *detail);

#endif
