/* The loader of `feedline check`: the spec's tree, built again without all that would make it miss
 * a row, meet one twice, or stop at a bad one. */
#include <stdio.h>
#include <stdlib.h>

#include "pipeline/base/array.h"
#include "pipeline/graph/build.h"
#include "pipeline/graph/source.h"
#include "pipeline/loader/loader.h"
#include "spec/document.h"

extern const feed_dataset_def feed_operator_map, feed_source_parquet, feed_source_records,
    feed_source_tar;

static const char *const choose_rows[] = {"shuffle", "weights", NULL};
static const char *const lose_rows[] = {"on_error", "max_errors", "drop_last", NULL};
static const char *const divide_rows[] = {"rank", "world_size", "shard", "epoch_batches", NULL};

/* Says if any of the options was given. */
static bool forget(feed_config *copy, const char *const *names)
{
    bool any = false;
    for (; *names; names++)
        any |= feed_config_forget(copy, *names);
    return any;
}

static bool has(const feed_dataset *node, feed_trait trait)
{
    return node->def->traits & trait;
}

typedef struct {
    feed_transform *each_file; /* or NULL */
    bool paired;               /* a `zip` above needs each row to stay in its place */
    bool decoded;              /* a step above decodes images */
    bool reordered;            /* the result: rows do not come as they would in training */
} rebuilding;

static bool is_left_out(const feed_dataset *node, const rebuilding *how)
{
    if (has(node, FEED_REPEATS))
        return !how->paired || node->nominal.length == FEED_LENGTH_ENDLESS;
    /* Of rows in random order, any may be among those that are taken. */
    if (has(node, FEED_CUTS))
        return !how->paired && how->reordered;
    return has(node, FEED_SAME_ROWS);
}

static int copy_node(const feed_dataset *node, feed_dataset *const *inputs, rebuilding *how,
                     feed_dataset **out)
{
    feed_config config = node->config;
    const feed_dataset_def *def = node->def->in_turn ? node->def->in_turn : node->def;
    how->reordered |= forget(&config, choose_rows);
    forget(&config, lose_rows);
    feed_dataset_parts parts = {NULL,
                                def == node->def ? &config : NULL,
                                inputs,
                                node->input_count,
                                node->ops,
                                node->op_count,
                                .checking = true};
    if (how->paired && (def->source || def->yield))
        parts.options = node->nominal.batched ? "on_error=error" : "on_error=replace";
    return feed_dataset_new(def, parts, out);
}

static bool decodes(feed_transform *const *ops, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (ops[i]->def->decodes_images || decodes(ops[i]->ops, ops[i]->op_count))
            return true;
    return false;
}

#define TRIAL_COLUMN "decoded for check"

static int drop_trial(feed_row *row, void *user)
{
    feed_row_remove(row, TRIAL_COLUMN);
    return FEED_OK;
}

/* A stage of the check's own, which leaves the labels as they are. */
static int add_stage(feed_dataset **data, feed_transform *const *ops, size_t count,
                     const char *options)
{
    feed_classes classes = (*data)->classes;
    int status = feed_dataset_stack(
        data, &feed_operator_map,
        (feed_dataset_parts){options, .ops = ops, .op_count = count, .checking = true});
    if (!status)
        (*data)->classes = classes;
    return status;
}

/* A file is no good image for having that name. The row goes on with its bytes, as it would. */
static int add_trial_decode(feed_dataset **data, const rebuilding *how)
{
    feed_transform *ops[2] = {0};
    int status = feed_transform_create("decode_image", "output=" TRIAL_COLUMN, &ops[0]);
    if (!status)
        status = feed_transform_callback("check", (feed_callback){drop_trial}, &ops[1]);
    if (!status)
        status = add_stage(data, ops, FEED_COUNT(ops), how->paired ? "on_error=replace" : NULL);
    feed_transform_unref(ops[0]);
    feed_transform_unref(ops[1]);
    return status;
}

/* The decoding of one column, for the rows in which it holds a file. */
typedef struct {
    const char *column;
    feed_transform *decode;
    feed_chain chain;
} column_trial;

static int try_column(feed_row *row, void *user)
{
    const column_trial *trial = user;
    const feed_value *value = feed_row_find(row, trial->column);
    if (!value || value->type != FEED_BYTES || value->rank)
        return FEED_OK;
    int status = feed_chain_apply(&trial->chain, row, row->work, NULL);
    return status ? status : drop_trial(row, NULL);
}

static void free_column_trial(void *user)
{
    column_trial *trial = user;
    feed_chain_destroy(&trial->chain);
    feed_transform_unref(trial->decode);
    free(trial);
}

