/* feedline predict: a trained model's outputs for some data, as JSON lines. */
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include <jansson.h>

#include "training.h"

static const cli_flag predict_flags[] = {{0}};

enum { FLOAT_DIGITS = 9, LONGEST_TEXT = 4096 };

/* The part of a tensor from axis `axis` on that begins at element `start`, as nested lists. */
static json_t *numbers(const feed_value *value, int axis, size_t start, size_t count)
{
    if (axis == value->rank)
        return value->type >= FEED_FLOAT16 ? cli_json_real(feed_value_real(value, start))
                                           : json_integer(feed_value_int(value, start));
    json_t *list = json_array();
    size_t each = count / (size_t)value->shape[axis];
    for (size_t i = 0; list && i < (size_t)value->shape[axis]; i++) {
        if (json_array_append_new(list, numbers(value, axis + 1, start + i * each, each))) {
            json_decref(list);
            list = NULL;
        }
    }
    return list;
}

/* What is needed to put a model's outputs into words. */
typedef struct {
    feed_handle model;
    char *losses; /* one for each output, or one for all */
} reader;

static bool classifies(const char *losses, size_t output)
{
    for (const char *comma; output-- > 0 && (comma = strchr(losses, ','));)
        losses = comma + 1;
    return !strncmp(losses, "cross_entropy", strlen("cross_entropy"));
}

/* The model's class names are those of its first classifier. */
static json_t *describe_output(const reader *how, const feed_row *outputs, size_t index, size_t row)
{
    const feed_value *output = feed_row_value(outputs, index);
    size_t count = feed_value_count(output) / (size_t)output->shape[0], best = 0, first = 0;
    json_t *all = numbers(output, 1, row * count, count);
    if (!classifies(how->losses, index) || output->rank != 2)
        return json_pack("{so}", "output", all);
    const float *scores = (const float *)output->data + row * count;
    for (size_t i = 0; i < count; i++) {
        if (isnan(scores[i]))
            return json_pack("{sn so}", "prediction", "output", all);
        best = scores[i] > scores[best] ? i : best;
    }
    while (!classifies(how->losses, first))
        first++;
    char *name = NULL;
    if (index == first)
        feed_model_class_name(how->model, best, &name);
    json_t *json =
        json_pack("{ss* sI so}", "class", name, "prediction", (json_int_t)best, "output", all);
    feed_free(name);
    return json;
}

/* Columns with one number or text in a row, such as a label or a path, say which row it is. */
static bool add_columns(json_t *line, const feed_row *batch, size_t row)
{
    bool failed = false;
    for (size_t i = 0; !failed && i < feed_row_columns(batch); i++) {
        const feed_value *value = feed_row_value(batch, i);
        if (value->rank != 1 || value->type == FEED_BYTES || (size_t)value->shape[0] <= row)
            continue;
        size_t size = 0;
        const char *text = value->type == FEED_TEXT ? feed_value_string(value, row, &size) : NULL;
        if (size <= LONGEST_TEXT)
            failed =
                json_object_set_new(line, feed_row_name(batch, i),
                                    text ? json_stringn(text, size) : numbers(value, 1, row, 1));
    }
    return failed;
}

static bool print_line(const feed_row *batch, const feed_row *outputs, size_t row,
                       const reader *how)
{
    json_t *line = json_object();
    bool failed = add_columns(line, batch, row), several = feed_row_columns(outputs) > 1;
    json_t *by_name = several ? json_object() : NULL;
    for (size_t i = 0; !failed && i < feed_row_columns(outputs); i++) {
        json_t *output = describe_output(how, outputs, i, row);
        failed = several ? json_object_set_new(by_name, feed_row_name(outputs, i), output)
                         : json_object_update_new(line, output);
    }
    failed |= several && json_object_set_new(line, "outputs", by_name);
    failed =
        failed || json_dumpf(line, stdout, JSON_REAL_PRECISION(FLOAT_DIGITS)) || putchar('\n') < 0;
    json_decref(line);
    return failed;
}

