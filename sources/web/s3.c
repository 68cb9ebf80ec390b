/* s3://: S3 and its likes. */
#include <stdlib.h>
#include <string.h>

#include <curl/curl.h>

#include "sources/web/download.h"
#include "sources/web/s3_request.h"

static int send_for_object(feed_request *request)
{
    return feed_s3_send(request, feed_s3_key(request->call->path), "");
}

static int send_with(feed_request *request, const char *key, feed_text *query)
{
    int status =
        query->failed ? feed_fail_nomem() : feed_s3_send(request, key, feed_text_get(query));
    feed_text_free(query);
    return status;
}

/* One page of ListObjectsV2, while it is read. */
typedef struct {
    feed_page *page;
    const char *prefix;
    bool encoded, truncated, is_listing;
    size_t entries;
    feed_text key, next;
    feed_object object;
} listing;

static int add_key(listing *own)
{
    for (char *plus = own->key.data; own->encoded && plus && (plus = strchr(plus, '+'));)
        *plus = ' ';
    int size = (int)own->key.size;
    char *decoded =
        own->encoded ? curl_easy_unescape(NULL, feed_text_get(&own->key), size, &size) : NULL;
    const char *key = own->encoded ? decoded : feed_text_get(&own->key);
    size_t skipped = strlen(own->prefix),
           end = (size_t)size - (own->object.kind == FEED_PATH_FOLDER);
    int status = key ? FEED_OK : feed_fail_nomem();
    if (!status && (strncmp(key, own->prefix, skipped) != 0 || !size || end < skipped))
        status =
            feed_fail(FEED_ERR_DATA, "the listing of %s has a key from elsewhere", own->prefix);
    /* A key that is the prefix itself only marks the folder. */
    if (!status && (end > skipped || own->object.kind == FEED_PATH_FOLDER))
        status = feed_page_add(own->page, key + skipped, end - skipped, own->object);
    curl_free(decoded);
    own->entries++;
    own->object = (feed_object){0};
    return status;
}

static int take_element(const char *element, const char *text, void *user)
{
    listing *own = user;
    if (!strcmp(element, "Key") || !strcmp(element, "Prefix")) {
        feed_text_cut(&own->key, 0);
        feed_text_add(&own->key, "%s", text);
    } else if (!strcmp(element, "Size")) {
        own->object.size = strtoull(text, NULL, 10);
    } else if (!strcmp(element, "ETag")) {
        own->object.version = feed_etag_version(text);
    } else if (!strcmp(element, "NextContinuationToken")) {
        feed_text_add(&own->next, "%s", text);
    } else if (!strcmp(element, "Contents") || !strcmp(element, "CommonPrefixes")) {
        own->object.kind = strcmp(element, "Contents") ? FEED_PATH_FOLDER : FEED_PATH_FILE;
        return own->key.failed ? feed_fail_nomem() : add_key(own);
    }
    own->truncated |= !strcmp(element, "IsTruncated") && !strcmp(text, "true");
    own->is_listing = !strcmp(element, "ListBucketResult");
    return FEED_OK;
}

/* *entries counts the folder's own mark too. */
static int list_page(feed_call *call, const char *prefix, int most, feed_page *page,
                     size_t *entries)
{
    feed_text query = {0};
    if (page->next) {
        feed_text_add(&query, "continuation-token=");
        feed_url_add(&query, page->next, strlen(page->next), "");
        feed_text_add(&query, "&");
    }
    feed_text_add(&query, "delimiter=%%2F&encoding-type=url&list-type=2&max-keys=%d&prefix=", most);
    feed_url_add(&query, prefix, strlen(prefix), "");
    feed_request request = {call};
    int status = send_with(&request, "", &query);
    listing own = {page, prefix, strstr(feed_text_get(&request.text), "<EncodingType>url<")};
    if (!status)
        status = feed_s3_read_answer(&request, take_element, &own);
    if (!status && (!own.is_listing || (own.truncated && !own.next.size)))
        status = own.next.failed
                     ? feed_fail_nomem()
                     : feed_fail(FEED_ERR_DATA,
                                 "%s: the server's listing is not S3's; is the endpoint right?",
                                 call->path);
    if (!status) {
        feed_page_turn(page, own.truncated ? own.next.data : NULL);
        own.next.data = own.truncated ? NULL : own.next.data;
    }
    *entries = own.entries + own.truncated;
    feed_text_free(&own.key);
    feed_text_free(&own.next);
    feed_request_free(&request);
    return status;
}

static int s3_list(feed_call *call, feed_page *page)
{
    const char *prefix = feed_s3_key(call->path);
    bool first = !page->next;
    size_t entries;
    int status = list_page(call, prefix, 1000, page, &entries);
    if (!status && first && !entries && *prefix)
        return feed_fail_by(FEED_FAULT_FILE, FEED_ERR_NOT_FOUND, "no key begins with %s",
                            call->path);
    return status;
}

