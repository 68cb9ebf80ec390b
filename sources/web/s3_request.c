/* Requests are signed here, by Signature Version 4: libcurl's own signing is wrong before 8.4. */
#include "sources/web/s3_request.h"

#include <stdio.h>
#include <string.h>

#include <expat.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "pipeline/base/url.h"
#include "sources/web/aws_settings.h"

enum { RENEWED_BEFORE = 300, ASKED_EVERY = 10, DIGEST = SHA256_DIGEST_LENGTH };

/* The gate guards it. */
typedef struct {
    feed_gate gate;
    feed_aws_settings settings;
    time_t read_at;
    unsigned readings;
    char found_region[64]; /* where the server said that the bucket is */
} s3_store;

static void destroy(void *state)
{
    explicit_bzero(state, sizeof(s3_store));
}

static const feed_store_part s3_part = {sizeof(s3_store), destroy};

/* `reading` names the settings that the caller has, and they are read anew if those were refused.
 */
static int get_settings(s3_store *own, bool refused, unsigned *reading, feed_aws_settings *settings)
{
    int status = feed_gate_enter(&own->gate);
    if (status)
        return status;
    time_t now = time(NULL), expires = own->settings.expires;
    bool old = expires && expires - now < RENEWED_BEFORE &&
               (now >= expires || now - own->read_at >= ASKED_EVERY);
    if (!own->readings || old || (refused && *reading == own->readings)) {
        if (!(status = feed_aws_settings_read(settings))) {
            own->settings = *settings;
            own->readings++;
        }
        own->read_at = now;
    }
    *settings = own->settings;
    *reading = own->readings;
    if (*own->found_region)
        memcpy(settings->region, own->found_region, sizeof settings->region);
    feed_gate_leave(&own->gate);
    return status;
}

const char *feed_s3_key(const char *path)
{
    path += strlen("s3://");
    path += strcspn(path, "/");
    return path + (*path == '/');
}

static int write_url(feed_request *request, const feed_aws_settings *settings, const char *key)
{
    const char *bucket = request->call->path + strlen("s3://"), *endpoint = settings->endpoint;
    int size = (int)strcspn(bucket, "/");
    if (!size ||
        (int)strspn(bucket, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_") !=
            size)
        return feed_fail(FEED_ERR_INVALID, "%s names no bucket; write s3://bucket/key",
                         request->call->path);
    if (*endpoint && !feed_url_is_web(endpoint))
        return feed_fail(FEED_ERR_INVALID, "AWS_ENDPOINT_URL must begin with http:// or https://");
    feed_text *url = &request->url;
    feed_text_cut(url, 0);
    if (*endpoint)
        feed_text_add(url, "%.*s/%.*s/",
                      (int)(strlen(endpoint) - (endpoint[strlen(endpoint) - 1] == '/')), endpoint,
                      size, bucket);
    else if ((int)strcspn(bucket, "._/") < size) /* no certificate has such a name */
        feed_text_add(url, "https://s3.%s.amazonaws.com/%.*s/", settings->region, size, bucket);
    else
        feed_text_add(url, "https://%.*s.s3.%s.amazonaws.com/", size, bucket, settings->region);
    feed_url_add(url, key, strlen(key), "/");
    return url->failed ? feed_fail_nomem() : FEED_OK;
}

typedef struct {
    char text[2 * DIGEST + 1];
} hex;

static hex hex_of(const unsigned char digest[DIGEST])
{
    hex out = {0};
    for (size_t i = 0; i < 2 * (size_t)DIGEST; i++)
        out.text[i] = "0123456789abcdef"[digest[i / 2] >> (i % 2 ? 0 : 4) & 15];
    return out;
}

static hex hash_of(const void *data, size_t size)
{
    unsigned char digest[DIGEST] = {0};
    SHA256(data ? data : "", size, digest);
    return hex_of(digest);
}

static hex signature_of(const feed_aws_settings *settings, const char *day, const char *text)
{
    unsigned char key[sizeof settings->secret + 4];
    int size = snprintf((char *)key, sizeof key, "AWS4%s", settings->secret);
    const char *steps[] = {day, settings->region, "s3", "aws4_request", text};
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++, size = DIGEST)
        HMAC(EVP_sha256(), key, size, (const unsigned char *)steps[i], strlen(steps[i]), key, NULL);
    return hex_of(key);
}

static void sign(feed_request *request, const feed_aws_settings *settings, const char *query)
{
    char moment[20], day[9], scope[128], summary[320];
    struct tm now;
    strftime(moment, sizeof moment, "%Y%m%dT%H%M%SZ", gmtime_r(&(time_t){time(NULL)}, &now));
    snprintf(day, sizeof day, "%.8s", moment);
    snprintf(scope, sizeof scope, "%s/%s/s3/aws4_request", day, settings->region);
    const char *host = request->url.data + feed_url_scheme_size(request->url.data),
               *path = strchr(host, '/');
    const char *names = *settings->token
                            ? "host;x-amz-content-sha256;x-amz-date;x-amz-security-token"
                            : "host;x-amz-content-sha256;x-amz-date";
    hex body = hash_of(request->body, request->body_size);

    feed_text *headers = &request->secrets, canonical = {0};
    feed_text_add(headers, "host:%.*s\nx-amz-content-sha256:%s\nx-amz-date:%s\n",
                  (int)(path - host), host, body.text, moment);
    if (*settings->token)
        feed_text_add(headers, "x-amz-security-token:%s\n", settings->token);
    feed_text_add(&canonical, "%s\n%s\n%s\n%s\n%s\n%s", request->method ? request->method : "GET",
                  path, query, feed_text_get(headers), names, body.text);
    snprintf(summary, sizeof summary, "AWS4-HMAC-SHA256\n%s\n%s\n%s", moment, scope,
             hash_of(canonical.data, canonical.size).text);
    feed_text_add(
        headers,
        "Authorization: AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s\n",
        settings->key, scope, names, signature_of(settings, day, summary).text);
    for (size_t i = 0; i < headers->size; i++)
        headers->data[i] = (char)(headers->data[i] == '\n' ? '\0' : headers->data[i]);
    headers->failed |= canonical.failed;
    feed_text_free(&canonical);
}

