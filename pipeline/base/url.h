/* Paths that are URLs, and the parts of them that may be secret. */
#ifndef FEED_PIPELINE_BASE_URL_H
#define FEED_PIPELINE_BASE_URL_H

#include <stdbool.h>
#include <stddef.h>

/* The size of "s3://" and its likes at the start of a path, or 0. */
size_t feed_url_scheme_size(const char *path);

/* True for http and https, whose `?` begins a query and is no wildcard. */
bool feed_url_is_web(const char *path);

/* The query of a web URL, from its `?` on; or else the end of the path. */
const char *feed_url_query(const char *path);

/* Takes the user, the password and the query out of each web URL in a text. False if it had none.
 */
bool feed_url_hide_secrets(char *text);

/* The size of a path without a query that signs it, which is another each time that it is made. */
size_t feed_url_lasting_size(const char *path);

#endif
