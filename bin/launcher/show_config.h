/* The launcher's settings, as --show-config prints them. */
#ifndef OFFCUT_BIN_SHOW_CONFIG_H
#define OFFCUT_BIN_SHOW_CONFIG_H

#include "config/settings.h"

/* Reads the settings and prints their warnings, or the error. Returns an exit status; free *out even so. */
int read_config(struct offcut_settings *out);
/* Also warns of variables that nearly name a setting. */
int show_config(const struct offcut_settings *settings, bool as_json);
/* Prints warnings where a compiler cache in front of us does not store them. */
void print_warnings(const struct offcut_strv *warnings);

#endif