static int predict_all(const reader *how, feed_loader *loader)
{
    int status;
    bool failed = false;
    feed_row *batch;
    while (!failed && (status = cli_next(loader, &batch)) == FEED_OK) {
        feed_row *outputs = NULL;
        failed = (status = feed_model_predict_batch(how->model, batch, &outputs));
        for (int64_t row = 0; !failed && row < feed_row_batch_size(batch); row++)
            failed = print_line(batch, outputs, (size_t)row, how);
        feed_row_free(outputs);
        feed_row_free(batch);
    }
    return status ? cli_report(status) : cli_complain(EXIT_FAILED, "cannot write the predictions");
}

/* Lines that are missing, or that are another row's, must not pass unnoticed. */
static int mention_bad_rows(feed_loader *loader)
{
    feed_stats *stats = NULL;
    int result = cli_report(feed_loader_stats(loader, FEED_SPAN_RUN, &stats));
    if (!result && stats->skipped + stats->replaced)
        cli_complain(EXIT_DONE, "bad rows: %" PRId64 " skipped, %" PRId64 " replaced",
                     stats->skipped, stats->replaced);
    feed_stats_free(stats);
    return result;
}

/* A safetensors file begins with a small 64-bit number and then a brace, as no text does. */
static bool is_checkpoint(const char *path)
{
    const char *dot = strrchr(path, '.');
    struct stat facts;
    char start[9] = {0};
    FILE *file = !stat(path, &facts) && S_ISREG(facts.st_mode) ? fopen(path, "rbe") : NULL;
    bool found = file && fread(start, sizeof start, 1, file) && !memcmp(start + 4, "\0\0\0\0{", 5);
    if (file)
        fclose(file);
    return found || (dot && !strcmp(dot, ".safetensors"));
}

static int open_whole(const cli_arguments *arguments, cli_training *job)
{
    cli_arguments rest = *arguments;
    rest.operands[0] = arguments->operands[1];
    if (is_checkpoint(rest.operands[0]))
        return cli_complain(EXIT_USAGE, "both are checkpoints; give one, and then the data");
    int result = cli_report(feed_model_open(arguments->operands[0], NULL, &job->model));
    feed_dataset *data = NULL;
    cli_progress bar;
    cli_watch_building(&bar);
    if (!result)
        result = cli_read_input(&rest, &job->spec);
    if (!result && !feed_spec_has(job->spec, "pipeline") && feed_spec_has(job->spec, "test"))
        result = cli_complain(EXIT_USAGE, "to predict a spec's test data, give the spec first and "
                                          "then the checkpoint");
    if (!result)
        result = cli_report(feed_spec_dataset(job->spec, "pipeline", &data));
    if (!result)
        result = cli_report(feed_model_prepare(job->model, &data, NULL));
    cli_stop_watching(&bar);
    if (!result)
        result = cli_report(feed_model_set_dataset(job->model, FEED_TEST, data,
                                                   feed_spec_loader_options(job->spec)));
    feed_dataset_unref(data);
    return result;
}

static int run(const cli_arguments *arguments)
{
    static const char *const needed[] = {"test", "model", NULL};
    const char *first = arguments->operands[0];
    cli_training job = {0};
    feed_loader *loader = NULL;
    int result = EXIT_DONE;
    if (is_checkpoint(first))
        result = open_whole(arguments, &job);
    else if (!(result = cli_training_open(&job, first, needed, NULL, 1U << FEED_TEST)))
        result = cli_report(feed_model_load(job.model, arguments->operands[1]));
    reader how = {job.model};
    if (!result)
        result = cli_report(feed_handle_get(job.model, "loss", &how.losses));
    if (!result)
        result = cli_report(feed_model_test_loader(job.model, &loader));
    if (!result)
        result = predict_all(&how, loader);
    if (!result)
        result = mention_bad_rows(loader);
    feed_loader_free(loader);
    feed_free(how.losses);
    cli_training_close(&job);
    return result;
}

const cli_command cli_command_predict = {
    "predict", "MODEL|SPEC DATA|WEIGHTS",
    "Prints a checkpoint's predictions for data, or those for a spec's test data, as JSON lines.",
    predict_flags, run};
