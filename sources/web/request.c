#include "sources/web/request.h"

#include <string.h>
#include <strings.h>

#include "pipeline/base/array.h"
#include "pipeline/base/cancel.h"
#include "pipeline/base/system.h"
#include "pipeline/base/url.h"
#include "sources/web/connection.h"

enum { MOST_REDIRECTS = 10, POLL_MS = 20, TEXT_LIMIT = 64 << 20 };

/* A request on its way to one URL. */
typedef struct {
    feed_request *request;
    CURL *easy;
    int status; /* of `take` */
    bool begun;
    int64_t heard; /* when a byte last went either way */
    char cause[CURL_ERROR_SIZE];
} transfer;

void feed_url_add(feed_text *url, const char *text, size_t size, const char *kept)
{
    for (const char *at = text; at < text + size; at++) {
        unsigned char letter = (unsigned char)*at;
        bool plain = (unsigned)((letter | 32) - 'a') < 26 || (unsigned)(letter - '0') < 10 ||
                     (letter && (strchr("-._~", letter) || strchr(kept, letter)));
        if (plain)
            feed_text_append(url, at, 1);
        else
            feed_text_add(url, "%%%02X", letter);
    }
}

/* Whether two URLs have one scheme, host and port. */
static bool share_host(const char *first, const char *second)
{
    size_t size = feed_url_scheme_size(first);
    size += strcspn(first + size, "/?#");
    return !strncasecmp(first, second, size) && strchr("/?#", second[size]);
}

static size_t note_header(char *line, size_t unit, size_t size, void *user)
{
    static const char *const names[FEED_HEADERS] = {
        "etag:", "last-modified:",      "content-range:", "content-length:", "transfer-encoding:",
        "link:", "x-amz-bucket-region:"};
    transfer *own = user;
    own->heard = feed_now();
    for (size_t i = 0; i < FEED_HEADERS; i++) {
        size_t start = strlen(names[i]), end = size;
        if (size < start || strncasecmp(line, names[i], start) != 0)
            continue;
        while (start < end && (line[start] == ' ' || line[start] == '\t'))
            start++;
        while (end > start && (unsigned char)line[end - 1] <= ' ')
            end--;
        feed_text *header = &own->request->headers[i];
        feed_text_cut(header, 0);
        feed_text_append(header, line + start, end - start);
        own->status = header->failed ? feed_fail_nomem() : own->status;
    }
    return size;
}

static bool is_taken(const feed_request *request)
{
    return request->take && request->code / 100 == 2;
}

static void begin_body(transfer *own)
{
    feed_request *request = own->request;
    long version = 0;
    own->begun = true;
    curl_easy_getinfo(own->easy, CURLINFO_RESPONSE_CODE, &request->code);
    curl_easy_getinfo(own->easy, CURLINFO_HTTP_VERSION, &version);
    request->is_framed = version >= CURL_HTTP_VERSION_2_0 ||
                         request->headers[FEED_HEADER_CONTENT_LENGTH].size ||
                         request->headers[FEED_HEADER_TRANSFER_ENCODING].size;
    if (!own->status && is_taken(request))
        own->status = request->take(request, "", 0);
}

static size_t take_body(char *data, size_t unit, size_t size, void *user)
{
    transfer *own = user;
    feed_request *request = own->request;
    own->heard = feed_now();
    if (!own->begun)
        begin_body(own);
    if (!own->status && is_taken(request)) {
        own->status = request->take(request, data, size);
    } else if (!own->status) {
        feed_text_append(&request->text, data, size);
        if (request->text.failed)
            own->status = feed_fail_nomem();
        else if (request->text.size > TEXT_LIMIT)
            own->status = feed_fail(FEED_ERR_DATA, "%s: the server's answer is longer than %d MiB",
                                    request->call->path, TEXT_LIMIT >> 20);
    }
    return own->status ? 0 : size;
}

