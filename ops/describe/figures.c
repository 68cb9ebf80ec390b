#include "ops/describe/figures.h"

#include <stdlib.h>
#include <string.h>

#include <xxhash.h>

#include "ops/text/column.h"
#include "pipeline/base/array.h"
#include "pipeline/base/error.h"
#include "pipeline/base/utf8.h"
#include "pipeline/parse/numeral.h"

enum { MOST_CHANNELS = 4 };

/* One row's elements or strings within a value. */
typedef struct {
    const feed_value *value;
    size_t first, count;
    int rank;
    const int64_t *shape;
} part;

static void add_real(feed_figures *figures, double number)
{
    figures->nans += isnan(number) != 0;
    figures->infinities += isinf(number) != 0;
    feed_moments_add(&figures->numbers, number);
}

static void add_int(feed_figures *figures, int64_t number)
{
    bool first = !figures->numbers.count;
    figures->least = first ? number : FEED_MIN(figures->least, number);
    figures->greatest = first ? number : FEED_MAX(figures->greatest, number);
    feed_moments_add(&figures->numbers, (double)number);
}

static double add_element(feed_figures *figures, const feed_value *value, size_t index)
{
    bool is_real = feed_type_is_real(value->type);
    int64_t whole = is_real ? 0 : feed_value_int(value, index);
    if (!is_real && (value->type != FEED_UINT64 || ((uint64_t *)value->data)[index] <= INT64_MAX)) {
        add_int(figures, whole);
        return (double)whole;
    }
    double number = feed_value_real(value, index);
    figures->has_reals = true;
    add_real(figures, number);
    return number;
}

static int count_key(feed_figures *figures, char kind, const void *bytes, size_t size)
{
    char key[1 + FEED_LONGEST_COMMON_TEXT + sizeof(uint64_t)] = {kind};
    size_t kept = size;
    if (size > FEED_LONGEST_COMMON_TEXT) {
        uint64_t hash = XXH3_64bits(bytes, size);
        key[0] = FEED_KEY_CUT_TEXT;
        kept = feed_utf8_valid_prefix(bytes, FEED_LONGEST_COMMON_TEXT);
        memcpy(key + 1 + kept, &hash, sizeof hash);
    }
    memcpy(key + 1, bytes, kept);
    return feed_commonest_add(&figures->commonest, key,
                              1 + kept + (kept < size ? sizeof(uint64_t) : 0));
}

/* 2 and 2.0 are one value, since JSON lines may have both in a column. */
static int add_number(feed_figures *figures, const feed_value *value, size_t index)
{
    double number = add_element(figures, value, index);
    figures->blanks += isnan(number) != 0;
    if (!isfinite(number))
        return FEED_OK;
    bool is_real = feed_type_is_real(value->type);
    if (is_real ? number != trunc(number) || fabs(number) > 0x1p53
                : value->type == FEED_UINT64 && number >= 0x1p63)
        return count_key(figures, FEED_KEY_REAL, &number, sizeof number);
    int64_t whole = is_real ? (int64_t)number : feed_value_int(value, index);
    return count_key(figures, value->type == FEED_BOOL ? FEED_KEY_BOOL : FEED_KEY_INT, &whole,
                     sizeof whole);
}

/* A CSV file's columns are text unless they are given a type, and are often numbers all the same.
 */
static void read_number(feed_figures *figures, feed_slice text)
{
    size_t size = feed_slice_size(text);
    int64_t whole;
    double real;
    if (feed_numeral_is_missing(text.at, size)) {
        figures->null_words++;
    } else if (!figures->has_reals &&
               !feed_numeral_read(FEED_INT64, text.at, size, FEED_DECIMAL_POINT, &whole)) {
        add_int(figures, whole);
    } else if (!feed_numeral_read(FEED_FLOAT64, text.at, size, FEED_DECIMAL_POINT, &real)) {
        figures->has_reals = true;
        figures->null_words += isnan(real) != 0;
        add_real(figures, real);
    } else {
        figures->has_words = true;
    }
}

