/* Following a column up its tree, to undo the arithmetic that was done to its pixels. */
#include <string.h>

#include "pipeline/loader/loader.h"

enum { CHANNELS = 4 };

/* An element x of the result was x * factor + offset in `column`, where the walk has come to. */
typedef struct {
    const char *column;
    double factor[CHANNELS], offset[CHANNELS];
    bool found;
    bool normalized; /* just after this point, so if the column is uint8 here it was also scaled */
} trail;

static bool is(const feed_config *config, const char *name)
{
    return !strcmp(config->entry->name, name);
}

/* The field of an option, or NULL if there is none of that name and type. */
static const void *field(const feed_config *config, const char *name, feed_option_type type)
{
    const feed_option *option;
    for (size_t i = 0; (option = feed_entry_option(config->entry, i)); i++)
        if (option->type == type && !strcmp(option->name, name))
            return (const char *)config->values + option->offset;
    return NULL;
}

static void then(trail *t, size_t channel, double factor, double offset)
{
    t->factor[channel] *= factor;
    t->offset[channel] = t->offset[channel] * factor + offset;
    t->found = true;
}

static void undo_transform(trail *t, const feed_config *op)
{
    const char *const *column = field(op, "column", FEED_OPT_TEXT);
    const char *const *output = field(op, "output", FEED_OPT_TEXT);
    if (!column || !output || !*column || strcmp(*output ? *output : *column, t->column) != 0)
        return;
    t->column = *column;

    const int *dtype = field(op, "dtype", FEED_OPT_CHOICE);
    const double *factor = field(op, "factor", FEED_OPT_REAL);
    const double *offset = field(op, "offset", FEED_OPT_REAL);
    const feed_reals *mean = field(op, "mean", FEED_OPT_REALS);
    const feed_reals *std = field(op, "std", FEED_OPT_REALS);
    if (is(op, "normalize") && mean && std) {
        for (size_t c = 0; c < CHANNELS; c++)
            then(t, c, std->items[c % std->count], mean->items[c % mean->count]);
        t->normalized = true;
    } else if (dtype && *dtype != FEED_UINT8) {
        t->normalized = false;
    }
    for (size_t c = 0; is(op, "scale") && factor && offset && *factor != 0 && c < CHANNELS; c++)
        then(t, c, 1 / *factor, -*offset / *factor);
}

static void undo_rename(trail *t, const feed_pairs *names)
{
    for (size_t i = 0; names && i < names->count; i++) {
        if (!strcmp(names->items[i].value, t->column)) {
            t->column = names->items[i].key;
            return;
        }
    }
}

/* Of several inputs, the first that touches the column speaks for all. */
static trail follow(trail t, const feed_dataset *node)
{
    for (size_t i = node->op_count; i-- > 0;)
        undo_transform(&t, &node->ops[i]->config);
    if (is(&node->config, "rename"))
        undo_rename(&t, field(&node->config, "columns", FEED_OPT_PAIRS));
    bool found = t.found;
    t.found = false;
    trail best = t;
    for (size_t i = 0; !best.found && i < node->input_count; i++)
        best = follow(t, node->inputs[i]);
    best.found |= found;
    return best;
}

int feed_loader_levels(const feed_loader *loader, const char *column, double factor[4],
                       double offset[4])
{
    if (!loader || !column || !factor || !offset)
        return feed_fail_null();
    trail t = follow((trail){column, {1, 1, 1, 1}}, loader->dataset);
    for (size_t c = 0; c < CHANNELS; c++) {
        factor[c] = t.factor[c] * (t.normalized ? UINT8_MAX : 1);
        offset[c] = t.offset[c] * (t.normalized ? UINT8_MAX : 1);
    }
    return FEED_OK;
}
