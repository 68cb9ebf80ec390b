/* http:// and https://: any web server. */
#include <string.h>

#include "pipeline/base/url.h"
#include "sources/web/download.h"

/* A path is a URL already, so only what cannot stand in one is encoded. */
static int send_plain(feed_request *request)
{
    const char *path = request->call->path;
    feed_text_cut(&request->url, 0);
    feed_url_add(&request->url, path, strlen(path), "%/:?#[]@!$&'()*+,;=");
    request->follows = true;
    int status = feed_request_send(request);
    return status ? status : feed_request_judge(request, "", "");
}

/* Nothing shows whether there is a folder, so a path that looks like one is. */
static int http_stat(feed_call *call, feed_object *object)
{
    if (feed_url_query(call->path)[-1] != '/')
        return feed_download_stat(call, send_plain, 0, object);
    object->kind = FEED_PATH_FOLDER;
    return FEED_OK;
}

static int http_fetch(feed_call *call, feed_fetch *fetch)
{
    return feed_download_fetch(call, send_plain, 0, fetch);
}

const feed_backend feed_http_backend = {http_stat, http_fetch};
