/* hf://: the Hugging Face hub. A revision is looked up once, and all files come from that commit.
 */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/base/json.h"
#include "pipeline/base/random.h"
#include "sources/web/download.h"

#define REMEDY \
    "the name may be wrong, or it is private or gated and needs HF_TOKEN or `hf auth login`"

enum { COMMIT_SIZE = 40, TOKEN_LIMIT = 4096 };

typedef struct pin {
    struct pin *next;
    uint64_t revision; /* a hash of the repository and the revision */
    char commit[COMMIT_SIZE + 1];
} pin;

/* The gate guards it; the endpoint and the token stay once they are set. */
typedef struct {
    feed_gate gate;
    char *endpoint;
    char token[TOKEN_LIMIT];
    pin *pins;
} hub_store;

static void destroy(void *state)
{
    hub_store *own = state;
    for (pin *next; own->pins; own->pins = next) {
        next = own->pins->next;
        free(own->pins);
    }
    free(own->endpoint);
}

static const feed_store_part hub_part = {sizeof(hub_store), destroy};

/* The parts of a path. */
typedef struct {
    const hub_store *hub;
    bool is_dataset;
    const char *repository, *revision, *file;
    size_t repository_size, revision_size;
    const char *commit;
} hub_path;

static int parse(const char *path, hub_path *out)
{
    const char *at = path + strlen("hf://");
    out->is_dataset = !strncmp(at, "datasets/", strlen("datasets/"));
    out->repository = at += out->is_dataset ? strlen("datasets/") : 0;
    size_t owner = strcspn(at, "/@"), name = at[owner] == '/' ? strcspn(at + owner + 1, "/@") : 0;
    if (!owner || !name)
        return feed_fail(FEED_ERR_INVALID,
                         "%s is no path on the hub; write hf://datasets/owner/name/file, or "
                         "hf://owner/name/file for a model",
                         path);
    at += out->repository_size = owner + 1 + name;
    out->revision = *at == '@' ? ++at : "main";
    if (out->revision == at && (!strncmp(at, "refs/convert/", 13) || !strncmp(at, "refs/pr/", 8)))
        at = strchr(at + strlen("refs/"), '/') + 1;
    at += strcspn(at, "/");
    out->revision_size = out->repository[out->repository_size] == '@' ? (size_t)(at - out->revision)
                                                                      : strlen("main");
    out->file = at + (*at == '/');
    return FEED_OK;
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static void read_token(char token[TOKEN_LIMIT])
{
    char path[PATH_MAX] = "";
    if (variable("HF_TOKEN_PATH"))
        snprintf(path, sizeof path, "%s", variable("HF_TOKEN_PATH"));
    else if (variable("HF_HOME"))
        snprintf(path, sizeof path, "%s/token", variable("HF_HOME"));
    else if (variable("XDG_CACHE_HOME"))
        snprintf(path, sizeof path, "%s/huggingface/token", variable("XDG_CACHE_HOME"));
    else if (variable("HOME"))
        snprintf(path, sizeof path, "%s/.cache/huggingface/token", variable("HOME"));
    FILE *saved = variable("HF_TOKEN") ? NULL : fopen(path, "re");
    if (!saved || !fgets(token, TOKEN_LIMIT, saved))
        snprintf(token, TOKEN_LIMIT, "%s", variable("HF_TOKEN") ? variable("HF_TOKEN") : "");
    if (saved)
        fclose(saved);
    token[strcspn(token, " \r\n")] = '\0';
}

static int read_settings(hub_store *own)
{
    if (own->endpoint)
        return FEED_OK;
    const char *endpoint =
        variable("HF_ENDPOINT") ? variable("HF_ENDPOINT") : "https://huggingface.co";
    read_token(own->token);
    own->endpoint = strndup(endpoint, strlen(endpoint) - (endpoint[strlen(endpoint) - 1] == '/'));
    return own->endpoint ? FEED_OK : feed_fail_nomem();
}

/* "…/api/datasets/owner/name/ACTION/" or "…/datasets/owner/name/ACTION/", with the token. */
static void begin_url(feed_request *request, const hub_path *path, bool api, const char *action)
{
    feed_text_cut(&request->url, 0);
    feed_text_cut(&request->secrets, 0);
    feed_text_add(&request->url, "%s/%s%s", path->hub->endpoint, api ? "api/" : "",
                  path->is_dataset ? "datasets/"
                  : api            ? "models/"
                                   : "");
    feed_url_add(&request->url, path->repository, path->repository_size, "/");
    feed_text_add(&request->url, "/%s/", action);
    if (*path->hub->token) {
        feed_text_add(&request->secrets, "Authorization: Bearer %s", path->hub->token);
        feed_text_append(&request->secrets, "", 1);
    }
    request->follows = true;
}

static int send_and_judge(feed_request *request)
{
    int status = feed_request_send(request);
    return status ? status : feed_request_judge(request, "", REMEDY);
}

static int ask_api(feed_request *request, json_t **answer)
{
    int status = send_and_judge(request);
    if (!status &&
        (status = feed_json_parse(feed_text_get(&request->text), request->text.size, 0, answer)))
        feed_error_place("%s: the hub's answer", request->call->path);
    return status;
}

static int ask_for_commit(feed_call *call, const hub_path *path, char commit[COMMIT_SIZE + 1])
{
    feed_request request = {call};
    json_t *answer = NULL;
    begin_url(&request, path, true, "revision");
    feed_url_add(&request.url, path->revision, path->revision_size, "%");
    int status = ask_api(&request, &answer);
    const char *sha = json_string_value(json_object_get(answer, "sha"));
    if (status == FEED_ERR_NOT_FOUND)
        status = feed_fail(FEED_ERR_NOT_FOUND, "%s: the hub has no such repository or revision",
                           call->path);
    else if (!status &&
             (!sha || strlen(sha) != COMMIT_SIZE || sha[strspn(sha, "0123456789abcdef")]))
        status = feed_fail(FEED_ERR_DATA, "%s: the hub's answer names no commit", call->path);
    else if (!status)
        memcpy(commit, sha, COMMIT_SIZE + 1);
    json_decref(answer);
    feed_request_free(&request);
    return status;
}

static int find_commit(feed_call *call, hub_store *own, hub_path *path)
{
    uint64_t revision =
        feed_hash(feed_hash(path->is_dataset, path->repository, path->repository_size),
                  path->revision, path->revision_size);
    pin *found = own->pins;
    while (found && found->revision != revision)
        found = found->next;
    if (!found) {
        if (!(found = malloc(sizeof *found)))
            return feed_fail_nomem();
        *found = (pin){own->pins, revision};
        int status = ask_for_commit(call, path, found->commit);
        if (status) {
            free(found);
            return status;
        }
        own->pins = found;
    }
    path->commit = found->commit;
    return FEED_OK;
}

static int locate(feed_call *call, hub_path *path)
{
    hub_store *own = feed_store_state(call->store, &hub_part);
    *path = (hub_path){own};
    int status = own ? parse(call->path, path) : FEED_ERR_NOMEM;
    if (status || (status = feed_gate_enter(&own->gate)))
        return status;
    if (!(status = read_settings(own)))
        status = find_commit(call, own, path);
    feed_gate_leave(&own->gate);
    return status;
}

static uint64_t version_of(const hub_path *path)
{
    return feed_hash_string(0, path->commit) | 1;
}

static int send_for_file(feed_request *request)
{
    hub_path path;
    int status = locate(request->call, &path);
    if (status)
        return status;
    begin_url(request, &path, false, "resolve");
    feed_text_add(&request->url, "%s/", path.commit);
    feed_url_add(&request->url, path.file, strlen(path.file), "/");
    return send_and_judge(request);
}

static int add_entries(const json_t *entries, const hub_path *path, feed_page *page)
{
    size_t i;
    const json_t *entry;
    int status =
        json_is_array(entries) ? FEED_OK : feed_fail(FEED_ERR_DATA, "the hub's listing is no list");
    json_array_foreach (entries, i, entry) {
        const char *type, *name;
        json_int_t size = 0;
        if (status || json_unpack((json_t *)entry, "{ss ss s?I}", "type", &type, "path", &name,
                                  "size", &size))
            return status ? status
                          : feed_fail(FEED_ERR_DATA, "the hub's listing has an entry with no path");
        name = strrchr(name, '/') ? strrchr(name, '/') + 1 : name;
        feed_path_kind kind = strcmp(type, "directory") ? FEED_PATH_FILE : FEED_PATH_FOLDER;
        status = feed_page_add(page, name, strlen(name),
                               (feed_object){kind, false, (uint64_t)size, version_of(path)});
    }
    return status;
}

/* Link: <URL>; rel="next" */
static int turn_page(const feed_request *request, feed_page *page)
{
    const char *links = feed_text_get(&request->headers[FEED_HEADER_LINK]);
    const char *next = strstr(links, "rel=\"next\"");
    const char *start = next ? memrchr(links, '<', (size_t)(next - links)) : NULL;
    feed_page_turn(page, start ? strndup(start + 1, strcspn(start + 1, ">")) : NULL);
    return start && !page->next ? feed_fail_nomem() : FEED_OK;
}

static int hub_list(feed_call *call, feed_page *page)
{
    hub_path path;
    int status = locate(call, &path);
    if (status)
        return status;
    feed_request request = {call};
    json_t *answer = NULL;
    size_t size = strlen(path.file);
    begin_url(&request, &path, true, "tree");
    feed_text_add(&request.url, "%s%s", path.commit, size ? "/" : "");
    feed_url_add(&request.url, path.file, size - (size && path.file[size - 1] == '/'), "");
    if (page->next)
        feed_text_add(&request.location, "%s", page->next);
    if (!(status = ask_api(&request, &answer)) && !(status = add_entries(answer, &path, page)))
        status = turn_page(&request, page);
    json_decref(answer);
    feed_request_free(&request);
    return status;
}

static int hub_stat(feed_call *call, feed_object *object)
{
    hub_path path;
    int status = locate(call, &path);
    if (!status && *path.file && call->path[strlen(call->path) - 1] != '/')
        status = feed_download_stat(call, send_for_file, version_of(&path), object);
    if (status || object->kind)
        return status;
    feed_page page = {0};
    status = *path.file ? hub_list(call, &page) : FEED_OK;
    object->kind = status ? FEED_PATH_NOTHING : FEED_PATH_FOLDER;
    feed_page_free(&page);
    return status == FEED_ERR_NOT_FOUND ? FEED_OK : status;
}

static int hub_fetch(feed_call *call, feed_fetch *fetch)
{
    return feed_download_fetch(call, send_for_file, fetch->object.version, fetch);
}

const feed_backend feed_hub_backend = {hub_stat, hub_fetch, hub_list};
