#include "live.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "live_page.h"
#include "terminal.h"

#define LOOK_SECONDS 0.03
#define DRAW_SECONDS 0.25

enum { LINES_AROUND_STAGES = 9 };

/* Where the terminal is too short for the lines under the first, those around the chosen one show.
 */
static void print_window(FILE *to, const char *text)
{
    int room = terminal_lines() > LINES_AROUND_STAGES ? terminal_lines() - LINES_AROUND_STAGES : 1;
    int chosen = 0, count = 0;
    for (const char *at = text; *at; at = strchr(at, '\n') + 1, count++)
        chosen = *at == '>' ? count : chosen;
    int first = chosen - room / 4 < count - room ? chosen - room / 4 : count - room;
    first = first < 1 ? 1 : first;
    count = 0;
    for (const char *at = text; *at; at = strchr(at, '\n') + 1, count++)
        if (!count || (count >= first && count < first + room))
            fprintf(to, "%.*s\n", (int)strcspn(at, "\n"), at);
}

static void print_view(FILE *to, const live_view *view, const run_progress *run,
                       const json_t *answers, const live_choice *chosen)
{
    if (run) {
        print_run_progress(to, run);
        fputs("\n\n", to);
    }
    char *text = NULL;
    FILE *jobs = open_memstream(&text, &(size_t){0});
    if (jobs)
        live_print_jobs(jobs, answers, chosen->stage, !run);
    if (jobs && !fclose(jobs))
        print_window(to, text);
    free(text);
    fputs("\n", to);
    live_print_paragraph(to, view->problem[0]        ? view->problem
                             : chosen->loader || run ? jobs_text(chosen->loader, "verdict")
                                                     : "No loader is running that listens.");
    fprintf(to, "\033[2m↑ ↓ choose a stage   + - workers   a auto   w each worker   q %s\033[m\n",
            run ? "stop" : "quit");
}

static void go_to_top(live_view *view)
{
    if (view->lines)
        fprintf(stderr, "\r\033[%dA", view->lines);
    view->lines = 0;
}

static void draw(live_view *view, const run_progress *run, const json_t *answers,
                 const live_choice *chosen)
{
    char *text = NULL;
    size_t size;
    FILE *page = open_memstream(&text, &size);
    if (!page)
        return;
    print_view(page, view, run, answers, chosen);
    if (fclose(page) == 0) {
        go_to_top(view);
        for (char *rest = text, *line; (line = strsep(&rest, "\n")) && rest; view->lines++)
            fprintf(stderr, "%s\033[K\n", line);
        fputs("\033[J", stderr);
    }
    free(text);
}

static void steer(live_view *view, const live_choice *chosen, const char *how, int workers)
{
    json_t *answers, *request = json_pack("{ss sO sO si}", "ask", "workers", "loader",
                                          json_object_get(chosen->loader, "name"), "stage",
                                          json_object_get(chosen->stage, "name"), how, workers);
    int64_t pid = view->pid == ALL_JOBS ? (int64_t)jobs_number(chosen->job, "pid") : view->pid;
    int status = jobs_ask(pid, request, &answers);
    snprintf(view->problem, sizeof view->problem, "%s",
             status ? feed_error_message() : jobs_text(json_array_get(answers, 0), "error"));
    json_decref(answers);
}

static void obey(live_view *view, const json_t *answers, int key)
{
    live_choice chosen;
    size_t count = live_find_stage(answers, view->chosen, &chosen);
    view->problem[0] = '\0';
    view->drawn = 0;
    if (!chosen.stage)
        return;
    if (key == KEY_UP || key == 'k')
        view->chosen = (view->chosen + count - 1) % count;
    else if (key == KEY_DOWN || key == 'j' || key == '\t')
        view->chosen = (view->chosen + 1) % count;
    else if (key == '+' || key == '=' || key == KEY_RIGHT)
        steer(view, &chosen, "add", 1);
    else if (key == '-' || key == KEY_LEFT)
        steer(view, &chosen, "add", -1);
    else if (key == 'a')
        steer(view, &chosen, "set", FEED_WORKERS_AUTO);
    else if (key == 'w')
        view->each_worker = !view->each_worker;
}

void live_view_open(live_view *view, int64_t pid)
{
    *view = (live_view){pid, .wanted = isatty(STDERR_FILENO),
                        .drawn = pid == FEED_THIS_PROCESS ? cli_seconds() : 0};
}

bool live_view_update(live_view *view, const run_progress *run)
{
    double now = view->wanted ? cli_seconds() : 0;
    if (now - view->looked < LOOK_SECONDS)
        return true;
    view->looked = now;
    if (terminal_was_suspended())
        view->lines = 0;
    if (!terminal_is_ours())
        return true;
    terminal_take();

    int key = terminal_key();
    if (key == 'q' || (key == KEY_NONE && now - view->drawn < DRAW_SECONDS))
        return key != 'q';
    json_t *answers;
    jobs_ask(view->pid, json_pack("{ss sb}", "ask", "figures", "each_worker", view->each_worker),
             &answers);
    live_choice chosen;
    if (view->chosen >= live_find_stage(answers, view->chosen, &chosen))
        live_find_stage(answers, view->chosen = 0, &chosen);
    if (key == KEY_NONE) {
        draw(view, run, answers, &chosen);
        view->drawn = cli_seconds();
    }
    for (; key != KEY_NONE && key != 'q'; key = terminal_key())
        obey(view, answers, key);
    json_decref(answers);
    return key != 'q';
}

void live_view_wipe(live_view *view)
{
    if (view->lines && !terminal_was_suspended()) {
        go_to_top(view);
        fputs("\033[J", stderr);
    }
    view->lines = 0;
}

void live_view_close(live_view *view)
{
    live_view_wipe(view);
    terminal_release();
}
