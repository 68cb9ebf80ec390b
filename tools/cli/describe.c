/* feedline describe: figures of each column. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <jansson.h>

#include "cli.h"

static const cli_flag describe_flags[] = {
    {"top", "N", "how many of each column's commonest values to give (default 10)"},
    {"seed", "N", "the seed, in place of the spec's"},
    {"workers", "[STAGE=]N", "workers for one stage or for all: a number, or auto"},
    {"json", NULL, "print the figures as one JSON object, with those of every feature"},
    {0},
};

enum { FEATURES_SHOWN = 8, CHARACTERS_SHOWN = 40 };

static const char *const moments[] = {"mean", "std", "min", "max", NULL};

static int64_t integer_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static void print_number(const json_t *number)
{
    if (json_is_integer(number))
        printf("%" PRId64, (int64_t)json_integer_value(number));
    else if (json_is_real(number))
        printf("%.7g", json_real_value(number));
    else
        fputs(json_is_boolean(number) ? json_is_true(number) ? "true" : "false" : "-", stdout);
}

static void print_text(const json_t *string)
{
    const char *text = json_string_value(string);
    size_t size = 0, characters = 0;
    while (text[size] && ((text[size] & 0xc0) == 0x80 || characters++ < CHARACTERS_SHOWN))
        size++;
    char start[4 * CHARACTERS_SHOWN + 1];
    snprintf(start, sizeof start, "%.*s", (int)size, text);
    printf("\"%s%s\"", cli_printable(start), size < json_string_length(string) ? "..." : "");
}

static void print_heading(const char *name, const json_t *column)
{
    printf("\n%s: ", cli_printable(name));
    fputs(json_string_value(json_object_get(column, "type")), stdout);
    size_t i;
    json_t *shape = json_object_get(column, "shape"), *axis;
    json_array_foreach (shape, i, axis) {
        fputs(i ? ", " : "[", stdout);
        if (json_is_null(axis))
            putchar('?');
        else
            print_number(axis);
    }
    printf("%s\n  %-10s %" PRId64 ", %" PRId64 " missing", json_array_size(shape) ? "]" : "",
           "count", integer_at(column, "count"), integer_at(column, "missing"));
    if (integer_at(column, "nan"))
        printf(", %" PRId64 " NaN inside", integer_at(column, "nan"));
    if (integer_at(column, "infinite"))
        printf(", %" PRId64 " infinite", integer_at(column, "infinite"));
    if (json_is_integer(json_object_get(column, "distinct")))
        printf(", %" PRId64 " distinct", integer_at(column, "distinct"));
    putchar('\n');
}

static void print_moments(const char *title, const json_t *figures)
{
    if (!json_is_number(json_object_get(figures, "mean")))
        return;
    printf("  %-10s", title);
    for (const char *const *name = moments; *name; name++) {
        printf("%s %s ", name == moments ? "" : ",", *name);
        print_number(json_object_get(figures, *name));
    }
    putchar('\n');
}

static void print_features(const json_t *features)
{
    for (const char *const *name = moments; features && *name; name++) {
        const json_t *list = json_object_get(features, *name);
        printf("  %-10s %-4s", name == moments ? "features" : "", *name);
        for (size_t i = 0; i < json_array_size(list) && i < FEATURES_SHOWN; i++) {
            fputs(i ? ", " : " ", stdout);
            print_number(json_array_get(list, i));
        }
        if (json_array_size(list) > FEATURES_SHOWN)
            printf(", and %zu more", json_array_size(list) - FEATURES_SHOWN);
        putchar('\n');
    }
}

static void print_commonest(const json_t *column)
{
    const char *bound = json_is_null(json_object_get(column, "distinct")) ? "at least " : "";
    size_t i;
    json_t *list = json_object_get(column, "commonest"), *item;
    json_array_foreach (list, i, item) {
        const json_t *value = json_object_get(item, "value"),
                     *class = json_object_get(item, "class");
        if (!i && integer_at(item, "count") == 1 && !class) /* then none is common */
            return;
        if (i)
            fputs(", ", stdout);
        else
            printf("  %-10s ", "commonest");
        if (class)
            fputs(json_string_value(class), stdout);
        else
            (json_is_string(value) ? print_text : print_number)(value);
        printf(" (%s%" PRId64 ")", bound, integer_at(item, "count"));
    }
    if (i)
        putchar('\n');
}

static int print_description(const char *text)
{
    json_t *all = json_loads(text, JSON_ALLOW_NUL, NULL), *column;
    if (!all)
        return cli_complain(EXIT_FAILED, "out of memory");
    printf("%" PRId64 " row%s\n", integer_at(all, "rows"), integer_at(all, "rows") == 1 ? "" : "s");
    const char *name;
    json_object_foreach (json_object_get(all, "columns"), name, column) {
        print_heading(name, column);
        print_moments("numbers", column);
        print_moments("length", json_object_get(column, "length"));
        print_features(json_object_get(column, "features"));
        print_commonest(column);
    }
    json_decref(all);
    return EXIT_DONE;
}

static int watch(int64_t rows, void *bar)
{
    cli_progress_show(bar, "reading", rows, FEED_LENGTH_UNKNOWN, "");
    return cli_interrupted() ? FEED_ERR_CANCELLED : FEED_OK;
}

static void mention_bad_rows(feed_loader *loader)
{
    feed_stats *stats = NULL;
    if (!feed_loader_stats(loader, FEED_SPAN_RUN, &stats) && (stats->skipped || stats->replaced))
        cli_complain(EXIT_DONE,
                     "bad rows: %" PRId64 " skipped, %" PRId64
                     " replaced; feedline check lists them",
                     stats->skipped, stats->replaced);
    feed_stats_free(stats);
}

static int describe(const cli_arguments *arguments)
{
    char *options = NULL, *text = NULL;
    feed_loader *loader = NULL;
    cli_progress bar = {0};
    int result = cli_writer_options(arguments, "describe", &options);
    if (!result)
        result = cli_open_loader(arguments, NULL, &loader);
    if (!result) {
        int status = feed_loader_describe(loader, options, watch, &bar, &text);
        cli_progress_clear(&bar);
        result = cli_report(status);
    }
    if (!result && cli_value(arguments, "json"))
        puts(text);
    else if (!result)
        result = print_description(text);
    if (!result)
        mention_bad_rows(loader);
    feed_free(text);
    feed_loader_free(loader);
    free(options);
    return result;
}

const cli_command cli_command_describe = {
    "describe",
    "SPEC|DATA",
    "Gives each column's count, missing, mean, range and commonest values.",
    describe_flags,
    describe,
    .decodes_images = true};
