#include "pipeline/io/path.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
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
    const char *query = feed_url_query(path);
    feed_text_add(&folder, "%.*s%s%s", (int)(query - path), path,
                  !*path || query[-1] == '/' ? "" : "/", query);
    int status =
        folder.failed ? feed_fail_nomem() : feed_path_absolute(feed_text_get(&folder), resolved);
    feed_text_free(&folder);
    return status;
}

const char *feed_zip_rest(const char *path)
{
    enum { MARK_SIZE = sizeof ".zip/" - 1 };
    for (const char *at = path; (at = strchr(at, '.')); at++)
        if (!strncasecmp(at, ".zip/", MARK_SIZE) || !strncasecmp(at, ".npz/", MARK_SIZE))
            return at + MARK_SIZE;
    return NULL;
}

int feed_path_join(const char *folder, const char *name, char path[PATH_MAX])
{
    const char *query = feed_url_query(folder), *member = feed_zip_rest(name);
    bool is_url = feed_url_is_web(folder) && !feed_zip_rest(folder);
    int size = snprintf(path, PATH_MAX, "%.*s", (int)(query - folder), folder);
    for (; is_url && *name && name != member && size < PATH_MAX; name++)
        if (strchr("%?#+", *name))
            size += snprintf(path + size, (size_t)(PATH_MAX - size), "%%%02X", (unsigned)*name);
        else
            path[size++] = *name;
    if (size < PATH_MAX)
        size += snprintf(path + size, (size_t)(PATH_MAX - size), "%s%s", name, query);
    if (size >= PATH_MAX)
        return feed_fail(FEED_ERR_BAD_ROW, "the path is longer than %d bytes", PATH_MAX - 1);
    return FEED_OK;
}

int feed_option_path(const char *folder, const char *path, char **resolved)
{
    return path && resolved ? feed_path_resolve(folder, path, resolved) : feed_fail_null();
}
