#include "sources/web/connection.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include <feedline/version.h>

#include "pipeline/base/array.h"
#include "pipeline/base/random.h"
#include "pipeline/base/system.h"
#include "pipeline/base/url.h"

/* A handle has three descriptors, and all together get half of those that the process may have. */
enum { SHARE_OF_LIMIT = 6, RECEIVED_AT_ONCE = 256 << 10 };

/* The stores' lock guards it. */
static struct {
    feed_connection *idle;
    size_t count, most, stores;
    unsigned generation;
    feed_connection *parents; /* closing them would speak on the parent's connections */
} pool;

/* Where this store's certificates are. */
typedef struct {
    bool counted;
    char *file, *folder;
} web_store;

static void close_connection(feed_connection *connection)
{
    curl_easy_cleanup(connection->easy);
    curl_multi_cleanup(connection->multi);
    free(connection);
}

static void forget_parents(void)
{
    if (pool.generation == feed_fork_generation())
        return;
    pool.generation = feed_fork_generation();
    pool.parents = pool.idle;
    pool.idle = NULL;
    pool.count = 0;
}

static void destroy(void *state)
{
    web_store *own = state;
    free(own->file);
    free(own->folder);
    feed_stores_lock();
    forget_parents();
    pool.stores -= own->counted;
    while (!pool.stores && pool.idle) {
        feed_connection *connection = pool.idle;
        pool.idle = connection->next;
        pool.count--;
        close_connection(connection);
    }
    feed_stores_unlock();
}

static const feed_store_part web_part = {sizeof(web_store), destroy};

/* libcurl knows only where the system that built it keeps them, and a wheel runs on any. */
static int find_certificates(web_store *own)
{
    static const char *const variables[] = {"AWS_CA_BUNDLE", "SSL_CERT_FILE", "CURL_CA_BUNDLE",
                                            "REQUESTS_CA_BUNDLE"};
    static const char *const bundles[] = {"/etc/ssl/certs/ca-certificates.crt",
                                          "/etc/pki/tls/certs/ca-bundle.crt",
                                          "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"};
    const char *file = NULL, *folder = getenv("SSL_CERT_DIR");
    for (size_t i = 0; (!file || !*file) && i < FEED_COUNT(variables); i++)
        file = getenv(variables[i]);
    for (size_t i = 0; (!file || !*file) && i < FEED_COUNT(bundles); i++)
        file = access(bundles[i], R_OK) ? NULL : bundles[i];
    if ((file && !own->file && !(own->file = strdup(file))) ||
        (folder && *folder && !own->folder && !(own->folder = strdup(folder))))
        return feed_fail_nomem();
    return FEED_OK;
}

static int join_pool(web_store *own)
{
    if (own->counted)
        return FEED_OK;
    if (!pool.most && curl_global_init(CURL_GLOBAL_DEFAULT))
        return feed_fail(FEED_ERR_SYSTEM, "libcurl cannot start");
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    pool.most = FEED_CLAMP(limit.rlim_cur / SHARE_OF_LIMIT, 1, 1024);
    int status = find_certificates(own);
    own->counted = !status;
    pool.stores += own->counted;
    return status;
}

static int pick(uint64_t host, feed_connection **out)
{
    int status = FEED_OK;
    while (!status && !pool.idle && pool.count >= pool.most)
        status = feed_stores_wait();
    feed_connection **link = &pool.idle;
    while (*link && (*link)->host != host)
        link = &(*link)->next;
    link = *link || !pool.idle ? link : &pool.idle;
    if (status || (*out = *link)) {
        *link = status ? *link : (*link)->next;
        return status;
    }
    feed_connection *made = calloc(1, sizeof *made);
    if (made && (made->easy = curl_easy_init()) && (made->multi = curl_multi_init())) {
        curl_multi_setopt(made->multi, CURLMOPT_MAXCONNECTS, 2L); /* a hub and its storage */
        pool.count++;
        *out = made;
        return FEED_OK;
    }
    if (made)
        close_connection(made);
    return feed_fail_nomem();
}

static int close_on_exec(void *unused, curl_socket_t socket, curlsocktype purpose)
{
    fcntl(socket, F_SETFD, FD_CLOEXEC);
    return CURL_SOCKOPT_OK;
}

int feed_connection_take(feed_store *store, const char *url, feed_connection **out)
{
    web_store *own = feed_store_state(store, &web_part);
    if (!own)
        return FEED_ERR_NOMEM;
    size_t scheme = feed_url_scheme_size(url);
    uint64_t host = feed_hash(0, url, scheme + strcspn(url + scheme, "/"));
    feed_stores_lock();
    forget_parents();
    int status = join_pool(own);
    if (!status)
        status = pick(host, out);
    feed_stores_unlock();
    if (status)
        return status;
    CURL *easy = (*out)->easy;
    (*out)->host = host;
    curl_easy_reset(easy);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)RECEIVED_AT_ONCE);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "feedline/" FEED_VERSION);
    curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, close_on_exec);
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L); /* or a cancel would wait for a name's lookup */
#endif
    if (own->file)
        curl_easy_setopt(easy, CURLOPT_CAINFO, own->file);
    curl_easy_setopt(easy, CURLOPT_CAPATH, own->folder);
    return FEED_OK;
}

void feed_connection_give_back(feed_connection *connection)
{
    feed_stores_lock();
    if (!pool.idle && pool.count >= pool.most)
        feed_stores_wake();
    connection->next = pool.idle;
    pool.idle = connection;
    feed_stores_unlock();
}
