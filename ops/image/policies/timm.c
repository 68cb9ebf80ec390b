#include "ops/image/policies/timm.h"

#include <math.h>
#include <string.h>

#include "ops/image/augment/draws.h"

/* The magnitude at which an edit has its full reach, and the deviation above which magnitudes are
 * uniform. */
enum { FULL_MAGNITUDE = 10, WIDEST_NORMAL = 100 };

/* One more edit than edits.h has: FEED_EDIT_COLOR, but never towards more colour. */
enum { DESATURATE = FEED_EDIT_BLUR + 1, EDITS };

typedef struct feed_timm_set {
    const char *name;
    bool weighted; /* then no edit is drawn twice for one image */
    double weights[EDITS];
} edit_set;

#define EDIT(name) [FEED_EDIT_##name]

// clang-format off
static const edit_set usual_set = {
    .weights = {EDIT(SHEAR_X) = 1, EDIT(SHEAR_Y) = 1, EDIT(TRANSLATE_X) = 1, EDIT(TRANSLATE_Y) = 1,
                EDIT(ROTATE) = 1, EDIT(BRIGHTNESS) = 1, EDIT(COLOR) = 1, EDIT(CONTRAST) = 1,
                EDIT(SHARPNESS) = 1, EDIT(POSTERIZE) = 1, EDIT(SOLARIZE) = 1, EDIT(INVERT) = 1,
                EDIT(AUTOCONTRAST) = 1, EDIT(EQUALIZE) = 1, EDIT(SOLARIZE_ADD) = 1}};

/* The edits of these increase with the magnitude, whatever `inc` says. */
static const edit_set named_sets[] = {
    {"tweights", true,
     {EDIT(ROTATE) = 60, EDIT(SHEAR_X) = 40, EDIT(SHEAR_Y) = 40, EDIT(TRANSLATE_X) = 20,
      EDIT(TRANSLATE_Y) = 20, EDIT(COLOR) = 5, EDIT(SHARPNESS) = 5, EDIT(AUTOCONTRAST) = 5,
      EDIT(BRIGHTNESS) = 1, EDIT(CONTRAST) = 1, EDIT(POSTERIZE) = 1, EDIT(SOLARIZE) = 1,
      EDIT(EQUALIZE) = 1, EDIT(INVERT) = 1, EDIT(SOLARIZE_ADD) = 1}},
    {"t3a", false, {EDIT(SOLARIZE) = 1, EDIT(BLUR) = 1, [DESATURATE] = 1}},
    {"t3aw", true,
     {EDIT(SOLARIZE) = 6, EDIT(BLUR) = 6, [DESATURATE] = 6, EDIT(ROTATE) = 3, EDIT(SHEAR_X) = 2,
      EDIT(SHEAR_Y) = 2, EDIT(BRIGHTNESS) = 1, EDIT(COLOR) = 1, EDIT(CONTRAST) = 1,
      EDIT(SHARPNESS) = 1, EDIT(POSTERIZE) = 1, EDIT(AUTOCONTRAST) = 1, EDIT(EQUALIZE) = 1,
      EDIT(INVERT) = 1}},
};
// clang-format on

/* A part of the string is a key with a number right after it. */
typedef struct {
    const char *key;
    size_t offset;
    double least, most;
    bool whole;
} number_part;

static const number_part number_parts[] = {
    {"m", offsetof(feed_timm_policy, magnitude), 0, 1000, true},
    {"n", offsetof(feed_timm_policy, layers), 0, FEED_MOST_EDITS, true},
    {"p", offsetof(feed_timm_policy, chance), 0, 1},
    {"mstd", offsetof(feed_timm_policy, deviation), 0, 1e6},
    {"mmax", offsetof(feed_timm_policy, most), 1, 1000, true},
    {"inc", offsetof(feed_timm_policy, increasing), 0, 1, true},
};

static int parse_number(feed_timm_policy *policy, const number_part *kind, feed_slice digits)
{
    char *end;
    double number = feed_strtod(digits.at, &end);
    if (end == digits.at || end != digits.end || number < kind->least || number > kind->most ||
        (kind->whole && number != floor(number)))
        return feed_fail(FEED_ERR_INVALID, "%s takes a %snumber from %.15g to %.15g, not '%.*s'",
                         kind->key, kind->whole ? "whole " : "", kind->least, kind->most,
                         (int)feed_slice_size(digits), digits.at);
    *(double *)((char *)policy + kind->offset) = number;
    return FEED_OK;
}

