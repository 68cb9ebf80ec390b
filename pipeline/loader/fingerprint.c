#include "pipeline/loader/fingerprint.h"

#include "pipeline/exec/stage.h"

static int hash_ops(feed_transform *const *ops, size_t count, uint64_t *hash)
{
    int status = FEED_OK;
    *hash = feed_mix(*hash, count);
    for (size_t i = 0; !status && i < count; i++) {
        if (ops[i]->identity)
            *hash = feed_mix(*hash, ops[i]->identity);
        status = feed_config_hash(&ops[i]->config, hash);
        if (!status)
            status = hash_ops(ops[i]->ops, ops[i]->op_count, hash);
    }
    return status;
}

static const feed_cursor *input_of(const feed_cursor *cursor, size_t index)
{
    return (cursor->dataset->mix_order ? cursor->inputs[0] : cursor)->inputs[index];
}

static int add_node(const feed_cursor *cursor, feed_fingerprint *print)
{
    const feed_dataset *dataset = cursor->dataset;
    print->tree = feed_mix(print->tree, dataset->input_count);
    int status = feed_config_hash(&dataset->config, &print->tree);
    if (!status)
        status = hash_ops(dataset->ops, dataset->op_count, &print->tree);
    if (cursor->batch_rows)
        print->batches = feed_mix(print->batches, (uint64_t)cursor->batch_rows);
    if (dataset->def->source) {
        for (size_t i = 0; i < FEED_SAMPLES; i++)
            print->samples[i] += dataset->samples[i];
        print->rows += dataset->selection ? (uint64_t)dataset->records : 0;
        print->files =
            feed_mix(feed_mix(print->files, dataset->identity), (uint64_t)dataset->records);
    }
    for (size_t i = 0; !status && i < dataset->input_count; i++)
        status = add_node(input_of(cursor, i), print);
    return status;
}

int feed_fingerprint_take(const feed_cursor *root, feed_fingerprint *print)
{
    *print = (feed_fingerprint){0};
    return add_node(root, print);
}

void feed_fingerprint_modes(const feed_cursor *root, feed_text *out)
{
    const feed_dataset *dataset = root->dataset;
    for (size_t i = 0; i < dataset->input_count; i++)
        feed_fingerprint_modes(input_of(root, i), out);
    if (dataset->def->source || dataset->def->yield)
        feed_text_append(out, feed_on_error_names[feed_stage_mode(dataset, root->run->on_error)],
                         1);
}
