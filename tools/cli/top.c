/* feedline top: the live view of jobs that run in other processes. */
#include <time.h>

#include "live.h"
#include "live_page.h"
#include "terminal.h"

static const cli_flag top_flags[] = {
    {"json", NULL, "print their figures once, as a JSON array with an object for each process"},
    {"each-worker", NULL, "add each worker's rows and queues"},
    {0},
};

enum { POLL_NS = 30 * 1000 * 1000 };

static int watch(int64_t pid, bool each_worker)
{
    live_view view;
    live_view_open(&view, pid);
    view.each_worker = each_worker;
    while (!cli_interrupted() && live_view_update(&view, NULL))
        nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
    live_view_close(&view);
    return EXIT_DONE;
}

static int run(const cli_arguments *arguments)
{
    int64_t pid;
    int result = jobs_read_pid(arguments->operands[0], &pid);
    if (result)
        return result;
    bool each_worker = cli_value(arguments, "each-worker");
    json_t *answers;
    if (jobs_ask(pid, json_pack("{ss sb}", "ask", "figures", "each_worker", each_worker), &answers))
        result = cli_complain(EXIT_FAILED, "%s", feed_error_message());
    else if (cli_value(arguments, "json"))
        result = cli_print_json(json_incref(answers));
    else if (!json_array_size(answers))
        result = cli_complain(EXIT_FAILED, "no loader of this user is running that listens; a "
                                           "program needs control: true, or FEEDLINE_CONTROL=1");
    else if (terminal_is_ours())
        result = watch(pid, each_worker);
    else
        live_print_jobs(stdout, answers, NULL, true);
    json_decref(answers);
    return result;
}

const cli_command cli_command_top = {
    "top", "[PID]", "Shows the loaders that are running, live, with keys to steer them.", top_flags,
    run};
