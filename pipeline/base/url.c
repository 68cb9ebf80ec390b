#include "pipeline/base/url.h"

#include <string.h>
#include <strings.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

size_t feed_url_scheme_size(const char *path)
{
    size_t size = strspn(path, LETTERS) ? strspn(path, LETTERS "0123456789+.-") : 0;
    return size && !strncmp(path + size, "://", 3) ? size + 3 : 0;
}

bool feed_url_is_web(const char *path)
{
    return !strncasecmp(path, "http://", 7) || !strncasecmp(path, "https://", 8);
}

const char *feed_url_query(const char *path)
{
    return path + strcspn(path, feed_url_is_web(path) ? "?" : "");
}

static void take_out(char *from, const char *to)
{
    memmove(from, to, strlen(to) + 1);
}

bool feed_url_hide_secrets(char *text)
{
    size_t before = strlen(text);
    for (char *url = text; (url = strcasestr(url, "http")); url++) {
        if (!feed_url_is_web(url))
            continue;
        char *host = url + feed_url_scheme_size(url), *at = memrchr(host, '@', strcspn(host, "/ "));
        if (at)
            take_out(host, at + 1);
        char *query = strchr(host, '?'); /* its path may have spaces */
        if (!query)
            break;
        size_t size = strcspn(query, " '\"");
        while (query[size] == ' ' && strchr(":,;)", query[size - 1]))
            size--;
        if (size > 1)
            take_out(query, query + size);
    }
    return strlen(text) != before;
}

size_t feed_url_lasting_size(const char *path)
{
    const char *query = feed_url_query(path);
    bool is_signed =
        strcasestr(query, "signature=") || strcasestr(query, "sig=") || strcasestr(query, "token=");
    return is_signed ? (size_t)(query - path) : strlen(path);
}