static int parse_part(feed_timm_policy *policy, feed_slice part)
{
    for (const edit_set *set = named_sets; set < named_sets + FEED_COUNT(named_sets); set++) {
        if (feed_slice_is(part, set->name)) {
            policy->set = set;
            return FEED_OK;
        }
    }
    feed_slice key = feed_slice_of(part.at, strcspn(part.at, "0123456789-"));
    for (size_t i = 0; i < FEED_COUNT(number_parts); i++)
        if (feed_slice_is(key, number_parts[i].key))
            return parse_number(policy, &number_parts[i], (feed_slice){key.end, part.end});
    return feed_fail(FEED_ERR_INVALID,
                     "'%.*s' is unknown; a part is m, n, p, mstd, mmax or inc with a number, or "
                     "tweights, t3a or t3aw",
                     (int)feed_slice_size(part), part.at);
}

static int count_edits(const edit_set *set)
{
    int count = 0;
    for (int edit = 0; edit < EDITS; edit++)
        count += set->weights[edit] > 0;
    return count;
}

int feed_timm_parse(feed_timm_policy *policy, const char *config)
{
    *policy = (feed_timm_policy){&usual_set, .magnitude = FULL_MAGNITUDE, .most = FULL_MAGNITUDE,
                                 .layers = 2, .chance = 0.5};
    feed_slice part = feed_slice_of(config, strcspn(config, "-"));
    if (!feed_slice_is(part, "rand"))
        return feed_fail(FEED_ERR_INVALID,
                         "it begins with rand, as rand-m9-mstd0.5-inc1 does; for other policies "
                         "there are auto_augment and aug_mix");
    while (*part.end) {
        part = feed_slice_of(part.end + 1, strcspn(part.end + 1, "-"));
        int status = parse_part(policy, part);
        if (status)
            return status;
    }
    if (policy->set->weighted && policy->layers > count_edits(policy->set))
        return feed_fail(FEED_ERR_INVALID, "n is %g, but %s has only %d edits, and repeats none",
                         policy->layers, policy->set->name, count_edits(policy->set));
    return FEED_OK;
}

/* The magnitude of one edit, as a share of the full one. */
static double draw_share(const feed_timm_policy *policy, feed_rng *rng)
{
    double magnitude = policy->deviation > WIDEST_NORMAL
                           ? feed_rng_uniform(rng, 0, policy->magnitude)
                           : policy->magnitude + policy->deviation * feed_draw_normal(rng);
    return FEED_CLAMP(magnitude, 0, policy->most) / FULL_MAGNITUDE;
}

/* Without `increasing`, a higher magnitude makes posterize and solarize milder, and takes a factor
 * from 0.1 through no change at all up to 1.9. */
static double amount_of(int edit, double share, double sign, bool increasing,
                        const feed_image *image)
{
    double bits = floor(share * 4), level = fmin(floor(share * 256), 256);
    switch (edit) {
    case FEED_EDIT_SHEAR_X:
    case FEED_EDIT_SHEAR_Y:
        return sign * share * 0.3;
    case FEED_EDIT_TRANSLATE_X:
        return sign * share * 0.45 * image->width;
    case FEED_EDIT_TRANSLATE_Y:
        return sign * share * 0.45 * image->height;
    case FEED_EDIT_ROTATE:
        return sign * share * 30;
    case FEED_EDIT_POSTERIZE:
        return increasing ? fmax(4 - bits, 0) : fmin(bits, 8);
    case FEED_EDIT_SOLARIZE:
        return increasing ? 256 - level : level;
    case FEED_EDIT_SOLARIZE_ADD:
        return fmin(floor(share * 110), 128);
    case FEED_EDIT_BLUR:
        return 0.1 + 1.9 * fmin(share, 1);
    case DESATURATE:
        return 0.5 - 0.5 * fmin(share, 1);
    default:
        return increasing ? fmax(1 + sign * share * 0.9, 0.1) : 0.1 + share * 1.8;
    }
}

int feed_timm_edit(const feed_timm_policy *policy, feed_canvas *canvas, const feed_warp_opts *opts,
                   feed_rng *rng)
{
    edit_set set = *policy->set;
    bool increasing = policy->increasing || policy->set != &usual_set;
    int status = FEED_OK;
    for (int left = (int)policy->layers; !status && left > 0; left--) {
        int edit = (int)feed_rng_weighted(rng, set.weights, EDITS);
        if (set.weighted)
            set.weights[edit] = 0;
        if (!feed_draw_chance(rng, policy->chance))
            continue;
        double share = draw_share(policy, rng), sign = feed_rng_below(rng, 2) ? 1 : -1;
        canvas->unfinished = left > 1;
        status =
            feed_edit_make(canvas, opts, edit == DESATURATE ? FEED_EDIT_COLOR : (feed_edit)edit,
                           amount_of(edit, share, sign, increasing, &canvas->image));
    }
    return status;
}
