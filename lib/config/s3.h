/* A shared cache at s3://BUCKET/PREFIX. The server and the credentials come from the AWS_ variables alone: no
 * file of settings can name either, and no file, program or metadata service is asked for them. */
#ifndef OFFCUT_CONFIG_S3_H
#define OFFCUT_CONFIG_S3_H

#include "config/url.h"

/* These two return NULL when memory runs out. `path` is a valid BUCKET/PREFIX. */
struct offcut_s3 *offcut_s3_read(const char *path);
struct offcut_s3 *offcut_s3_copy(const struct offcut_s3 *s3);

#endif
