/* What an S3 server's error page means. */
#ifndef OFFCUT_CACHE_REMOTE_S3_ERROR_H
#define OFFCUT_CACHE_REMOTE_S3_ERROR_H

#include "config/url.h"

/* Whether the page names a cause of failure, which then replaces the text in `problem`. A missing entry is
 * none, nor is a look-up that is denied, for that is how one looks to a client that may not list the bucket.
 * `page` may be only the start of one. */
bool offcut_s3_error_explain(const struct offcut_s3 *s3, const char *page, bool is_put, char *problem,
                             size_t size);

#endif