static int add_string(feed_figures *figures, const feed_value *value, size_t index)
{
    feed_slice text = feed_value_slice(value, index);
    feed_value own = {value->type, .data = (void *)text.at, .size = feed_slice_size(text)};
    if (!own.size) {
        figures->blanks++;
        return FEED_OK;
    }
    feed_moments_add(&figures->lengths, (double)feed_value_length(&own));
    figures->has_words |= value->type == FEED_BYTES;
    if (!figures->has_words)
        read_number(figures, text);
    return value->type == FEED_TEXT ? count_key(figures, FEED_KEY_TEXT, text.at, own.size)
                                    : FEED_OK;
}

static int add_strings(feed_figures *figures, part list)
{
    int status = FEED_OK;
    figures->has_words = true;
    for (size_t i = 0; !status && list.value->type == FEED_TEXT && i < list.count; i++) {
        feed_slice text = feed_value_slice(list.value, list.first + i);
        if (feed_slice_size(text))
            status = count_key(figures, FEED_KEY_TEXT, text.at, feed_slice_size(text));
    }
    return status;
}

/* The last axis, but for an image that has its channels first. */
static int feature_axis(part array)
{
    bool channels_first =
        array.rank == 3 && array.shape[0] <= MOST_CHANNELS && array.shape[2] > MOST_CHANNELS;
    return channels_first ? 0 : array.rank - 1;
}

static int begin(feed_figures *figures, part first)
{
    figures->rank = first.rank;
    memcpy(figures->shape, first.shape, (size_t)first.rank * sizeof *first.shape);
    if (!first.rank || feed_type_is_string(first.value->type))
        return FEED_OK;
    figures->feature_axis = feature_axis(first);
    int64_t count = first.shape[figures->feature_axis];
    if (!count || count > FEED_MOST_FEATURES)
        return FEED_OK;
    figures->feature_count = (size_t)count;
    figures->features = calloc(figures->feature_count, sizeof *figures->features);
    return figures->features ? FEED_OK : feed_fail_nomem();
}

static void note_shape(feed_figures *figures, part own)
{
    figures->types |= 1U << own.value->type;
    if (own.rank != figures->rank)
        figures->rank = FEED_UNSET;
    for (int i = 0; i < figures->rank; i++)
        if (own.shape[i] != figures->shape[i])
            figures->shape[i] = FEED_UNSET;
    if (figures->features &&
        (figures->rank == FEED_UNSET || figures->shape[figures->feature_axis] == FEED_UNSET)) {
        free(figures->features);
        figures->features = NULL;
    }
}

static void add_array(feed_figures *figures, part array)
{
    size_t run = 1; /* elements in a row that belong to one feature */
    for (int i = figures->feature_axis + 1; i < array.rank; i++)
        run *= (size_t)array.shape[i];
    for (size_t i = 0, feature = 0, left = run; i < array.count; i++) {
        double number = add_element(figures, array.value, array.first + i);
        if (!figures->features)
            continue;
        feed_moments_add(&figures->features[feature], number);
        if (!--left) {
            left = run;
            feature = feature + 1 < figures->feature_count ? feature + 1 : 0;
        }
    }
}

int feed_figures_add(feed_figures *figures, const feed_value *value, int64_t row)
{
    part own = {value, 0, feed_value_count(value), value->rank, value->shape};
    if (row >= 0) {
        size_t count = own.count / (size_t)value->shape[0];
        own = (part){value, (size_t)row * count, count, value->rank - 1, value->shape + 1};
    }
    int status = figures->values++ ? FEED_OK : begin(figures, own);
    if (status)
        return status;
    note_shape(figures, own);
    bool is_string = feed_type_is_string(value->type);
    if (!own.rank)
        return (is_string ? add_string : add_number)(figures, value, own.first);
    feed_moments_add(&figures->lengths, (double)own.shape[0]);
    if (is_string)
        return add_strings(figures, own);
    add_array(figures, own);
    return FEED_OK;
}

void feed_figures_destroy(feed_figures *figures)
{
    feed_commonest_destroy(&figures->commonest);
    free(figures->features);
}