static int fail_transfer(const transfer *own, CURLcode result)
{
    feed_call *call = own->request->call;
    const char *cause = *own->cause ? own->cause : curl_easy_strerror(result);
    switch (result) {
    case CURLE_OUT_OF_MEMORY:
        return feed_fail_nomem();
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        return feed_fail(FEED_ERR_IO,
                         "%s: the server's certificate is not trusted (%s); name the file of its "
                         "authority in SSL_CERT_FILE",
                         call->path, cause);
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
        return feed_fail(FEED_ERR_INVALID, "%s: %s", call->path, cause);
    default:
        call->unreachable =
            result == CURLE_COULDNT_CONNECT || result == CURLE_COULDNT_RESOLVE_HOST ||
            result == CURLE_COULDNT_RESOLVE_PROXY || result == CURLE_SSL_CONNECT_ERROR;
        return feed_fail_by(FEED_FAULT_TRANSIENT, FEED_ERR_IO, "%s: %s", call->path, cause);
    }
}

static int run(transfer *own, CURLM *multi)
{
    const feed_call *call = own->request->call;
    curl_off_t sent = 0, now_sent;
    own->heard = feed_now();
    for (int running; !curl_multi_perform(multi, &running);
         curl_multi_poll(multi, NULL, 0, POLL_MS, NULL)) {
        const CURLMsg *end = running ? NULL : curl_multi_info_read(multi, &running);
        if (end && !end->data.result && !own->begun)
            begin_body(own);
        if (end)
            return own->status        ? FEED_MIN(own->status, FEED_OK)
                   : end->data.result ? fail_transfer(own, end->data.result)
                                      : FEED_OK;
        if (!curl_easy_getinfo(own->easy, CURLINFO_SIZE_UPLOAD_T, &now_sent) && now_sent > sent)
            own->heard = feed_now();
        sent = now_sent;
        if ((double)(feed_now() - own->heard) > call->store->opts.timeout * FEED_SECOND)
            return feed_fail_by(FEED_FAULT_TRANSIENT, FEED_ERR_IO,
                                "%s: the server sent nothing for %g s (see `timeout`)", call->path,
                                call->store->opts.timeout);
        if (feed_cancelled())
            return feed_fail_cancelled();
    }
    return feed_fail_nomem();
}

/* NULL when out of memory. A line that ends with its colon takes out a header of libcurl's. */
static struct curl_slist *list_headers(const feed_request *request, bool with_secrets)
{
    static const char *const usual[] = {"Accept-Encoding: identity", "Expect:", "Content-Type:"};
    struct curl_slist *list = NULL, *longer = NULL;
    for (size_t i = 0; i < FEED_COUNT(usual) && (longer = curl_slist_append(list, usual[i])); i++)
        list = longer;
    const feed_text *secrets = &request->secrets;
    for (size_t at = 0; longer && with_secrets && at < secrets->size;
         at += strlen(secrets->data + at) + 1)
        longer = curl_slist_append(list, secrets->data + at);
    if (!longer)
        curl_slist_free_all(list);
    return longer;
}

