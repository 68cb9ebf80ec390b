/* feedline check: reads all of a spec's data, lists the bad rows and duplicate files, and sums up
 * the good. */
#include <inttypes.h>
#include <pthread.h>

#include "check_duplicates.h"
#include "check_summary.h"

static const cli_flag check_flags[] = {
    {"json", NULL, "print the result as one JSON object"},
    {0},
};

static const char *const dataset_keys[] = {"pipeline", "train", "valid", "test", NULL};

typedef struct {
    bool json;
    const char *key; /* of the dataset that is being read */
    json_t *datasets;
    int64_t rows;
    duplicates files;
    char error[2048]; /* what stopped a dataset before its end */

    pthread_mutex_t lock; /* guards what follows, and the terminal */
    cli_progress bar;
    int64_t bad;
    json_t *bad_rows;
    bool out_of_memory;
} checking;

static void list_bad_row(const feed_bad_row *row, void *user)
{
    checking *self = user;
    pthread_mutex_lock(&self->lock);
    self->bad++;
    if (self->json) {
        self->out_of_memory |= json_array_append_new(
            self->bad_rows, json_pack("{ss ss ss ss}", "dataset", self->key, "stage", row->stage,
                                      "origin", row->origin, "message", row->message));
    } else {
        double began = self->bar.began;
        cli_progress_clear(&self->bar);
        self->bar.began = began;
        printf("%s: %s\n", row->origin, row->message);
    }
    pthread_mutex_unlock(&self->lock);
}

static int drain(checking *self, feed_loader *loader, json_t *summary)
{
    feed_row *batch;
    int status = feed_loader_on_bad_row(loader, list_bad_row, self);
    while (!status && !(status = cli_next(loader, &batch))) {
        if (!summary_add(summary, batch))
            status = feed_error_set(FEED_ERR_NOMEM, "out of memory", 0);
        feed_row_free(batch);
        char note[32];
        pthread_mutex_lock(&self->lock);
        snprintf(note, sizeof note, "%" PRId64 " bad", self->bad);
        cli_progress_show(&self->bar, self->key, summary_rows(summary), FEED_LENGTH_UNKNOWN, note);
        pthread_mutex_unlock(&self->lock);
    }
    return status;
}

static int check_dataset(checking *self, const feed_spec *spec)
{
    feed_loader *loader;
    int status = feed_spec_checker_with(spec, self->key,
                                        (feed_callback){duplicates_note, &self->files}, &loader);
    if (status)
        return cli_report(status);
    int64_t bad = self->bad;
    json_t *summary = summary_new(feed_loader_classes(loader));
    status = json_object_set_new(self->datasets, self->key, summary)
                 ? feed_error_set(FEED_ERR_NOMEM, "out of memory", 0)
                 : drain(self, loader, summary);
    int64_t left_out = feed_loader_files_left_out(loader);
    feed_loader_free(loader);
    cli_progress_clear(&self->bar);
    if (status == FEED_ERR_NOMEM || status == FEED_ERR_CANCELLED)
        return cli_report(status);
    if (status < 0) {
        snprintf(self->error, sizeof self->error, "%s", feed_error_message());
        cli_complain(EXIT_FAILED, "%s could not be read to its end: %s", self->key, self->error);
    }

    bad = self->bad - bad;
    self->rows += summary_rows(summary);
    self->out_of_memory |= json_object_set_new(summary, "bad", json_integer(bad));
    self->out_of_memory |= json_object_set_new(summary, "left_out", json_integer(left_out));
    if (!self->json) {
        printf("%s%s: %" PRId64 " good row%s, %" PRId64 " bad%s\n", bad ? "\n" : "", self->key,
               summary_rows(summary), summary_rows(summary) == 1 ? "" : "s", bad,
               status < 0 ? ", before it stopped" : "");
        summary_print(summary);
        if (left_out)
            printf("  %" PRId64 " file%s left out, by `extensions` or `unlisted`\n", left_out,
                   left_out == 1 ? "" : "s");
    }
    return EXIT_DONE;
}

static int check(const cli_arguments *arguments)
{
    checking self = {.json = cli_value(arguments, "json"),
                     .datasets = json_object(),
                     .bad_rows = json_array(),
                     .files.lock = PTHREAD_MUTEX_INITIALIZER,
                     .lock = PTHREAD_MUTEX_INITIALIZER};
    feed_spec *spec;
    int result = cli_read_input(arguments, &spec);
    bool trains = feed_spec_has(spec, "train");
    for (const char *const *key = dataset_keys; !result && (self.key = *key); key++)
        if (feed_spec_has(spec, *key) || (key == dataset_keys && !trains))
            result = check_dataset(&self, spec);
    json_t *copies = result ? NULL : duplicates_find(&self.files);
    if (!result && (self.out_of_memory || !copies))
        result = cli_complain(EXIT_FAILED, "out of memory");
    if (!result && !self.json)
        duplicates_print(copies);
    if (!result && self.json)
        result = cli_print_json(json_pack("{sI sI sO sO sO ss?}", "rows", (json_int_t)self.rows,
                                          "bad", (json_int_t)self.bad, "bad_rows", self.bad_rows,
                                          "duplicates", copies, "datasets", self.datasets, "error",
                                          *self.error ? self.error : NULL));
    feed_spec_free(spec);
    duplicates_free(&self.files);
    json_decref(copies);
    json_decref(self.datasets);
    json_decref(self.bad_rows);
    return !result && (self.bad || *self.error) ? EXIT_FAILED : result;
}

const cli_command cli_command_check = {
    "check",     "SPEC|DATA", "Reads everything, and lists every bad row and duplicate file.",
    check_flags, check,       .decodes_images = true};
