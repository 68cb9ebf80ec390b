/* feedline train: trains a spec's model, and says how it went. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <jansson.h>

#include "training.h"

static const cli_flag train_flags[] = {
    {"epochs", "N", "epochs to train, in place of the spec's"},
    {"seed", "N", "the seed, in place of the spec's"},
    {"save", "FILE", "write a checkpoint after each epoch, and on Ctrl-C"},
    {"resume", "FILE", "go on with the run that wrote this checkpoint"},
    {"weights", "FILE", "begin a new run from the weights in this file"},
    {"except", "LAYERS", "with --weights: layers, such as a new head, that are not loaded"},
    {"workers", "[STAGE=]N", "workers for one stage or for all: a number, or auto"},
    {"summary", NULL, "print the layers in detail, and do not train"},
    {"json", NULL, "print the figures as one JSON object"},
    {0},
};

typedef struct {
    cli_training *job;
    json_t *epochs; /* with --json */
    int64_t last_epoch, planned_epochs;
    bool interrupted;
} report;

static void print_score(const char *prefix, const feed_score *score)
{
    printf("%sloss %.4f", prefix, score->loss);
    if (!isnan(score->accuracy))
        printf("  %saccuracy %.2f%%", prefix, 100 * score->accuracy);
}

static void mention_bad_rows(const char *data, const feed_score *score)
{
    if (score->bad_rows)
        cli_complain(EXIT_DONE,
                     "bad rows in the %s data: %" PRId64
                     " skipped or replaced; feedline check lists them",
                     data, score->bad_rows);
}

static int note_epoch(report *out, const feed_progress *now)
{
    if (!out->last_epoch)
        mention_bad_rows("validation", &now->valid);
    out->last_epoch = now->epoch;
    out->planned_epochs = now->epochs;
    if (out->epochs) {
        json_t *epoch = json_pack(
            "{sI sf so so so so so}", "epoch", (json_int_t)now->epoch, "seconds", now->seconds,
            "loss", cli_json_real(now->train.loss), "accuracy", cli_json_real(now->train.accuracy),
            "valid_loss", cli_json_real(now->valid.loss), "valid_accuracy",
            cli_json_real(now->valid.accuracy), "learning_rate", cli_json_real(now->learning_rate));
        return json_array_append_new(out->epochs, epoch)
                   ? feed_error_set(FEED_ERR_NOMEM, "out of memory", 0)
                   : FEED_OK;
    }
    printf("epoch %" PRId64 "/%" PRId64 "  %.2f s  ", now->epoch, now->epochs, now->seconds);
    print_score("", &now->train);
    if (now->valid.rows) {
        fputs("  ", stdout);
        print_score("valid ", &now->valid);
    }
    puts(now->valid.rows && now->best ? "  best" : "");
    fflush(stdout);
    return FEED_OK;
}

static int watch(feed_handle model, const feed_progress *now, void *user)
{
    report *out = user;
    cli_training *job = out->job;
    run_progress *run = &job->progress;
    bool ended = now->kind == FEED_EPOCH_END;
    pthread_mutex_lock(&job->lock);
    run->epoch = now->epoch - (!ended || now->epoch == now->epochs);
    run->epochs = now->epochs;
    run->step = ended ? 0 : now->step;
    run->steps = ended                                             ? now->step
                 : now->steps == FEED_LENGTH_UNKNOWN && run->steps ? run->steps
                                                                   : now->steps;
    run->steps_made += !ended;
    snprintf(run->note, sizeof run->note, "loss %.4f", now->train.loss);
    if (ended)
        live_view_wipe(&job->view);
    int status = ended ? note_epoch(out, now) : FEED_OK;
    pthread_mutex_unlock(&job->lock);
    return status;
}