static void set_options(transfer *own, const char *url, const struct curl_slist *headers)
{
    const feed_request *request = own->request;
    curl_easy_setopt(own->easy, CURLOPT_URL, url);
    curl_easy_setopt(own->easy, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(own->easy, CURLOPT_ERRORBUFFER, own->cause);
    curl_easy_setopt(own->easy, CURLOPT_HEADERFUNCTION, note_header);
    curl_easy_setopt(own->easy, CURLOPT_HEADERDATA, own);
    curl_easy_setopt(own->easy, CURLOPT_WRITEFUNCTION, take_body);
    curl_easy_setopt(own->easy, CURLOPT_WRITEDATA, own);
    curl_easy_setopt(own->easy, CURLOPT_RANGE, *request->range ? request->range : NULL);
    curl_easy_setopt(own->easy, CURLOPT_CUSTOMREQUEST, request->method);
    if (request->body) {
        curl_easy_setopt(own->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body_size);
        curl_easy_setopt(own->easy, CURLOPT_POSTFIELDS, request->body);
    }
}

/* Sets *redirected if the request's `location` is where to ask next. */
static int send_to(feed_request *request, const char *url, bool *redirected)
{
    for (size_t i = 0; i < FEED_HEADERS; i++)
        feed_text_cut(&request->headers[i], 0);
    feed_text_cut(&request->text, 0);
    request->code = 0;
    feed_connection *connection;
    int status = feed_connection_take(request->call->store, url, &connection);
    if (status)
        return status;
    transfer own = {request, connection->easy};
    struct curl_slist *headers = list_headers(request, share_host(request->url.data, url));
    set_options(&own, url, headers);
    status = !headers || curl_multi_add_handle(connection->multi, own.easy)
                 ? feed_fail_nomem()
                 : run(&own, connection->multi);
    char *next = NULL;
    curl_off_t seconds = 0;
    curl_easy_getinfo(own.easy, CURLINFO_RETRY_AFTER, &seconds);
    request->call->retry.least_pause = FEED_CLAMP(seconds, 0, INT32_MAX) * FEED_SECOND;
    curl_easy_getinfo(own.easy, CURLINFO_REDIRECT_URL, &next);
    if ((*redirected = !status && next && request->follows)) {
        feed_text_cut(&request->location, 0);
        feed_text_add(&request->location, "%s", next);
    }
    curl_multi_remove_handle(connection->multi, own.easy);
    curl_easy_reset(own.easy);
    curl_slist_free_all(headers);
    feed_connection_give_back(connection);
    return status;
}

/* A `location` that is set beforehand is asked in place of the URL. */
int feed_request_send(feed_request *request)
{
    const char *path = request->call->path;
    bool redirected = true, secure = !strncasecmp(feed_text_get(&request->url), "https:", 6);
    int status = FEED_OK;
    for (int count = 0; !status && redirected; count++) {
        if (request->url.failed || request->secrets.failed || request->location.failed)
            return feed_fail_nomem();
        const char *url = request->location.size ? request->location.data : request->url.data;
        if (count > MOST_REDIRECTS)
            return feed_fail(FEED_ERR_IO, "%s is redirected more than %d times", path,
                             MOST_REDIRECTS);
        if (!feed_url_is_web(url) || (secure && strncasecmp(url, "https:", 6) != 0))
            return feed_fail(FEED_ERR_IO, "%s leads to %.*s, and must stay with %s", path,
                             (int)feed_url_scheme_size(url), url,
                             secure ? "https" : "http or https");
        status = send_to(request, url, &redirected);
    }
    return status;
}

void feed_request_free(feed_request *request)
{
    for (size_t i = 0; i < FEED_HEADERS; i++)
        feed_text_free(&request->headers[i]);
    feed_text_free(&request->url);
    feed_text_free(&request->secrets);
    feed_text_free(&request->text);
    feed_text_free(&request->location);
}

int feed_request_judge(const feed_request *request, const char *detail, const char *remedy)
{
    long code = request->code;
    if (code / 100 == 2)
        return FEED_OK;
    bool refused = code == 401 || code == 403, missing = code == 404 || code == 410;
    feed_error_format("%s: the server %s (HTTP %ld%s%s)%s%s", request->call->path,
                      refused   ? "refuses access"
                      : missing ? "has no such file"
                                : "reports a failure",
                      code, *detail ? ", " : "", detail, refused && *remedy ? "; " : "",
                      refused ? remedy : "");
    if (missing)
        feed_error_set_fault(FEED_FAULT_FILE);
    else if (code == 408 || code == 429 || (code >= 500 && code != 501))
        feed_error_set_fault(FEED_FAULT_TRANSIENT);
    return missing ? FEED_ERR_NOT_FOUND : FEED_ERR_IO;
}
