/* feedline workers: sets the workers of a job that runs in another process. */
#include <string.h>

#include "jobs.h"

static const cli_flag workers_flags[] = {
    {"loader", "NAME", "only this loader, as feedline top names it"},
    {0},
};

static void print_counts(const json_t *job, const char *only)
{
    size_t i, k;
    const json_t *loader, *stage;
    json_array_foreach (json_object_get(job, "loaders"), i, loader) {
        json_array_foreach (json_object_get(loader, "stages"), k, stage) {
            const char *name = json_string_value(json_object_get(stage, "name"));
            if (only && (!name || strcmp(name, only) != 0))
                continue;
            printf("process %.0f, loader %s: ", jobs_number(job, "pid"), jobs_text(loader, "name"));
            printf("%s=%.0f%s\n", jobs_text(stage, "name"), jobs_number(stage, "workers"),
                   json_is_true(json_object_get(stage, "automatic")) ? " (auto)" : "");
        }
    }
}

static int run(const cli_arguments *arguments)
{
    int64_t pid;
    cli_workers wish;
    int result = jobs_read_pid(arguments->operands[0], &pid);
    if (result || (result = cli_read_workers(arguments->operands[1], &wish)))
        return result;
    const char *stage = *wish.stage ? wish.stage : NULL;
    json_t *answers, *job,
        *request = json_pack("{ss ss* ss* si}", "ask", "workers", "loader",
                             cli_value(arguments, "loader"), "stage", stage, "set", wish.count);
    if (jobs_ask(pid, request, &answers))
        result = cli_complain(EXIT_FAILED, "%s", feed_error_message());
    else if (!json_array_size(answers))
        result = cli_complain(EXIT_FAILED, "no loader of this user is running that listens");
    size_t i;
    json_array_foreach (answers, i, job) {
        print_counts(job, stage);
        if (json_object_get(job, "error"))
            result = cli_complain(EXIT_FAILED, "process %.0f: %s", jobs_number(job, "pid"),
                                  jobs_text(job, "error"));
    }
    json_decref(answers);
    return result;
}

const cli_command cli_command_workers = {
    "workers", "PID STAGE=N", "Sets a running job's workers: a number, or auto. PID may be all.",
    workers_flags, run};
