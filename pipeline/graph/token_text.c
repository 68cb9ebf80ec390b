#include "pipeline/graph/token_text.h"

#include <inttypes.h>
#include <stdlib.h>

#include "pipeline/graph/transform.h"
#include "pipeline/parse/numeral.h"

/* *id is FEED_UNSET until a tokenizer has been asked. */
static int ask_transforms(feed_transform *const *ops, size_t count, const char *text, int64_t *id)
{
    for (size_t i = 0; i < count; i++) {
        int64_t own = *id;
        int status =
            ops[i]->def->find_token ? ops[i]->def->find_token(ops[i], text, &own) : FEED_OK;
        if (status)
            return status;
        if (*id != FEED_UNSET && own != *id)
            return feed_fail(FEED_ERR_INVALID,
                             "'%.80s' is %" PRId64 " to one tokenizer before this step, and "
                             "%" PRId64 " to another; give the id",
                             text, *id, own);
        *id = own;
        if ((status = ask_transforms(ops[i]->ops, ops[i]->op_count, text, id)))
            return status;
    }
    return FEED_OK;
}

static int ask_dataset(const feed_dataset *dataset, const char *text, int64_t *id)
{
    int status = FEED_OK;
    for (size_t i = 0; !status && i < dataset->input_count; i++)
        status = ask_dataset(dataset->inputs[i], text, id);
    return status ? status : ask_transforms(dataset->ops, dataset->op_count, text, id);
}

static bool any_finds_tokens(feed_transform *const *ops, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (ops[i]->def->find_token || any_finds_tokens(ops[i]->ops, ops[i]->op_count))
            return true;
    return false;
}

bool feed_tokens_are_known(const feed_dataset *dataset)
{
    for (size_t i = 0; i < dataset->input_count; i++)
        if (feed_tokens_are_known(dataset->inputs[i]))
            return true;
    return any_finds_tokens(dataset->ops, dataset->op_count);
}

int feed_token_settle(const feed_dataset *dataset, char **value)
{
    if (!feed_numeral_option(FEED_FLOAT64, *value, &(double){0}))
        return FEED_OK;
    int64_t id = FEED_UNSET;
    int status = ask_dataset(dataset, *value, &id);
    if (status)
        return status;
    if (id == FEED_UNSET)
        return feed_fail(FEED_ERR_INVALID,
                         "'%.80s' is not a number, and no step before this one has a tokenizer "
                         "that could know it as a token; give the number",
                         *value);
    feed_text text = {0};
    char *number;
    feed_text_add(&text, "%" PRId64, id);
    if ((status = feed_text_finish(&text, &number)))
        return status;
    free(*value);
    *value = number;
    return FEED_OK;
}