static int make_column_trial(const char *column, feed_transform **out)
{
    column_trial *trial = calloc(1, sizeof *trial);
    if (!trial)
        return feed_fail_nomem();
    trial->column = column;
    char options[128];
    snprintf(options, sizeof options, "column=%s | output=" TRIAL_COLUMN " | exif=false", column);
    int status = feed_transform_create("decode_image", options, &trial->decode);
    if (!status)
        status = feed_chain_build(&trial->chain, &trial->decode, 1, NULL, false);
    if (!status)
        return feed_transform_callback("check",
                                       (feed_callback){try_column, trial, free_column_trial}, out);
    free_column_trial(trial);
    return status;
}

/* With no step to say what the bytes of such a source are, their column's name does. */
static bool may_hold_images(const feed_dataset *tree)
{
    return tree->def == &feed_source_parquet || tree->def == &feed_source_records ||
           tree->def == &feed_source_tar;
}

static int add_column_trials(feed_dataset **data)
{
    static const char *const columns[] = {"image", "jpg", "jpeg", "png",  "webp",
                                          "gif",   "tif", "tiff", "bmp",  "pbm",
                                          "pgm",   "ppm", "avif", "heic", "jxl"};
    feed_transform *ops[FEED_COUNT(columns)] = {0};
    int status = FEED_OK;
    for (size_t i = 0; !status && i < FEED_COUNT(ops); i++)
        status = make_column_trial(columns[i], &ops[i]);
    if (!status)
        status = add_stage(data, ops, FEED_COUNT(ops), NULL);
    for (size_t i = 0; i < FEED_COUNT(ops); i++)
        feed_transform_unref(ops[i]);
    return status;
}

static int rebuild(const feed_dataset *node, rebuilding *how, feed_dataset **out)
{
    feed_dataset **inputs = calloc(node->input_count + 1, sizeof *inputs);
    if (!inputs)
        return feed_fail_nomem();
    int status = FEED_OK;
    for (size_t i = 0; !status && i < node->input_count; i++) {
        rebuilding below = {.each_file = how->each_file,
                            .paired = how->paired ||
                                      (has(node, FEED_PAIRS) && !node->inputs[i]->nominal.drops),
                            .decoded = how->decoded || decodes(node->ops, node->op_count)};
        status = rebuild(node->inputs[i], &below, &inputs[i]);
        how->reordered |= below.reordered;
    }
    if (!status && is_left_out(node, how))
        *out = feed_dataset_ref(inputs[0]);
    else if (!status)
        status = copy_node(node, inputs, how, out);
    if (!status && how->each_file && node->def->source && node->def->source->whole_files)
        status = add_stage(out, &how->each_file, 1, "name=each_file | on_error=error");
    if (!status && has(node, FEED_GIVES_IMAGES) && !how->decoded)
        status = add_trial_decode(out, how);
    how->reordered |= has(node, FEED_REORDERS);
    for (size_t i = 0; i < node->input_count; i++)
        feed_dataset_unref(inputs[i]);
    free(inputs);
    return status;
}

static int open_as_one_rank(const feed_spec *spec, feed_dataset *data, const char *more,
                            feed_loader **out)
{
    feed_config config;
    int status = feed_spec_loader_config(spec, NULL, &config);
    forget(&config, divide_rows);
    if (!status)
        status = feed_config_set(&config, more);
    if (!status)
        status = feed_loader_open_with(data, &config, NULL, out);
    feed_config_free(&config);
    return status;
}

static int open_checker(const feed_spec *spec, const char *key, feed_transform *each_file,
                        feed_loader **out)
{
    feed_dataset *written = NULL, *rebuilt = NULL;
    feed_loader *trial = NULL;
    int status = out ? feed_spec_dataset(spec, key, &written) : feed_fail_null();
    if (!status) /* a spec that cannot run as it is written must not pass */
        status = open_as_one_rank(spec, written, "shard=none", &trial);
    feed_loader_free(trial);
    if (!status)
        status = rebuild(written, &(rebuilding){each_file}, &rebuilt);
    if (!status && may_hold_images(written))
        status = add_column_trials(&rebuilt);
    if (!status)
        status = open_as_one_rank(spec, rebuilt, "shard=none | on_error=skip", out);
    feed_dataset_unref(written);
    feed_dataset_unref(rebuilt);
    return status;
}

int feed_spec_checker(const feed_spec *spec, const char *key, feed_loader **out)
{
    return open_checker(spec, key, NULL, out);
}

int feed_spec_checker_with(const feed_spec *spec, const char *key, feed_callback each_file,
                           feed_loader **out)
{
    feed_transform *op = NULL;
    int status = feed_transform_callback("check", each_file, &op);
    if (!status)
        status = open_checker(spec, key, op, out);
    feed_transform_unref(op);
    return status;
}

static int64_t count_left_out(const feed_dataset *node)
{
    int64_t files = (int64_t)node->left_out;
    for (size_t i = 0; i < node->input_count; i++)
        files += count_left_out(node->inputs[i]);
    return files;
}

int64_t feed_loader_files_left_out(const feed_loader *loader)
{
    return loader ? count_left_out(feed_loader_dataset(loader)) : 0;
}
