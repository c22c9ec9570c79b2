/* One trial of one comgr library, for comgr_probe.c. */
#ifndef OFFCUT_FORMAT_AMD_COMGR_TRIAL_H
#define OFFCUT_FORMAT_AMD_COMGR_TRIAL_H

#include "base/buf.h"

/* Compress by default only if it is SOUND. If it is FAULTY, also warn whoever asks for compression. */
enum offcut_comgr_verdict {
    OFFCUT_COMGR_ABSENT,   /* none was found, or only those before 2.8, which unpack nothing */
    OFFCUT_COMGR_SOUND,    /* it gave each bundle's own code */
    OFFCUT_COMGR_UNPROVEN, /* it could not be loaded, failed, crashed or hung */
    OFFCUT_COMGR_FAULTY,   /* it gave one bundle's code for another */
};

/* If the verdict is UNPROVEN, appends the cause to *detail. Otherwise it appends the paths of the libraries
 * that were loaded, each after a tab. */
enum offcut_comgr_verdict offcut_comgr_try(const char *library, struct offcut_buf *detail);

#endif
