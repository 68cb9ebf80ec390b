#include "ops/text/column.h"

#include "pipeline/base/utf8.h"

int feed_row_strings(const feed_row *row, const char *name, const feed_value **value)
{
    feed_column *column;
    int status = feed_row_need(row, name, &column);
    if (status)
        return status;
    *value = &column->value;
    if (!feed_type_is_string(column->value.type))
        return feed_fail(FEED_ERR_DATA, "column '%s' is %s, not text", name,
                         feed_value_describe(*value).text);
    return FEED_OK;
}

int feed_row_text(const feed_row *row, const char *name, feed_slice *text)
{
    const feed_value *value;
    int status = feed_row_strings(row, name, &value);
    if (status)
        return status;
    if (value->rank)
        return feed_fail(FEED_ERR_DATA, "column '%s' is %s, not one text%s", name,
                         feed_value_describe(value).text,
                         row->batch_size ? "; put this step before batch" : "");
    *text = feed_value_slice(value, 0);
    size_t valid =
        value->type == FEED_TEXT ? value->size : feed_utf8_valid_prefix(text->at, value->size);
    if (valid < value->size)
        return feed_fail(FEED_ERR_BAD_ROW, "column '%s' is not UTF-8 at byte %zu", name, valid);
    return FEED_OK;
}

int feed_row_text_list(const feed_row *row, const char *name, const feed_value **value)
{
    feed_column *column;
    int status = feed_row_need(row, name, &column);
    if (status)
        return status;
    const feed_value *list = *value = &column->value;
    if (list->rank != 1 || (list->shape[0] && !feed_type_is_string(list->type)))
        return feed_fail(FEED_ERR_DATA, "column '%s' is %s, not a list of texts", name,
                         feed_value_describe(list).text);
    for (size_t i = 0; list->type == FEED_BYTES && i < (size_t)list->shape[0]; i++) {
        feed_slice text = feed_value_slice(list, i);
        if (feed_utf8_valid_prefix(text.at, feed_slice_size(text)) < feed_slice_size(text))
            return feed_fail(FEED_ERR_BAD_ROW, "item %zu of column '%s' is not UTF-8", i, name);
    }
    return FEED_OK;
}

feed_slice feed_value_slice(const feed_value *value, size_t index)
{
    size_t size;
    const char *string = feed_value_string(value, index, &size);
    if (!size)
        string = "";
    return (feed_slice){string, string + size};
}

static bool is_blank(char byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

feed_slice feed_slice_cut_word(feed_slice *rest)
{
    while (rest->at < rest->end && is_blank(*rest->at))
        rest->at++;
    const char *start = rest->at;
    while (rest->at < rest->end && !is_blank(*rest->at))
        rest->at++;
    return (feed_slice){start, rest->at};
}
