/* The variables of a cubin or an AMD code object. */
#ifndef OFFCUT_CHECK_ELF_FACTS_H
#define OFFCUT_CHECK_ELF_FACTS_H

#include "check/check.h"

/* Adds them to the latest module. */
void offcut_facts_of_device_elf(struct offcut_check *check, struct offcut_span code);

#endif
