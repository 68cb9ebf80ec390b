#include "live.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "progress.h"
#include "terminal.h"

#define LOOK_SECONDS 0.03
#define DRAW_SECONDS 0.25

enum { LINES_AROUND_STAGES = 10, TEXT_WIDTH = 78, BAR_WIDTH = 16 };

/* The view has the consumer at its top, so the stages stand in reverse. */
static const feed_stage_stats *stage_at(const feed_stats *stats, size_t line)
{
    return stats->stages[stats->stage_count - 1 - line];
}

static bool has_later_sibling(const feed_stats *stats, size_t line, int depth)
{
    while (++line < stats->stage_count && stage_at(stats, line)->depth > depth)
        continue;
    return line < stats->stage_count && stage_at(stats, line)->depth == depth;
}

static void print_stage(FILE *to, const feed_stats *stats, size_t line, int width, bool chosen)
{
    const feed_stage_stats *stage = stage_at(stats, line);
    fputs(chosen ? "> " : "  ", to);
    for (int depth = 0; depth < stage->depth; depth++)
        fputs(has_later_sibling(stats, line, depth) ? "│  " : "   ", to);
    fprintf(to, "%s%s%-*s%s %5d %-4s %11.0f  ",
            has_later_sibling(stats, line, stage->depth) ? "├─ " : "└─ ", chosen ? "\033[1m" : "",
            width - 3 * (stage->depth + 1), stage->name, chosen ? "\033[m" : "", stage->workers,
            stage->automatic ? "auto" : "", stage->rows_per_s);
    print_bar(to, BAR_WIDTH, stage->computing + stage->blocked);
    fprintf(to, " %3.0f%% %6" PRId64 "\n", 100 * (stage->computing + stage->blocked),
            stage->skipped + stage->replaced);
}

static void print_paragraph(FILE *to, const char *text)
{
    while (*text) {
        const char *end = strlen(text) > TEXT_WIDTH ? memrchr(text, ' ', TEXT_WIDTH + 1) : NULL;
        int length = end ? (int)(end - text) : (int)strlen(text);
        fprintf(to, "%.*s\n", length, text);
        text += length + (end != NULL);
    }
}

static void print_view(FILE *to, const live_view *view, const feed_stats *stats, int64_t done,
                       int64_t total)
{
    char label[64];
    snprintf(label, sizeof label, "epoch %" PRId64 "/%" PRId64, view->epoch + 1, view->epochs);
    print_progress(to, label, done, total, cli_seconds() - view->epoch_began, NULL);

    int width = (int)strlen("consumer");
    for (size_t i = 0; i < stats->stage_count; i++) {
        int own = 3 * (stats->stages[i]->depth + 1) + (int)strlen(stats->stages[i]->name);
        width = own > width ? own : width;
    }
    double busy = stats->seconds > 0 ? 1 - stats->consumer_wait_seconds / stats->seconds : 0;
    fprintf(to, "\n\n  %-*s %10s %11s  %-*s %6s\n  %-*s %10s %11.0f  ", width, "", "workers",
            "rows/s", BAR_WIDTH + 5, "load", "bad", width, "consumer", "", stats->rows_per_s);
    print_bar(to, BAR_WIDTH, busy);
    fprintf(to, " %3.0f%%\n", 100 * busy);

    /* Where the terminal is too short for all stages, those around the chosen one show. */
    size_t room = terminal_lines() > LINES_AROUND_STAGES + 1
                      ? (size_t)terminal_lines() - LINES_AROUND_STAGES - 1
                      : 1;
    size_t first = view->chosen < room ? 0 : view->chosen - room + 1;
    for (size_t line = first; line < stats->stage_count && line < first + room; line++)
        print_stage(to, stats, line, width, line == view->chosen);
    fputs("\n", to);
    print_paragraph(to, view->problem[0] ? view->problem : stats->verdict);
    fputs("\033[2m↑ ↓ choose a stage   + - workers   a auto   q stop\033[m\n", to);
}

static void go_to_top(live_view *view)
{
    if (view->lines)
        fprintf(stderr, "\r\033[%dA", view->lines);
    view->lines = 0;
}

static void draw(live_view *view, const feed_stats *stats, int64_t done, int64_t total)
{
    char *text = NULL;
    size_t size;
    FILE *page = open_memstream(&text, &size);
    if (!page)
        return;
    print_view(page, view, stats, done, total);
    if (fclose(page) == 0) {
        go_to_top(view);
        for (char *rest = text, *line; (line = strsep(&rest, "\n")) && rest; view->lines++)
            fprintf(stderr, "%s\033[K\n", line);
        fputs("\033[J", stderr);
    }
    free(text);
}

static void obey(live_view *view, feed_loader *loader, const feed_stats *stats, int key)
{
    const char *name = stage_at(stats, view->chosen)->name;
    int status = FEED_OK;
    if (key == KEY_UP || key == 'k')
        view->chosen = (view->chosen + stats->stage_count - 1) % stats->stage_count;
    else if (key == KEY_DOWN || key == 'j' || key == '\t')
        view->chosen = (view->chosen + 1) % stats->stage_count;
    else if (key == '+' || key == '=' || key == KEY_RIGHT)
        status = feed_loader_add_workers(loader, name, 1);
    else if (key == '-' || key == KEY_LEFT)
        status = feed_loader_add_workers(loader, name, -1);
    else if (key == 'a')
        status = feed_loader_set_workers(loader, name, FEED_WORKERS_AUTO);
    snprintf(view->problem, sizeof view->problem, "%s", status ? feed_error_message() : "");
    view->drawn = 0;
}

void live_view_open(live_view *view, int64_t epochs)
{
    double now = cli_seconds();
    *view = (live_view){
        .wanted = isatty(STDERR_FILENO), .epochs = epochs, .epoch_began = now, .drawn = now};
}

bool live_view_update(live_view *view, feed_loader *loader, int64_t done)
{
    double now = view->wanted ? cli_seconds() : 0;
    if (now - view->looked < LOOK_SECONDS)
        return true;
    if (feed_loader_epoch(loader) != view->epoch) {
        view->epoch = feed_loader_epoch(loader);
        view->epoch_began = view->looked;
    }
    view->looked = now;
    if (terminal_was_suspended())
        view->lines = 0;
    if (!terminal_is_ours())
        return true;
    terminal_take();

    int key = terminal_key();
    feed_stats *stats;
    if ((key == KEY_NONE && now - view->drawn < DRAW_SECONDS) ||
        feed_loader_stats(loader, FEED_SPAN_RECENT, &stats))
        return key != 'q';
    if (key == KEY_NONE) {
        draw(view, stats, done, feed_loader_length(loader));
        view->drawn = now;
    }
    for (; key != KEY_NONE && key != 'q'; key = terminal_key())
        obey(view, loader, stats, key);
    feed_stats_free(stats);
    return key != 'q';
}

void live_view_close(live_view *view)
{
    if (view->lines && !terminal_was_suspended()) {
        go_to_top(view);
        fputs("\033[J", stderr);
    }
    terminal_release();
}
