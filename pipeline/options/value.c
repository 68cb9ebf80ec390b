#include "pipeline/options/value.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "pipeline/base/array.h"
#include "pipeline/io/path.h"

static const struct {
    const char *name;
    size_t field_size;
} types[] = {
    [FEED_OPT_BOOL] = {"true or false", sizeof(bool)},
    [FEED_OPT_INT] = {"whole number", sizeof(int64_t)},
    [FEED_OPT_REAL] = {"number", sizeof(double)},
    [FEED_OPT_CHOICE] = {"choice", sizeof(int)},
    [FEED_OPT_SIZE] = {"size in bytes", sizeof(int64_t)},
    [FEED_OPT_LIMIT] = {"count or share", sizeof(feed_limit)},
    [FEED_OPT_TEXT] = {"text", sizeof(char *)},
    [FEED_OPT_PATH] = {"path", sizeof(char *)},
    [FEED_OPT_INTS] = {"list of whole numbers", sizeof(feed_ints)},
    [FEED_OPT_REALS] = {"list of numbers", sizeof(feed_reals)},
    [FEED_OPT_TEXTS] = {"list of text", sizeof(feed_texts)},
    [FEED_OPT_PATHS] = {"list of paths", sizeof(feed_texts)},
    [FEED_OPT_PAIRS] = {"mapping", sizeof(feed_pairs)},
};

const char *feed_option_type_name(feed_option_type type)
{
    return (size_t)type < FEED_COUNT(types) ? types[type].name : "unknown";
}

size_t feed_option_field_size(const feed_option *option)
{
    return types[option->type].field_size;
}

static int refuse(const feed_option *option, const char *text, const char *wanted)
{
    return feed_fail(FEED_ERR_INVALID, "expected %s%s%s, not '%.200s'", wanted,
                     option->keyword ? " or " : "", option->keyword ? option->keyword : "", text);
}

static int check_range(const feed_option *option, const char *text, double number)
{
    if (option->min == option->max || (number >= option->min && number <= option->max))
        return FEED_OK;
    if (number < option->min && option->max >= FEED_MANY)
        return feed_fail(FEED_ERR_INVALID, "must be at least %.15g, not %s", option->min, text);
    return feed_fail(FEED_ERR_INVALID, "must be from %.15g to %.15g, not %s", option->min,
                     option->max, text);
}

static int parse_real(const feed_option *option, const char *text, double *out)
{
    char *end;
    *out = feed_strtod(text, &end);
    if (end == text || *end || !isfinite(*out))
        return refuse(option, text, "a number");
    return check_range(option, text, *out);
}

static int parse_int(const feed_option *option, const char *text, int64_t *out)
{
    char *end;
    errno = 0;
    if (option->max == FEED_ALL_64_BITS && *text && !text[strspn(text, "0123456789")]) {
        *out = (int64_t)strtoull(text, NULL, 10);
        return errno ? refuse(option, text, "a whole number below 2^64") : FEED_OK;
    }
    *out = strtoll(text, &end, 10);
    if (end == text || *end || errno) {
        double real = feed_strtod(text, &end); /* 1e9 */
        if (end != text && !*end && fabs(real) >= 0x1p63)
            return feed_fail(FEED_ERR_INVALID, "must be a whole number below 2^63, not %.200s",
                             text);
        if (end == text || *end || real != floor(real) || fabs(real) > 0x1p53)
            return refuse(option, text, "a whole number");
        *out = (int64_t)real;
    }
    return check_range(option, text, (double)*out);
}

static int parse_size(const feed_option *option, const char *text, int64_t *out)
{
    static const struct {
        const char *name;
        double bytes;
    } units[] = {{"", 1},       {"B", 1},        {"KB", 1e3},     {"MB", 1e6},     {"GB", 1e9},
                 {"TB", 1e12},  {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40},
                 {"K", 0x1p10}, {"M", 0x1p20},   {"G", 0x1p30},   {"T", 0x1p40}};
    char *end;
    double number = feed_strtod(text, &end);
    for (size_t i = 0; end != text && i < FEED_COUNT(units); i++) {
        double bytes = number * units[i].bytes;
        if (!strcasecmp(end + strspn(end, " "), units[i].name) && bytes >= 0 && bytes < FEED_MANY) {
            *out = (int64_t)bytes;
            return check_range(option, text, bytes);
        }
    }
    return refuse(option, text, "a size such as 512MiB");
}

