#include "live_page.h"

#include <string.h>

#include "progress.h"

enum { TEXT_WIDTH = 78, BAR_WIDTH = 16 };

static size_t stage_count(const json_t *loader)
{
    return json_array_size(json_object_get(loader, "stages"));
}

/* The view has the consumer at its top, so the stages stand in reverse. */
static const json_t *stage_at(const json_t *loader, size_t line)
{
    return json_array_get(json_object_get(loader, "stages"), stage_count(loader) - 1 - line);
}

static int depth_at(const json_t *loader, size_t line)
{
    return (int)jobs_number(stage_at(loader, line), "depth");
}

size_t live_find_stage(const json_t *answers, size_t index, live_choice *found)
{
    size_t count = 0, i, k;
    const json_t *job, *loader;
    *found = (live_choice){0};
    json_array_foreach (answers, i, job) {
        json_array_foreach (json_object_get(job, "loaders"), k, loader) {
            if (index >= count && index < count + stage_count(loader))
                *found = (live_choice){job, loader, stage_at(loader, index - count)};
            count += stage_count(loader);
        }
    }
    return count;
}

static bool has_later_sibling(const json_t *loader, size_t line, int depth)
{
    while (++line < stage_count(loader) && depth_at(loader, line) > depth)
        continue;
    return line < stage_count(loader) && depth_at(loader, line) == depth;
}

static void print_workers(FILE *to, const json_t *stage, int width)
{
    size_t i;
    const json_t *worker;
    json_array_foreach (json_object_get(stage, "each_worker"), i, worker)
        if (json_is_true(json_object_get(worker, "running")))
            fprintf(to, "  %*s worker %-4zu %10.0f rows, %.0f in, %.0f out\n", width, "", i + 1,
                    jobs_number(worker, "rows"), jobs_number(worker, "in_queue"),
                    jobs_number(worker, "out_queue"));
}

static void print_stage(FILE *to, const json_t *loader, size_t line, int width, bool chosen)
{
    const json_t *stage = stage_at(loader, line);
    int own_depth = depth_at(loader, line);
    double load = jobs_number(stage, "computing") + jobs_number(stage, "blocked");
    fputs(chosen ? "> " : "  ", to);
    for (int depth = 0; depth < own_depth; depth++)
        fputs(has_later_sibling(loader, line, depth) ? "│  " : "   ", to);
    fprintf(to, "%s%s%-*s%s %5.0f %-4s %11.0f  ",
            has_later_sibling(loader, line, own_depth) ? "├─ " : "└─ ", chosen ? "\033[1m" : "",
            width - 3 * (own_depth + 1), jobs_text(stage, "name"), chosen ? "\033[m" : "",
            jobs_number(stage, "workers"),
            json_is_true(json_object_get(stage, "automatic")) ? "auto" : "",
            jobs_number(stage, "rows_per_s"));
    print_bar(to, BAR_WIDTH, load);
    fprintf(to, " %3.0f%% %6.0f\n", 100 * load,
            jobs_number(stage, "skipped") + jobs_number(stage, "replaced"));
    if (chosen)
        print_workers(to, stage, width);
}

static void print_heading(FILE *to, const json_t *job, const json_t *loader)
{
    fprintf(to, "process %.0f", jobs_number(job, "pid"));
    if (jobs_number(loader, "world_size") > 1)
        fprintf(to, ", rank %.0f of %.0f", jobs_number(loader, "rank"),
                jobs_number(loader, "world_size"));
    fprintf(to, ", loader %s: epoch %.0f, batch %.0f", jobs_text(loader, "name"),
            jobs_number(loader, "epoch") + 1, jobs_number(loader, "step"));
    if (jobs_number(loader, "steps") > 0)
        fprintf(to, " of %.0f", jobs_number(loader, "steps"));
    fputs("\n", to);
}

static int name_width(const json_t *answers)
{
    int width = (int)strlen("consumer");
    live_choice at;
    for (size_t i = 0; i < live_find_stage(answers, i, &at); i++) {
        int own = 3 * ((int)jobs_number(at.stage, "depth") + 1) +
                  (int)strlen(jobs_text(at.stage, "name"));
        width = own > width ? own : width;
    }
    return width;
}

void live_print_jobs(FILE *to, const json_t *answers, const json_t *chosen, bool with_headings)
{
    int width = name_width(answers);
    size_t i, k;
    const json_t *job, *loader;
    fprintf(to, "  %-*s %10s %11s  %-*s %6s\n", width, "", "workers", "rows/s", BAR_WIDTH + 5,
            "load", "bad");
    json_array_foreach (answers, i, job) {
        const json_t *loaders = json_object_get(job, "loaders");
        if (!loaders)
            fprintf(to, "process %.0f: %s\n", jobs_number(job, "pid"), jobs_text(job, "error"));
        json_array_foreach (loaders, k, loader) {
            double busy = jobs_number(loader, "seconds") > 0
                              ? 1 - jobs_number(loader, "consumer_waiting")
                              : 0;
            if (with_headings || json_array_size(loaders) > 1)
                print_heading(to, job, loader);
            fprintf(to, "  %-*s %10s %11.0f  ", width, "consumer", "",
                    jobs_number(loader, "rows_per_s"));
            print_bar(to, BAR_WIDTH, busy);
            fprintf(to, " %3.0f%%\n", 100 * busy);
            for (size_t line = 0; line < stage_count(loader); line++)
                print_stage(to, loader, line, width, stage_at(loader, line) == chosen);
        }
    }
}

void live_print_paragraph(FILE *to, const char *text)
{
    while (*text) {
        const char *end = strlen(text) > TEXT_WIDTH ? memrchr(text, ' ', TEXT_WIDTH + 1) : NULL;
        int length = end ? (int)(end - text) : (int)strlen(text);
        fprintf(to, "%.*s\n", length, text);
        text += length + (end != NULL);
    }
}
