/* Messages, and opening and reading a spec's loader. */
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <jansson.h>

#include "cli.h"

enum { POLL_MS = 50 };

int cli_complain(int status, const char *format, ...)
{
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "feedline: %s\n", cli_printable(text));
    return status;
}

const char *cli_printable(const char *text)
{
    feed_error_set(FEED_ERR_INVALID, text, 0); /* which escapes it */
    return feed_error_message();
}

json_t *cli_json_real(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

int cli_print_json(json_t *value)
{
    bool failed = !value || json_dumpf(value, stdout, JSON_REAL_PRECISION(6));
    json_decref(value);
    putchar('\n');
    return failed ? cli_complain(EXIT_FAILED, "cannot write the result as JSON") : EXIT_DONE;
}

int cli_report(int status)
{
    if (status >= 0)
        return EXIT_DONE;
    if (cli_interrupted())
        return cli_complain(EXIT_INTERRUPTED, "interrupted");
    bool wrong_call = status == FEED_ERR_INVALID || status == FEED_ERR_NOT_FOUND;
    return cli_complain(wrong_call ? EXIT_USAGE : EXIT_FAILED, "%s", feed_error_message());
}

int cli_next(feed_loader *loader, feed_row **batch)
{
    int status = FEED_ERR_TIMEOUT;
    *batch = NULL;
    while (status == FEED_ERR_TIMEOUT)
        status = cli_interrupted() ? FEED_ERR_CANCELLED : feed_loader_next(loader, POLL_MS, batch);
    return status;
}

int cli_read_workers(const char *setting, cli_workers *out)
{
    const char *sign = strrchr(setting, '='), *count = sign ? sign + 1 : setting;
    char *end;
    long workers = strtol(count, &end, 10);
    if (!strcmp(count, "auto"))
        workers = FEED_WORKERS_AUTO;
    else if (*end || workers < 1 || workers > FEED_MAX_WORKERS || sign == setting)
        return cli_complain(EXIT_USAGE,
                            "workers are given as [STAGE=]N, with N from 1 to %d or auto, not '%s'",
                            FEED_MAX_WORKERS, setting);
    snprintf(out->stage, sizeof out->stage, "%.*s", sign ? (int)(sign - setting) : 0, setting);
    out->count = (int)workers;
    return EXIT_DONE;
}

int cli_check_seed(const cli_arguments *arguments)
{
    const char *seed = cli_value(arguments, "seed");
    if (!seed || (*seed && !seed[strspn(seed, "0123456789")]))
        return EXIT_DONE;
    return cli_complain(EXIT_USAGE, "--seed takes a whole number from 0 up, not '%s'", seed);
}

int cli_open_loader(const cli_arguments *arguments, const char *options, feed_loader **loader)
{
    const char *seed = cli_value(arguments, "seed");
    int result = cli_check_seed(arguments);
    if (result)
        return result;
    char all[1024];
    snprintf(all, sizeof all, seed ? "%s | seed=%s" : "%s", options ? options : "", seed);

    feed_spec *spec;
    *loader = NULL;
    cli_progress bar;
    cli_watch_building(&bar);
    result = cli_read_input(arguments, &spec);
    int status = result ? FEED_OK : feed_spec_loader(spec, NULL, all, loader);
    cli_stop_watching(&bar);
    result = result ? result : cli_report(status);
    feed_spec_free(spec);
    cli_workers wish = {0};
    for (const char *const *setting = cli_values(arguments, "workers"); !result && *setting;
         setting++)
        if (!(result = cli_read_workers(*setting, &wish)))
            result = cli_report(
                feed_loader_set_workers(*loader, *wish.stage ? wish.stage : NULL, wish.count));
    if (result) {
        feed_loader_free(*loader);
        *loader = NULL;
    }
    return result;
}

double cli_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
