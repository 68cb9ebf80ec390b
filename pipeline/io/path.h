/* The one way from a path as a user writes it to one that a storage opens. */
#ifndef FEED_PIPELINE_IO_PATH_H
#define FEED_PIPELINE_IO_PATH_H

#include <limits.h>

#include "pipeline/base/error.h"

/* A new string for free(). A leading ~/ is the home folder, and a relative path starts at `folder`.
 * If that is NULL it stays relative. */
int feed_path_resolve(const char *folder, const char *path, char **resolved);

/* The same from the current folder, for a path that must outlast a chdir(). */
int feed_path_absolute(const char *path, char **resolved);

/* And with a slash at its end, which in a web URL is before the query. */
int feed_path_absolute_folder(const char *path, char **resolved);

/* The path of a file in such a folder, or in "". The name is plain text, so on a web server the
 * letters that a URL gives a meaning are spelt out. A path that is too long is a bad row. */
int feed_path_join(const char *folder, const char *name, char path[PATH_MAX]);

/* As a URL is too. */
bool feed_path_is_absolute(const char *path);

/* What follows the first name on a path that an archive could have, with its slash; or NULL. */
const char *feed_zip_rest(const char *path);

#endif
