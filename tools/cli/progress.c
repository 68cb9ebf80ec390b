#include "progress.h"

#include <inttypes.h>
#include <math.h>

#include "terminal.h"

#define REDRAW_SECONDS 0.1

void print_bar(FILE *to, int width, double share)
{
    for (int i = 0; i < width; i++)
        fputs(i < lround(share * width) ? "█" : "░", to);
}

static void print_time(FILE *to, double seconds)
{
    long whole = lround(fmax(0, fmin(seconds, 1e9)));
    if (whole >= 3600)
        fprintf(to, "%ld:%02ld:%02ld", whole / 3600, whole / 60 % 60, whole % 60);
    else
        fprintf(to, "%ld:%02ld", whole / 60, whole % 60);
}

/* `left` is in seconds, and not finite where it is unknown. */
static void print_progress(FILE *to, const char *label, int64_t done, int64_t total, double seconds,
                           double left, const char *note)
{
    fprintf(to, "%s  ", label);
    if (total > 0 && total != FEED_LENGTH_ENDLESS) {
        print_bar(to, 20, (double)done / (double)total);
        fprintf(to, "  %" PRId64 "/%" PRId64 "  ", done, total);
        if (isfinite(left)) {
            print_time(to, left);
            fputs(" left  ", to);
        }
    } else {
        fprintf(to, "%" PRId64 " in ", done);
        print_time(to, seconds);
        fputs("  ", to);
    }
    fputs(note ? note : "", to);
}

void print_run_progress(FILE *to, const run_progress *run)
{
    char label[64];
    snprintf(label, sizeof label, "epoch %" PRId64 "/%" PRId64, run->epoch + 1, run->epochs);
    double seconds = cli_seconds() - run->began;
    double ahead = (double)(run->epochs - run->epoch) * (double)run->steps - (double)run->step;
    print_progress(to, label, run->step, run->steps, seconds,
                   seconds * ahead / (double)run->steps_made, run->note);
}

void cli_progress_show(cli_progress *bar, const char *label, int64_t done, int64_t total,
                       const char *note)
{
    double now = cli_seconds();
    if (bar->began == 0)
        bar->began = now;
    if (now - bar->drawn < REDRAW_SECONDS)
        return;
    bar->drawn = now;
    if (!terminal_is_ours())
        return;
    char line[1024] = "";
    FILE *text = fmemopen(line, sizeof line - 1, "w");
    if (!text)
        return;
    double seconds = now - bar->began;
    print_progress(text, label, done, total, seconds, seconds * ((double)total / (double)done - 1),
                   note);
    fclose(text);
    /* Wrapping is off while it is drawn, so that a narrow terminal cuts the line. */
    fprintf(stderr, "\r\033[?7l%s\033[K\033[?7h", line);
}

void cli_progress_clear(cli_progress *bar)
{
    if (bar->drawn > 0 && terminal_is_ours())
        fputs("\r\033[K", stderr);
    *bar = (cli_progress){0};
}

static bool show_building(const char *task, int64_t done, int64_t total, void *bar)
{
    cli_progress_show(bar, task, done, total, NULL);
    return !cli_interrupted();
}

void cli_watch_building(cli_progress *bar)
{
    *bar = (cli_progress){.began = cli_seconds()};
    feed_build_set_watcher((feed_build_watcher){show_building, bar});
}

void cli_stop_watching(cli_progress *bar)
{
    feed_build_set_watcher((feed_build_watcher){0});
    cli_progress_clear(bar);
}