static int s3_stat(feed_call *call, feed_object *object)
{
    const char *key = feed_s3_key(call->path);
    bool may_be_file = *key && key[strlen(key) - 1] != '/';
    int status = may_be_file ? feed_download_stat(call, send_for_object, 0, object) : FEED_OK;
    if (status || object->kind)
        return status;
    feed_text prefix = {0};
    feed_page page = {0};
    size_t entries = 0;
    feed_text_add(&prefix, "%s%s", key, may_be_file ? "/" : "");
    status = prefix.failed ? feed_fail_nomem()
                           : list_page(call, feed_text_get(&prefix), 1, &page, &entries);
    object->kind = entries || !*key ? FEED_PATH_FOLDER : FEED_PATH_NOTHING;
    feed_page_free(&page);
    feed_text_free(&prefix);
    /* Who may not list has still been told that there is no such object. */
    return may_be_file && status == FEED_ERR_IO && feed_error_fault() == FEED_FAULT_FATAL ? FEED_OK
                                                                                          : status;
}

static int s3_fetch(feed_call *call, feed_fetch *fetch)
{
    return feed_download_fetch(call, send_for_object, 0, fetch);
}

static int begin_upload(feed_call *call, feed_upload *upload)
{
    feed_request request = {call, "POST", .body = ""};
    feed_text id = {0};
    int status = feed_s3_send(&request, feed_s3_key(call->path), "uploads=");
    if (!status && !(status = feed_s3_find(&request, "UploadId", &id)))
        status = id.size
                     ? feed_text_finish(&id, &upload->id)
                     : feed_fail(FEED_ERR_DATA, "%s: the server has begun no upload", call->path);
    feed_text_free(&id);
    feed_request_free(&request);
    return status;
}

static int send_for_upload(feed_request *request, const feed_upload *upload, int part)
{
    feed_text query = {0};
    if (part)
        feed_text_add(&query, "partNumber=%d&", part);
    feed_text_add(&query, "uploadId=");
    feed_url_add(&query, upload->id, strlen(upload->id), "");
    return send_with(request, feed_s3_key(request->call->path), &query);
}

static int s3_upload_part(feed_call *call, feed_upload *upload, int number, const feed_text *part)
{
    int status = upload->id ? FEED_OK : begin_upload(call, upload);
    if (status)
        return status;
    feed_request request = {call, "PUT", .body = feed_text_get(part), .body_size = part->size};
    if (number == 1)
        feed_text_cut(&upload->first_receipt, 0);
    if (!(status = send_for_upload(&request, upload, number)))
        feed_text_add(number == 1 ? &upload->first_receipt : &upload->receipts,
                      "<Part><PartNumber>%d</PartNumber><ETag>%s</ETag></Part>", number,
                      feed_text_get(&request.headers[FEED_HEADER_ETAG]));
    feed_request_free(&request);
    return status;
}

/* An attempt whose answer was lost may have done it, and the upload is then unknown. */
static int check_completed(feed_call *call, const feed_upload *upload)
{
    feed_object object = {0};
    int status = feed_download_stat(call, send_for_object, 0, &object);
    if (status || (object.kind && object.size == upload->size))
        return status;
    return feed_fail(FEED_ERR_IO, "%s: the server has lost the upload; write it again", call->path);
}

static int s3_upload_end(feed_call *call, feed_upload *upload, bool keep)
{
    feed_text body = {0}, code = {0};
    feed_text_add(&body, "<CompleteMultipartUpload>%s%s</CompleteMultipartUpload>",
                  feed_text_get(&upload->first_receipt), feed_text_get(&upload->receipts));
    feed_request request = {call, keep ? "POST" : "DELETE", .body = keep ? body.data : NULL,
                            .body_size = keep ? body.size : 0};
    int status = body.failed || upload->first_receipt.failed || upload->receipts.failed
                     ? feed_fail_nomem()
                     : send_for_upload(&request, upload, 0);
    if (keep && status == FEED_ERR_NOT_FOUND && call->retry.made)
        status = check_completed(call, upload);
    else if (keep && !status && !(status = feed_s3_find(&request, "Code", &code)) && code.size)
        status = feed_fail_by(FEED_FAULT_TRANSIENT, FEED_ERR_IO,
                              "%s: the server could not join the parts (%s)", call->path,
                              code.data); /* which it says under 200 OK */
    feed_text_free(&body);
    feed_text_free(&code);
    feed_request_free(&request);
    return status;
}

static int s3_remove(feed_call *call)
{
    feed_request request = {call, "DELETE"};
    int status = send_for_object(&request);
    feed_request_free(&request);
    return status == FEED_ERR_NOT_FOUND ? FEED_OK : status;
}

const feed_backend feed_s3_backend = {s3_stat,        s3_fetch,      s3_list,
                                      s3_upload_part, s3_upload_end, s3_remove};
