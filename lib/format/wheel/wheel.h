/* Python wheels: zip archives of the files to install, with their metadata in NAME.dist-info. The tools treat
 * one as a folder, whose files they unpack into memory one at a time. */
#ifndef OFFCUT_FORMAT_WHEEL_WHEEL_H
#define OFFCUT_FORMAT_WHEEL_WHEEL_H

#include "format/inventory.h"
#include "format/wheel/zip.h"

/* Whether the bytes are a zip archive that has NAME.dist-info/WHEEL, or whose path ends in .whl. */
bool offcut_wheel_detect(struct offcut_span bytes, const char *path);
/* As offcut_zip_open(). It unpacks nothing, and refuses members that add up to more than `limit` bytes, or
 * whose names would let an installer write outside its folder or twice to one file. */
bool offcut_wheel_open(struct offcut_span bytes, uint64_t limit, struct offcut_zip *out,
                       struct offcut_error *err);
/* What its members unpack to. */
uint64_t offcut_wheel_size(const struct offcut_zip *zip);

/* Whether a file name has the form NAME-VERSION[-BUILD]-PYTHON-ABI-PLATFORM.whl. */
bool offcut_wheel_is_good_name(const char *name);
/* Whether the member is NAME.dist-info/`file`. */
bool offcut_wheel_is_metadata(const char *member, const char *file);
bool offcut_wheel_is_folder(const char *member);
/* Sets *out to the name that the user knows a member by: WHEEL/MEMBER. False if that contains one of
 * `excluded`, which may be NULL, beyond the wheel's own path. */
bool offcut_wheel_select(const char *wheel, const char *member, const struct offcut_strv *excluded,
                         struct offcut_buf *out);

/* As offcut_inventory_scan(), for a wheel. Its files are members, as those of a static archive are. */
bool offcut_wheel_scan(struct offcut_span bytes, const struct offcut_inventory_options *options,
                       struct offcut_inventory *out, struct offcut_error *err);

#endif
