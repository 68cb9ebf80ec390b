/* A column's figures as JSON. jansson's calls take NULL for a part that could not be made, and then
 * fail themselves, so running out of memory is seen once, at the top. */
#include <string.h>

#include "ops/describe/figures.h"
#include "pipeline/base/array.h"
#include "pipeline/base/text.h"
#include "pipeline/parse/numeral.h"

static json_t *real_or_null(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}

static json_t *moments_json(const feed_moments *moments)
{
    return json_pack("{so so so so}", "mean", real_or_null(feed_moments_mean(moments)), "std",
                     real_or_null(feed_moments_deviation(moments)), "min",
                     real_or_null(moments->count ? moments->min : NAN), "max",
                     real_or_null(moments->count ? moments->max : NAN));
}

static json_t *whole_moments_json(const feed_moments *moments, int64_t least, int64_t greatest)
{
    return json_pack("{sf sf sI sI}", "mean", feed_moments_mean(moments), "std",
                     feed_moments_deviation(moments), "min", (json_int_t)least, "max",
                     (json_int_t)greatest);
}

static json_t *unless_failed(json_t *value, bool failed)
{
    if (failed)
        json_decref(value);
    return failed ? NULL : value;
}

static json_t *type_json(const feed_figures *figures)
{
    feed_text names = {0};
    for (feed_type type = 0; type <= FEED_TEXT; type++)
        if (figures->types >> type & 1)
            feed_text_add(&names, "%s%s", names.size ? " or " : "", feed_type_name(type));
    json_t *json = names.failed ? NULL : json_string(feed_text_get(&names));
    feed_text_free(&names);
    return json;
}

static json_t *shape_json(const feed_figures *figures)
{
    if (figures->rank == FEED_UNSET)
        return json_null();
    json_t *shape = json_array();
    bool failed = false;
    for (int i = 0; i < figures->rank; i++)
        failed |= json_array_append_new(
            shape, figures->shape[i] == FEED_UNSET ? json_null() : json_integer(figures->shape[i]));
    return unless_failed(shape, failed);
}

/* A list for each figure, so that `mean` and `std` can be handed on as they are. */
static json_t *features_json(const feed_figures *figures)
{
    int64_t elements = figures->numbers.count + figures->nans + figures->infinities;
    json_t *all = json_pack("{si s[] s[] s[] s[] s[]}", "axis", figures->feature_axis, "missing",
                            "mean", "std", "min", "max");
    bool failed = !all;
    for (size_t i = 0; !failed && i < figures->feature_count; i++) {
        const feed_moments *feature = &figures->features[i];
        json_t *own = moments_json(feature), *figure;
        const char *name;
        failed = json_object_set_new(
            own, "missing",
            json_integer(elements / (int64_t)figures->feature_count - feature->count));
        json_object_foreach (own, name, figure)
            failed |= json_array_append(json_object_get(all, name), figure);
        json_decref(own);
    }
    return unless_failed(all, failed);
}

static json_t *value_json(const feed_table_entry *entry, const feed_texts *classes)
{
    const char *bytes = entry->key + 1;
    size_t size = entry->size - 1;
    if (*entry->key == FEED_KEY_TEXT)
        return json_pack("{ss%}", "value", bytes, size);
    if (*entry->key == FEED_KEY_CUT_TEXT)
        return json_pack("{ss% sb}", "value", bytes, size - sizeof(uint64_t), "cut", true);
    union {
        int64_t whole;
        double real;
    } number;
    memcpy(&number, bytes, sizeof number);
    if (*entry->key == FEED_KEY_REAL)
        return json_pack("{sf}", "value", number.real);
    if (*entry->key == FEED_KEY_BOOL)
        return json_pack("{sb}", "value", number.whole != 0);
    if ((uint64_t)number.whole >= classes->count)
        return json_pack("{sI}", "value", (json_int_t)number.whole);
    feed_text name = {0};
    feed_text_add_printable(&name, classes->items[number.whole]);
    json_t *json = name.failed ? NULL
                               : json_pack("{sI ss}", "value", (json_int_t)number.whole, "class",
                                           feed_text_get(&name));
    feed_text_free(&name);
    return json;
}

static bool is_numeric(const feed_figures *figures)
{
    bool has_strings = figures->types >> FEED_BYTES;
    return !figures->has_words && (!has_strings || figures->numbers.count);
}

static bool is_null_word(const feed_table_entry *entry)
{
    const char *text = entry->key + 1;
    double number;
    return *entry->key == FEED_KEY_TEXT &&
           (feed_numeral_is_missing(text, entry->size - 1) ||
            (!feed_numeral_read(FEED_FLOAT64, text, entry->size - 1, FEED_DECIMAL_POINT, &number) &&
             isnan(number)));
}

/* Once some were forgotten, a value that is known to have come once says nothing. */
static json_t *commonest_json(feed_figures *figures, size_t top, const feed_texts *classes)
{
    feed_commonest *commonest = &figures->commonest;
    feed_commonest_rank(commonest);
    json_t *list = json_array();
    bool failed = false;
    json_int_t distinct = 0;
    for (size_t i = 0; i < commonest->table.count; i++) {
        const feed_common_value *value = &commonest->values[i];
        if (is_numeric(figures) && is_null_word(value->entry))
            continue;
        if ((size_t)distinct++ >= top || (commonest->has_forgotten && value->count == 1))
            continue;
        json_t *item = value_json(value->entry, classes);
        failed |= json_object_set_new(item, "count", json_integer(value->count));
        failed |= json_array_append_new(list, item);
    }
    return json_pack("{so so}", "distinct",
                     commonest->has_forgotten ? json_null() : json_integer(distinct), "commonest",
                     unless_failed(list, failed));
}

static bool add_numbers(json_t *json, const feed_figures *figures)
{
    const feed_moments *numbers = &figures->numbers;
    bool failed = json_object_update_new(
        json, figures->has_reals || !numbers->count
                  ? moments_json(numbers)
                  : whole_moments_json(numbers, figures->least, figures->greatest));
    if (figures->rank && figures->nans)
        failed |= json_object_set_new(json, "nan", json_integer(figures->nans));
    if (figures->infinities)
        failed |= json_object_set_new(json, "infinite", json_integer(figures->infinities));
    if (figures->features)
        failed |= json_object_set_new(json, "features", features_json(figures));
    return !failed;
}

json_t *feed_figures_json(feed_figures *figures, int64_t rows, size_t top,
                          const feed_texts *classes)
{
    bool numeric = is_numeric(figures);
    json_int_t count = figures->values - figures->blanks - (numeric ? figures->null_words : 0);
    json_t *json = json_pack("{so so sI sI}", "type", type_json(figures), "shape",
                             shape_json(figures), "count", count, "missing", rows - count);
    bool failed = numeric && !add_numbers(json, figures);
    const feed_moments *lengths = &figures->lengths;
    if (lengths->count &&
        (figures->rank ? *figures->shape == FEED_UNSET || figures->rank < 0 : !numeric))
        failed |= json_object_set_new(
            json, "length",
            whole_moments_json(lengths, (int64_t)lengths->min, (int64_t)lengths->max));
    if (figures->commonest.table.count || figures->commonest.has_forgotten)
        failed |= json_object_update_new(json, commonest_json(figures, top, classes));
    return unless_failed(json, failed);
}
