#include "ops/text/example_row.h"

#include <string.h>

#include "ops/batching/collate.h"
#include "ops/text/packing.h"
#include "pipeline/graph/origin.h"
#include "pipeline/parse/numeral.h"

typedef struct {
    const feed_example_row_opts *opts;
    const feed_rows *examples;
    feed_row *row;
    feed_work *work;
} joining;

static const feed_value *ids_of(const joining *job, size_t example)
{
    return feed_row_find(&job->examples->items[example], job->opts->column);
}

static size_t tokens_of(const joining *job, size_t example)
{
    return (size_t)FEED_MIN(ids_of(job, example)->shape[0], job->opts->length);
}

static bool runs_along(const feed_value *value, const feed_value *ids)
{
    return value && value->rank && !feed_type_is_string(value->type) &&
           value->shape[0] == ids->shape[0];
}

/* A value without a column's name is the pad token, which means nothing in the other columns. */
static const char *find_pad(const feed_example_row_opts *opts, const char *name)
{
    for (size_t i = 0; i < opts->pad.count; i++)
        if (opts->pad.items[i].key && !strcmp(opts->pad.items[i].key, name))
            return opts->pad.items[i].value;
    const char *pad = strcmp(name, opts->column) ? feed_pad_of_role(name, true)
                                                 : feed_pairs_find(&opts->pad, name);
    return pad ? pad : "0";
}

/* Adds a column of the row's length, with the type and the further axes of `like`. */
static int add_column(const joining *job, const char *name, const feed_value *like,
                      feed_value *made)
{
    int64_t shape[FEED_MAX_RANK];
    memcpy(shape, like->shape, sizeof shape);
    shape[0] = job->opts->length;
    int status = feed_work_tensor(job->work, like->type, like->rank, shape, made);
    return status ? status : feed_row_append(job->row, name, made);
}

static int pad_from(const joining *job, const char *name, const feed_value *made, size_t used)
{
    uint64_t element = 0;
    if (feed_numeral_option(made->type, find_pad(job->opts, name), &element))
        return feed_fail_at(FEED_ERR_DATA, "pad: column '%s' is %s", name,
                            feed_type_name(made->type));
    feed_pad_fill((char *)made->data + used, made->size - used, &element,
                  feed_type_size(made->type));
    return FEED_OK;
}

static int check_alike(const joining *job, size_t example, const char *name, const feed_value *like)
{
    const feed_row *row = &job->examples->items[example];
    const feed_value *own = feed_row_find(row, name), *ids = ids_of(job, example);
    if (!runs_along(own, ids))
        feed_error_format("column '%s' is %s here, beside ids of %s, and in other examples it has "
                          "an entry for each id; mend it, or leave it out with drop",
                          name, own ? feed_value_describe(own).text : "missing",
                          feed_value_describe(ids).text);
    else if (own->type != like->type || own->rank != like->rank ||
             memcmp(own->shape + 1, like->shape + 1, (size_t)(own->rank - 1) * sizeof(int64_t)) !=
                 0)
        feed_error_format("column '%s' is %s here, and %s in another example; give it one type, "
                          "with cast, and one shape after the first axis",
                          name, feed_value_describe(own).text, feed_value_describe(like).text);
    else
        return FEED_OK;
    return feed_row_blame(row, FEED_ERR_DATA);
}

static int pack_column(const joining *job, const char *name, const feed_value *like)
{
    feed_value made;
    int status = add_column(job, name, like, &made);
    size_t used = 0;
    for (size_t i = 0; !status && i < job->examples->count; i++) {
        if ((status = check_alike(job, i, name, like)))
            break;
        size_t size = made.size / (size_t)job->opts->length * tokens_of(job, i);
        if (size)
            memcpy((char *)made.data + used, feed_row_find(&job->examples->items[i], name)->data,
                   size);
        used += size;
    }
    return status ? status : pad_from(job, name, &made, used);
}

/* The padding counts as one more example, which keeps it apart from the last. */
static int add_positions_and_labels(const joining *job)
{
    const feed_value list = {FEED_INT64, 1};
    feed_value positions, labels;
    int status = add_column(job, "position_ids", &list, &positions);
    if (status || (status = add_column(job, "labels", &list, &labels)))
        return status;
    size_t at = 0;
    for (size_t i = 0; i < job->examples->count; i++) {
        const feed_value *ids = ids_of(job, i), *own;
        if ((status = feed_packing_find_labels(&job->examples->items[i], ids, &own)))
            return feed_row_blame(&job->examples->items[i], status);
        size_t count = tokens_of(job, i);
        feed_packing_write_positions((int64_t *)positions.data + at, count);
        feed_packing_write_labels((int64_t *)labels.data + at, own ? own : ids, count);
        at += count;
    }
    feed_packing_write_positions((int64_t *)positions.data + at, (size_t)job->opts->length - at);
    return pad_from(job, "labels", &labels, at * sizeof(int64_t));
}

/* A model that is given this mask no longer keeps the examples apart by their positions, so it is
 * left behind. That loses nothing while it is all ones. */
static int check_attention_mask(const feed_row *example, const feed_value *mask)
{
    for (size_t i = 0, count = feed_value_count(mask); i < count; i++)
        if (feed_value_real(mask, i) == 0)
            return feed_row_blame(example, feed_fail(FEED_ERR_DATA,
                                                     "its attention_mask has zeros, so it is "
                                                     "padded already; pack unpadded examples"));
    return FEED_OK;
}

static int pack_others(const joining *job, size_t example)
{
    const feed_row *row = &job->examples->items[example];
    const feed_value *ids = ids_of(job, example);
    int status = FEED_OK;
    for (const feed_column *own = row->columns; !status && own < row->columns + row->count; own++) {
        if (!runs_along(&own->value, ids) || feed_row_column(job->row, own->name))
            continue;
        status = strcmp(own->name, "attention_mask") ? pack_column(job, own->name, &own->value)
                                                     : check_attention_mask(row, &own->value);
    }
    return status;
}

int feed_example_row_join(const feed_cursor *cursor, feed_rows *examples, feed_row *row,
                          feed_work *work)
{
    const joining job = {feed_dataset_opts(cursor->dataset), examples, row, work};
    int status = pack_column(&job, job.opts->column, ids_of(&job, 0));
    if (!status)
        status = add_positions_and_labels(&job);
    for (size_t i = 0; !status && i < examples->count; i++)
        status = pack_others(&job, i);
    for (size_t i = 0; !status && i < job.opts->pad.count; i++) {
        const char *name = job.opts->pad.items[i].key;
        if (name && !feed_row_column(row, name))
            status = feed_fail(FEED_ERR_DATA, "pad: no column '%s' has an entry for each id", name);
    }
    return status;
}