static bool is_same_file(const char *first, const char *second)
{
    struct stat a, b;
    return first && second && !stat(first, &a) && !stat(second, &b) && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

/* Takes the quotes off an option's text, in place. */
static char *unquoted(char *text)
{
    if (*text != '"')
        return text;
    char *to = text;
    for (const char *at = text + 1; at[1]; at++) {
        at += *at == '\\';
        *to++ = *at;
    }
    *to = '\0';
    return text;
}

static int check_weights_stay(feed_handle model, const char *weights)
{
    static const char *const outputs[] = {"save", "save_best"};
    int result = EXIT_DONE;
    for (size_t i = 0; !result && i < sizeof outputs / sizeof *outputs; i++) {
        char *path = NULL;
        if (!(result = cli_report(feed_handle_get(model, outputs[i], &path))) &&
            is_same_file(weights, unquoted(path)))
            result = cli_complain(EXIT_USAGE,
                                  "--weights is an input of this run, and would be lost; give %s "
                                  "another name, or go on with --resume",
                                  outputs[i]);
        feed_free(path);
    }
    return result;
}

/* Flags that stand for the model's options of the same name. */
static int write_options(const cli_arguments *arguments, char **options)
{
    static const char *const flags[] = {"epochs", "seed", "save", "resume"};
    int64_t ignored;
    int result = cli_number(arguments, "epochs", 1, &ignored);
    if (result || (result = cli_check_seed(arguments)))
        return result;
    if (cli_value(arguments, "resume") && cli_value(arguments, "weights"))
        return cli_complain(EXIT_USAGE, "give --resume or --weights, not both");
    if (cli_value(arguments, "except") && !cli_value(arguments, "weights"))
        return cli_complain(EXIT_USAGE, "--except needs --weights, the file to load the rest from");
    size_t size;
    FILE *text = open_memstream(options, &size);
    if (!text)
        return cli_complain(EXIT_FAILED, "out of memory");
    for (size_t i = 0; !result && i < sizeof flags / sizeof *flags; i++) {
        const char *value = cli_value(arguments, flags[i]);
        char *quoted = NULL;
        if (value && !(result = cli_report(feed_option_quote(value, &quoted))))
            fprintf(text, "%s=%s | ", flags[i], quoted);
        feed_free(quoted);
    }
    return fclose(text) && !result ? cli_complain(EXIT_FAILED, "out of memory") : result;
}

/* The flag may be repeated, and each may hold a list. */
static int load_weights(const cli_arguments *arguments, feed_handle model)
{
    const char *const *lists = cli_values(arguments, "except");
    char *except = NULL, *loaded = NULL;
    size_t size;
    FILE *text = open_memstream(&except, &size);
    for (size_t i = 0; text && lists[i]; i++)
        fprintf(text, "%s%s", i ? "," : "", lists[i]);
    int result = !text || fclose(text)
                     ? cli_complain(EXIT_FAILED, "out of memory")
                     : cli_report(feed_model_load_except(model, cli_value(arguments, "weights"),
                                                         except, &loaded));
    if (!result)
        fprintf(cli_value(arguments, "json") ? stderr : stdout, "%s\n\n", loaded);
    feed_free(loaded);
    free(except);
    return result;
}

static int set_workers(const cli_arguments *arguments, feed_handle model)
{
    int result = EXIT_DONE;
    cli_workers wish;
    for (const char *const *at = cli_values(arguments, "workers"); !result && *at; at++)
        if (!(result = cli_read_workers(*at, &wish)))
            result = cli_report(
                feed_model_set_workers(model, *wish.stage ? wish.stage : NULL, wish.count));
    return result;
}

static int train(feed_handle model, bool from_weights, report *out)
{
    int status = feed_model_set_monitor(model, (feed_monitor){watch, out, .every = 1});
    cli_training_show(out->job, true);
    if (!status)
        status = feed_model_run(model, NULL);
    cli_training_show(out->job, false);
    if (status != FEED_ERR_CANCELLED)
        return status < 0 && cli_interrupted()
                   ? cli_complain(EXIT_FAILED, "%s", feed_error_message())
                   : cli_report(status);
    char *path = NULL;
    if (!feed_handle_get(model, "save", &path) && *path)
        cli_complain(0, "interrupted; to go on, add --resume %s%s", path,
                     from_weights ? " in place of --weights" : "");
    else
        cli_complain(0, "interrupted; nothing was saved, since there was no --save");
    feed_free(path);
    return EXIT_INTERRUPTED;
}

static int print_json(const report *out, const feed_score *test, const feed_stats *stats)
{
    char *figures;
    int status = feed_stats_json(stats, &figures);
    if (status)
        return cli_report(status);
    json_t *object = json_pack(
        "{sO so so so}", "epochs", out->epochs, "test_loss", cli_json_real(test->loss),
        "test_accuracy", cli_json_real(test->accuracy), "loader", json_loads(figures, 0, NULL));
    bool failed = json_dumpf(object, stdout, JSON_REAL_PRECISION(7));
    putchar('\n');
    json_decref(object);
    feed_free(figures);
    return failed ? cli_complain(EXIT_FAILED, "cannot write the figures") : EXIT_DONE;
}

static int print_table(const report *out, const feed_score *test, const feed_stats *stats)
{
    char *table;
    int status = feed_stats_table(stats, &table);
    if (status)
        return cli_report(status);
    if (!out->last_epoch && !out->interrupted)
        puts("The run in the checkpoint is complete; raise --epochs to train further.");
    else if (out->last_epoch < out->planned_epochs && !out->interrupted)
        puts("Stopped early, since the last epochs brought no improvement.");
    if (test->rows) {
        print_score("test ", test);
        printf("  on %" PRId64 " rows\n", test->rows);
    }
    if (stats->batches)
        printf("\n%s\n", table);
    feed_free(table);
    return EXIT_DONE;
}

static int print_outcome(feed_handle model, bool has_test, const report *out)
{
    feed_score test = {NAN, NAN};
    feed_stats *stats = NULL;
    int status = feed_model_stats(model, &stats);
    int result = cli_report(status);
    if (!result && has_test && feed_model_evaluate(model, NULL, NULL, &test))
        result = cli_interrupted()
                     ? cli_complain(EXIT_INTERRUPTED,
                                    "interrupted in the test, after training had ended")
                     : cli_complain(EXIT_FAILED, "the test data: %s", feed_error_message());
    mention_bad_rows("test", &test);
    if (!result)
        result = (out->epochs ? print_json : print_table)(out, &test, stats);
    feed_stats_free(stats);
    return result;
}

static int print_summary(feed_handle model, bool detailed)
{
    char *text = NULL;
    int result = cli_report(feed_model_summary(model, detailed, &text));
    if (!result)
        printf("%s\n%s", text, detailed ? "" : "\n");
    feed_free(text);
    fflush(stdout);
    return result;
}

static int run(const cli_arguments *arguments)
{
    static const char *const needed[] = {"train", "model", "optimizer", NULL};
    char *options = NULL;
    cli_training job = {0};
    report out = {&job};
    bool json = cli_value(arguments, "json"), only_summary = cli_value(arguments, "summary");
    int result = write_options(arguments, &options);
    if (!result)
        result = cli_training_open(&job, arguments->operands[0], needed, options, FEED_ALL_ROLES);
    if (!result && cli_value(arguments, "weights"))
        result = load_weights(arguments, job.model);
    /* A run that began now would stop at once, and save over an older checkpoint. */
    if (!result && cli_interrupted())
        result = cli_report(FEED_ERR_CANCELLED);
    if (!result && !only_summary)
        result = check_weights_stay(job.model, cli_value(arguments, "weights"));
    if (!result)
        result = set_workers(arguments, job.model);
    if (!result && (only_summary || !json))
        result = print_summary(job.model, only_summary);
    if (!result && json && !(out.epochs = json_array()))
        result = cli_complain(EXIT_FAILED, "out of memory");
    if (!result && !only_summary) {
        result = train(job.model, cli_value(arguments, "weights"), &out);
        if ((out.interrupted = result == EXIT_INTERRUPTED))
            print_outcome(job.model, false, &out);
        else if (!result)
            result = print_outcome(job.model, feed_spec_has(job.spec, "test"), &out);
    }
    cli_training_close(&job);
    json_decref(out.epochs);
    free(options);
    return result;
}

const cli_command cli_command_train = {
    "train", "SPEC", "Trains the spec's model, and scores it on the test data.", train_flags, run};