static int parse_limit(const feed_option *option, const char *text, feed_limit *out)
{
    char *end;
    double amount = feed_strtod(text, &end);
    bool percent = !strcmp(end + strspn(end, " "), "%");
    bool fits = percent ? amount <= 100 : !*end && amount == floor(amount) && amount < FEED_MANY;
    if (end == text || !fits || !(amount >= 0))
        return refuse(option, text, "a count such as 10 or a share such as 1%");
    *out = (feed_limit){amount, percent};
    return FEED_OK;
}

static int parse_bool(const feed_option *option, const char *text, bool *out)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; i < FEED_COUNT(words); i++) {
        if (!strcasecmp(text, words[i])) {
            *out = i % 2;
            return FEED_OK;
        }
    }
    return refuse(option, text, "true or false");
}

/* Whether `text` is the choice, as it is spelt here or in a program for PyTorch. */
static bool spells(const char *text, const char *choice)
{
    /* The numbers are those of Pillow's filters, and of torchvision's ImageReadMode. */
    static const char *const others[][2] = {{"nearest", "nearest-exact"},
                                            {"nearest", "nearest_exact"},
                                            {"nearest", "0"},
                                            {"lanczos", "1"},
                                            {"bilinear", "2"},
                                            {"bicubic", "3"},
                                            {"box", "4"},
                                            {"hamming", "5"},
                                            {"unchanged", "0"},
                                            {"gray", "1"},
                                            {"rgb", "3"},
                                            {"rgba", "4"},
                                            {"rgba", "rgb_alpha"},
                                            {"gray", "L"}};
    const char *dot = isalpha((unsigned char)*text) ? strrchr(text, '.') : NULL;
    const char *word = dot ? dot + 1 : text; /* as in InterpolationMode.BICUBIC or torch.float16 */
    for (size_t i = 0; i < FEED_COUNT(others); i++)
        if (!strcmp(choice, others[i][0]) && !strcasecmp(word, others[i][1]))
            return true;
    return !strcasecmp(text, choice) || !strcasecmp(word, choice);
}

static int parse_choice(const feed_option *option, const char *text, int *out)
{
    for (*out = 0; option->choices[*out]; ++*out)
        if (spells(text, option->choices[*out]))
            return FEED_OK;
    feed_text list = {0};
    for (size_t i = 0; option->choices[i]; i++)
        feed_text_add(&list, "%s%s", i ? ", " : "one of ", option->choices[i]);
    int status = refuse(option, text, feed_text_get(&list));
    feed_text_free(&list);
    return status;
}

/* Parses a value that is one item, or item `index` of a list of numbers. */
static int parse_word(const feed_option *option, const char *text, feed_option_value *value,
                      size_t index)
{
    switch (option->type) {
    case FEED_OPT_BOOL:
        return parse_bool(option, text, &value->flag);
    case FEED_OPT_INT:
        return parse_int(option, text, &value->whole);
    case FEED_OPT_REAL:
        return parse_real(option, text, &value->real);
    case FEED_OPT_CHOICE:
        return parse_choice(option, text, &value->choice);
    case FEED_OPT_SIZE:
        return parse_size(option, text, &value->whole);
    case FEED_OPT_LIMIT:
        return parse_limit(option, text, &value->limit);
    case FEED_OPT_INTS:
        return parse_int(option, text, &value->ints.items[index]);
    default:
        return parse_real(option, text, &value->reals.items[index]);
    }
}

static int copy_text(const char *text, char **out)
{
    *out = text ? strdup(text) : NULL;
    return *out || !text ? FEED_OK : feed_fail_nomem();
}

static int copy_pair(const char *key, const char *text, struct feed_pair *pair)
{
    return copy_text(key, &pair->key) ? FEED_ERR_NOMEM : copy_text(text, &pair->value);
}