static int send_once(feed_request *request, const feed_aws_settings *settings, const char *key,
                     const char *query)
{
    int status = write_url(request, settings, key);
    if (status)
        return status;
    feed_text_cut(&request->secrets, 0);
    if (*settings->key)
        sign(request, settings, query);
    feed_text_add(&request->url, "%s%s", *query ? "?" : "", query);
    return feed_request_send(request);
}

/* True if the bucket lies in another region, to which the next requests go. */
static bool follow_region(s3_store *own, const feed_request *request,
                          const feed_aws_settings *settings)
{
    feed_text named = {0};
    const char *region = feed_text_get(&request->headers[FEED_HEADER_BUCKET_REGION]);
    if (!*region && !feed_s3_find(request, "Region", &named))
        region = feed_text_get(&named);
    bool moved = *region && !region[strspn(region, "abcdefghijklmnopqrstuvwxyz0123456789-")] &&
                 strcmp(region, settings->region) != 0 && !feed_gate_enter(&own->gate);
    if (moved) {
        snprintf(own->found_region, sizeof own->found_region, "%s", region);
        feed_gate_leave(&own->gate);
    }
    feed_text_free(&named);
    return moved;
}

/* Only the error's code is shown: its message may repeat the key, the token or the signature. */
static int judge(const feed_request *request, const feed_aws_settings *settings)
{
    if (request->code / 100 == 2)
        return FEED_OK;
    feed_text found = {0};
    feed_s3_find(request, "Code", &found);
    const char *code = feed_text_get(&found);
    int status =
        feed_request_judge(request, code,
                           *settings->key ? "check the keys, and what they may do"
                                          : "no keys were found, so set AWS_ACCESS_KEY_ID and "
                                            "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE");
    if (!strcmp(code, "RequestTimeout"))
        feed_error_set_fault(FEED_FAULT_TRANSIENT);
    else if (!strcmp(code, "NoSuchBucket"))
        feed_error_set_fault(FEED_FAULT_FATAL);
    feed_text_free(&found);
    return status;
}

int feed_s3_send(feed_request *request, const char *key, const char *query)
{
    s3_store *own = feed_store_state(request->call->store, &s3_part);
    if (!own)
        return FEED_ERR_NOMEM;
    feed_aws_settings settings;
    unsigned reading = 0;
    bool refused = false;
    for (int attempt = 0;; attempt++) {
        int status = get_settings(own, refused, &reading, &settings);
        if (status || (status = send_once(request, &settings, key, query)))
            return status;
        long code = request->code;
        bool moved = (code / 100 == 3 || code == 400) && follow_region(own, request, &settings);
        bool renews = !moved && !refused && *settings.key && (code == 400 || code == 403);
        if ((!moved && !renews) || attempt == 2)
            return judge(request, &settings);
        refused = renews;
    }
}

typedef struct {
    int (*visit)(const char *element, const char *text, void *user);
    void *user;
    feed_text text;
    int status;
} reading;

static void begin_element(void *user, const char *name, const char **attributes)
{
    feed_text_cut(&((reading *)user)->text, 0);
}

static void add_text(void *user, const char *text, int size)
{
    feed_text_append(&((reading *)user)->text, text, (size_t)size);
}

static void end_element(void *user, const char *name)
{
    reading *own = user;
    if (!own->status)
        own->status = own->text.failed ? feed_fail_nomem()
                                       : own->visit(name, feed_text_get(&own->text), own->user);
    feed_text_cut(&own->text, 0);
}

int feed_s3_read_answer(const feed_request *request,
                        int (*visit)(const char *element, const char *text, void *user), void *user)
{
    XML_Parser parser = XML_ParserCreate(NULL);
    if (!parser)
        return feed_fail_nomem();
    reading own = {visit, user};
    XML_SetUserData(parser, &own);
    XML_SetElementHandler(parser, begin_element, end_element);
    XML_SetCharacterDataHandler(parser, add_text);
    const char *text = feed_text_get(&request->text);
    size_t blank = strspn(text, " \r\n"); /* which a slow server sends to keep the connection */
    if (!XML_Parse(parser, text + blank, (int)(request->text.size - blank), true) && !own.status)
        own.status =
            feed_fail_by(FEED_FAULT_TRANSIENT, FEED_ERR_IO, "%s: the answer is not S3's XML (%s)",
                         request->call->path, XML_ErrorString(XML_GetErrorCode(parser)));
    XML_ParserFree(parser);
    feed_text_free(&own.text);
    return own.status;
}

typedef struct {
    const char *element;
    feed_text *text;
} search;

static int keep_if_wanted(const char *element, const char *text, void *user)
{
    const search *own = user;
    if (!strcmp(element, own->element))
        feed_text_add(own->text, "%s", text);
    return own->text->failed ? feed_fail_nomem() : FEED_OK;
}

int feed_s3_find(const feed_request *request, const char *element, feed_text *text)
{
    return feed_s3_read_answer(request, keep_if_wanted, &(search){element, text});
}
