#include "pipeline/loader/control.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <feedline/control.h>

#include "pipeline/io/line_socket.h"
#include "pipeline/loader/roster.h"
#include "pipeline/report/report.h"

enum { PROTOCOL_VERSION = 1 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the count, and the server */
static int listening;                                    /* loaders */

typedef struct {
    bool from_outside;
    const char *ask, *loader, *stage; /* NULL for all loaders or stages */
    int each_worker;
    json_int_t set, add;
    json_t *loaders;
    feed_text stages; /* those that there are, where `stage` is not among them */
} request;

static int steer(feed_loader *loader, request *asked, bool *concerned)
{
    *concerned = !asked->stage;
    for (size_t i = 0; !*concerned && i < loader->run.stage_count; i++) {
        *concerned = !strcmp(loader->run.stages[i]->name, asked->stage);
        feed_text_add(&asked->stages, "%s%s", asked->stages.size ? ", " : "",
                      loader->run.stages[i]->name);
    }
    return !*concerned  ? FEED_OK
           : asked->add ? feed_loader_add_workers(loader, asked->stage, (int)asked->add)
                        : feed_loader_set_workers(loader, asked->stage, (int)asked->set);
}

static int serve_loader(feed_loader *loader, void *user)
{
    request *asked = user;
    bool concerned = (loader->listens || !asked->from_outside) &&
                     (!asked->loader || !strcmp(asked->loader, loader->name));
    int status =
        concerned && !strcmp(asked->ask, "workers") ? steer(loader, asked, &concerned) : FEED_OK;
    feed_stats *stats;
    feed_span span = FEED_SPAN_RECENT | (asked->each_worker ? FEED_SPAN_EACH_WORKER : 0);
    if (status || !concerned || (status = feed_loader_stats(loader, span, &stats)))
        return status;
    if (json_array_append_new(asked->loaders, feed_report_json(stats)))
        status = feed_fail_nomem();
    feed_stats_free(stats);
    return status;
}

static int carry_out(json_t *root, request *asked)
{
    json_error_t error;
    if (json_unpack_ex(root, &error, 0, "{ss s?s s?s s?b s?I s?I !}", "ask", &asked->ask, "loader",
                       &asked->loader, "stage", &asked->stage, "each_worker", &asked->each_worker,
                       "set", &asked->set, "add", &asked->add))
        return feed_fail(FEED_ERR_INVALID, "the request makes no sense: %s", error.text);
    bool steers = !strcmp(asked->ask, "workers");
    if (steers ? !json_object_get(root, "set") == !asked->add : strcmp(asked->ask, "figures") != 0)
        return feed_fail(FEED_ERR_INVALID, "ask for figures, or for workers with set or add");
    if ((uint64_t)asked->set > FEED_MAX_WORKERS || asked->add > FEED_MAX_WORKERS ||
        asked->add < -FEED_MAX_WORKERS)
        return feed_fail(FEED_ERR_INVALID, "a stage has 1 to %d workers", FEED_MAX_WORKERS);
    int status = feed_roster_visit(serve_loader, asked);
    if (status || !steers || json_array_size(asked->loaders))
        return status;
    return asked->stages.size
               ? feed_fail(FEED_ERR_INVALID, "there is no stage '%s'; the stages are %s",
                           asked->stage, feed_text_get(&asked->stages))
               : feed_fail(FEED_ERR_INVALID, "no such loader is running");
}

static int answer(const char *text, size_t size, bool from_outside, char **out)
{
    request asked = {from_outside, .loaders = json_array()};
    json_t *root = NULL;
    int status = asked.loaders ? feed_json_parse(text, size, 0, &root) : feed_fail_nomem();
    if (!status)
        status = carry_out(root, &asked);
    json_t *reply =
        json_pack("{si si so}", "version", PROTOCOL_VERSION, "pid", (int)getpid(),
                  status ? "error" : "loaders",
                  status ? json_string(feed_error_message()) : json_incref(asked.loaders));
    status = feed_json_write(reply, JSON_REAL_PRECISION(6), out);
    json_decref(reply);
    json_decref(root);
    json_decref(asked.loaders);
    feed_text_free(&asked.stages);
    return status;
}

static char *answer_client(const char *text, size_t size)
{
    char *reply = NULL;
    answer(text, size, true, &reply);
    return reply;
}

static void forget_parents(void)
{
    pthread_mutex_init(&lock, NULL);
    listening = 0;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_parents);
}

/* A job that did not ask for the socket by name does not fail for the lack of one. */
int feed_control_open(feed_loader *loader)
{
    bool by_name = feed_config_given(&loader->config, "control");
    bool wanted = by_name ? loader->opts->control
                          : feed_environment_number((const char *[]){"FEEDLINE_CONTROL", NULL}) > 0;
    if (!wanted || loader->listens)
        return FEED_OK;
    pthread_mutex_lock(&lock);
    int status = listening ? FEED_OK : feed_line_server_start(answer_client);
    listening += !status;
    pthread_mutex_unlock(&lock);
    loader->listens = !status;
    return by_name ? status : FEED_OK;
}

void feed_control_close(feed_loader *loader)
{
    if (!atomic_exchange(&loader->listens, false))
        return;
    pthread_mutex_lock(&lock);
    if (!--listening)
        feed_line_server_stop();
    pthread_mutex_unlock(&lock);
}

int feed_control_list(int64_t **pids, size_t *count)
{
    return pids && count ? feed_line_servers(pids, count) : feed_fail_null();
}

int feed_control_ask(int64_t pid, const char *text, int64_t timeout_ms, char **reply)
{
    if (!text || !reply)
        return feed_fail_null();
    return pid == FEED_THIS_PROCESS ? answer(text, strlen(text), false, reply)
                                    : feed_line_ask(pid, text, feed_deadline(timeout_ms), reply);
}
