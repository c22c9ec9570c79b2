/* Which functions of an AMD code object call which. */
#ifndef OFFCUT_CHECK_AMD_CALLS_H
#define OFFCUT_CHECK_AMD_CALLS_H

#include "check/amd/object.h"

/* Fills object->calls. */
void offcut_amd_trace_calls(struct offcut_amd_object *object);

#endif
