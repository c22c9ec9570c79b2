/* The variables of a PTX module. */
#ifndef OFFCUT_CHECK_NVIDIA_PTX_FACTS_H
#define OFFCUT_CHECK_NVIDIA_PTX_FACTS_H

#include "check/check.h"

/* Adds them to the latest module. */
void offcut_facts_of_ptx(struct offcut_check *check, struct offcut_span code);

#endif
