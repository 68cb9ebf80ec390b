#include "jobs.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { PATIENCE_MS = 2000 };

int jobs_read_pid(const char *word, int64_t *pid)
{
    *pid = ALL_JOBS;
    if (!word || !strcmp(word, "all"))
        return EXIT_DONE;
    char *end;
    *pid = strtoll(word, &end, 10);
    return *pid > 0 && !*end
               ? EXIT_DONE
               : cli_complain(EXIT_USAGE, "PID is a process's id, or all, not '%s'", word);
}

/* Such a process would keep the view of all others waiting. */
static bool is_stopped(int64_t pid)
{
    char text[512];
    snprintf(text, sizeof text, "/proc/%" PRId64 "/stat", pid);
    FILE *facts = fopen(text, "re");
    const char *name_end = facts && fgets(text, sizeof text, facts) ? strrchr(text, ')') : NULL;
    if (facts)
        fclose(facts);
    return name_end && (!strncmp(name_end, ") T", 3) || !strncmp(name_end, ") t", 3));
}

static int ask_one(int64_t pid, const char *request, json_t *answers)
{
    char *text;
    int status = feed_control_ask(pid, request, is_stopped(pid) ? 0 : PATIENCE_MS, &text);
    if (status == FEED_ERR_NOT_FOUND)
        return status;
    json_t *answer =
        status ? json_pack("{sI ss}", "pid", (json_int_t)pid, "error", feed_error_message())
               : json_loads(text, 0, NULL);
    if (!status)
        feed_free(text);
    return json_array_append_new(answers, answer)
               ? feed_error_set(FEED_ERR_DATA, "a job's answer cannot be read", 0)
               : FEED_OK;
}

int jobs_ask(int64_t pid, json_t *request, json_t **answers)
{
    char *text = json_dumps(request, JSON_COMPACT);
    json_decref(request);
    int64_t *listed = NULL;
    size_t count = 1;
    *answers = json_array();
    int status = !text             ? feed_error_set(FEED_ERR_INVALID, "a name is not UTF-8", 0)
                 : pid == ALL_JOBS ? feed_control_list(&listed, &count)
                                   : FEED_OK;
    for (size_t i = 0; !status && i < count; i++) {
        status = ask_one(listed ? listed[i] : pid, text, *answers);
        status = listed && status == FEED_ERR_NOT_FOUND ? FEED_OK : status; /* it has just ended */
    }
    feed_free(listed);
    free(text);
    return status;
}

const char *jobs_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return cli_printable(text ? text : "");
}

double jobs_number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}
