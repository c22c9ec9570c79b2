/* The checks that one piece of code can be given by itself, for a tool that has just made it. */
#ifndef OFFCUT_CHECK_QUICK_H
#define OFFCUT_CHECK_QUICK_H

#include "check/check.h"

/* Takes a code object or a cubin. On false, *err has the first error that offcut-check would report. */
bool offcut_check_quickly(struct offcut_span code, struct offcut_error *err);

#endif