static int read_item(const feed_option *option, const feed_items *items, size_t index,
                     feed_option_value *value)
{
    const char *text = feed_item_text(items, index);
    switch (option->type) {
    case FEED_OPT_TEXT:
        return copy_text(text, &value->text);
    case FEED_OPT_TEXTS:
        return copy_text(text, &value->texts.items[index]);
    case FEED_OPT_PATH:
        return feed_path_resolve(NULL, text, &value->text);
    case FEED_OPT_PATHS:
        return feed_path_resolve(NULL, text, &value->texts.items[index]);
    case FEED_OPT_PAIRS:
        return copy_pair(feed_item_key(items, index), text, &value->pairs.items[index]);
    default:
        return parse_word(option, text, value, index);
    }
}

static int allocate_list(const feed_option *option, size_t count, feed_option_value *value)
{
    if ((int64_t)count < option->min_items ||
        (option->max_items && (int64_t)count > option->max_items)) {
        bool few = (int64_t)count < option->min_items;
        return feed_fail(FEED_ERR_INVALID, "takes %s%d, not %zu, items (%s)",
                         option->min_items == option->max_items ? ""
                         : few                                  ? "at least "
                                                                : "at most ",
                         few ? option->min_items : option->max_items, count, option->help);
    }
    void *items = calloc(count + 1, option->type == FEED_OPT_PAIRS ? sizeof(struct feed_pair)
                                                                   : sizeof(int64_t));
    if (!items)
        return feed_fail_nomem();
    if (option->type == FEED_OPT_INTS)
        value->ints = (feed_ints){items, count};
    else if (option->type == FEED_OPT_REALS)
        value->reals = (feed_reals){items, count, false};
    else if (option->type == FEED_OPT_PAIRS)
        value->pairs = (feed_pairs){items, count};
    else
        value->texts = (feed_texts){items, count};
    return FEED_OK;
}

static void unset(const feed_option *option, feed_option_value *value)
{
    memset(value, 0, sizeof *value);
    if (option->type == FEED_OPT_INT || option->type == FEED_OPT_SIZE)
        value->whole = FEED_UNSET;
    else if (option->type == FEED_OPT_REAL)
        value->real = NAN;
    else if (option->type == FEED_OPT_CHOICE)
        value->choice = FEED_UNSET;
    else if (option->type == FEED_OPT_LIMIT)
        value->limit.amount = FEED_UNSET;
}

int feed_option_read(const feed_option *option, const feed_items *items, feed_option_value *value)
{
    unset(option, value);
    if (items->words.failed)
        return feed_fail_nomem();
    if (items->is_keyword) {
        if (option->type == FEED_OPT_REALS)
            value->reals.keyword = true;
        return FEED_OK;
    }
    int status =
        option->type < FEED_OPT_INTS ? FEED_OK : allocate_list(option, items->count, value);
    for (size_t i = 0; !status && i < items->count; i++)
        status = read_item(option, items, i, value);
    return status;
}

int feed_option_parse(const feed_option *option, feed_slice text, feed_option_value *value)
{
    feed_items items = {0};
    unset(option, value);
    int status = feed_items_parse(option, text, &items);
    if (!status)
        status = feed_option_read(option, &items, value);
    feed_items_free(&items);
    return status;
}

int feed_option_default(const feed_option *option, feed_option_value *value)
{
    if (option->def)
        return feed_option_parse(option, (feed_slice){option->def, strchr(option->def, 0)}, value);
    unset(option, value);
    return FEED_OK;
}

static size_t list_length(const feed_option *option, const feed_option_value *value)
{
    return option->type == FEED_OPT_INTS    ? value->ints.count
           : option->type == FEED_OPT_REALS ? value->reals.count
           : option->type == FEED_OPT_PAIRS ? value->pairs.count
                                            : value->texts.count;
}

