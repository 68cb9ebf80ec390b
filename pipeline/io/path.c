#include "pipeline/io/path.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <feedline/catalog.h>

#include "pipeline/base/text.h"
#include "pipeline/base/url.h"

bool feed_path_is_absolute(const char *path)
{
    return *path == '/' || feed_url_scheme_size(path);
}

int feed_path_resolve(const char *folder, const char *path, char **resolved)
{
    const char *home = strncmp(path, "~/", 2) ? NULL : getenv("HOME");
    feed_text whole = {0};
    if (home)
        feed_text_add(&whole, "%s%s", home, path + 1);
    else if (folder && *path && !feed_path_is_absolute(path))
        feed_text_add(&whole, "%s/%s", folder, path);
    else
        feed_text_add(&whole, "%s", path);
    return feed_text_finish(&whole, resolved);
}

int feed_path_absolute(const char *path, char **resolved)
{
    char folder[PATH_MAX] = "";
    if (!feed_path_is_absolute(path) && !getcwd(folder, sizeof folder))
        return feed_fail_errno(errno, "cannot find the current folder");
    return feed_path_resolve(folder, path, resolved);
}

int feed_path_absolute_folder(const char *path, char **resolved)
{
    feed_text folder = {0};
    feed_text_add(&folder, "%s%s", path, !*path || path[strlen(path) - 1] == '/' ? "" : "/");
    int status =
        folder.failed ? feed_fail_nomem() : feed_path_absolute(feed_text_get(&folder), resolved);
    feed_text_free(&folder);
    return status;
}

int feed_option_path(const char *folder, const char *path, char **resolved)
{
    return path && resolved ? feed_path_resolve(folder, path, resolved) : feed_fail_null();
}