int feed_option_copy(const feed_option *option, const feed_option_value *from,
                     feed_option_value *to)
{
    if (option->type == FEED_OPT_TEXT || option->type == FEED_OPT_PATH)
        return copy_text(from->text, &to->text);
    if (option->type < FEED_OPT_INTS || (option->type == FEED_OPT_REALS && from->reals.keyword)) {
        *to = *from;
        return FEED_OK;
    }
    size_t count = list_length(option, from);
    unset(option, to);
    int status = allocate_list(option, count, to);
    for (size_t i = 0; !status && i < count; i++) {
        if (option->type == FEED_OPT_INTS)
            to->ints.items[i] = from->ints.items[i];
        else if (option->type == FEED_OPT_REALS)
            to->reals.items[i] = from->reals.items[i];
        else if (option->type == FEED_OPT_PAIRS)
            status = copy_pair(from->pairs.items[i].key, from->pairs.items[i].value,
                               &to->pairs.items[i]);
        else
            status = copy_text(from->texts.items[i], &to->texts.items[i]);
    }
    return status;
}

/* Writes a number or a choice, or item `index` of a list of numbers; nothing if it is unset. */
static void write_word(const feed_option *option, const feed_option_value *value, size_t index,
                       feed_text *out)
{
    switch (option->type) {
    case FEED_OPT_BOOL:
        feed_text_add(out, "%s", value->flag ? "true" : "false");
        break;
    case FEED_OPT_INT:
    case FEED_OPT_SIZE:
        if (option->max == FEED_ALL_64_BITS)
            feed_text_add(out, "%" PRIu64, (uint64_t)value->whole);
        else if (value->whole != FEED_UNSET || option->min < 0)
            feed_text_add(out, "%" PRId64, value->whole);
        break;
    case FEED_OPT_REAL:
        if (!isnan(value->real))
            feed_text_add_real(out, value->real);
        break;
    case FEED_OPT_CHOICE:
        if (value->choice != FEED_UNSET)
            feed_text_add(out, "%s", option->choices[value->choice]);
        break;
    case FEED_OPT_LIMIT:
        if (value->limit.amount >= 0)
            feed_text_add_real(out, value->limit.amount);
        feed_text_append(out, "%", value->limit.percent);
        break;
    case FEED_OPT_INTS:
        feed_text_add(out, "%" PRId64, value->ints.items[index]);
        break;
    default:
        feed_text_add_real(out, value->reals.items[index]);
    }
}

void feed_option_list(const feed_option *option, const feed_option_value *value, feed_items *items)
{
    feed_text word = {0};
    for (size_t i = 0; i < (option->type < FEED_OPT_INTS ? 1 : list_length(option, value)); i++) {
        if (option->type == FEED_OPT_PAIRS) {
            feed_items_add(items, value->pairs.items[i].key, value->pairs.items[i].value);
        } else if (option->type == FEED_OPT_TEXTS || option->type == FEED_OPT_PATHS) {
            feed_items_add(items, NULL, value->texts.items[i]);
        } else if (option->type != FEED_OPT_TEXT && option->type != FEED_OPT_PATH) {
            word.size = 0;
            write_word(option, value, i, &word);
            if (word.size)
                feed_items_add(items, NULL, word.data);
        } else if (value->text) {
            feed_items_add(items, NULL, value->text);
        }
    }
    items->is_keyword = option->keyword && !items->count &&
                        (option->type != FEED_OPT_REALS || value->reals.keyword);
    items->words.failed |= word.failed;
    feed_text_free(&word);
}

void feed_option_write(const feed_option *option, const feed_option_value *value, feed_text *out)
{
    feed_items items = {0};
    feed_option_list(option, value, &items);
    feed_items_write(option, &items, out);
    feed_items_free(&items);
}

void feed_option_release(const feed_option *option, feed_option_value *value)
{
    switch (option->type) {
    case FEED_OPT_TEXT:
    case FEED_OPT_PATH:
        free(value->text);
        break;
    case FEED_OPT_INTS:
        free(value->ints.items);
        break;
    case FEED_OPT_REALS:
        free(value->reals.items);
        break;
    case FEED_OPT_TEXTS:
    case FEED_OPT_PATHS:
        for (size_t i = 0; i < value->texts.count; i++)
            free(value->texts.items[i]);
        free(value->texts.items);
        break;
    case FEED_OPT_PAIRS:
        for (size_t i = 0; i < value->pairs.count; i++) {
            free(value->pairs.items[i].key);
            free(value->pairs.items[i].value);
        }
        free(value->pairs.items);
        break;
    default:
        break;
    }
}
