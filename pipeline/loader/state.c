/* A loader's position as JSON. docs/formats/loader-state.md describes it. */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/json.h"
#include "pipeline/loader/epochs.h"
#include "pipeline/loader/fingerprint.h"
#include "pipeline/loader/mixes.h"

#define FORMAT "feedline loader state"
enum { VERSION = 2, LARGEST_STATE = 4 << 20 };

/* 64-bit numbers that are no counts go as text, which survives readers that know only doubles. */
typedef struct {
    char text[17];
} hex;

static hex to_hex(uint64_t number)
{
    hex digits;
    snprintf(digits.text, sizeof digits.text, "%016" PRIx64, number);
    return digits;
}

/* Catches a position that was edited or damaged, which would otherwise be followed in silence. */
static hex checksum(const json_t *state, const feed_position *position, size_t word_count)
{
    uint64_t sum = feed_mix(feed_mix((uint64_t)position->epoch, (uint64_t)position->step),
                            (uint64_t)position->total_step);
    for (size_t i = 0; i < word_count; i++)
        sum = feed_mix(sum, position->words[i]);
    return to_hex(feed_mixes_check(sum, json_object_get(state, "mixes")));
}

/* What a state that is one rank's own must also agree on. */
static json_t *describe_rank(const feed_loader *loader, const feed_fingerprint *print)
{
    const feed_run *run = &loader->run;
    feed_text modes = {0};
    feed_fingerprint_modes(loader->passes->inputs[0], &modes);
    json_t *rank = modes.failed
                       ? NULL
                       : json_pack("{sI sI ss ss}", "rank", (json_int_t)run->ranks.rank,
                                   "world_size", (json_int_t)run->ranks.world, "batching",
                                   to_hex(feed_mix(print->batches,
                                                   run->ranks.world > 1 ? run->remainder_asked : 0))
                                       .text,
                                   "on_error", feed_text_get(&modes));
    feed_text_free(&modes);
    return rank;
}

/* All of a state that does not depend on the position. */
static int describe(const feed_loader *loader, bool per_rank, json_t **out)
{
    feed_fingerprint print;
    int status = feed_fingerprint_take(loader->passes->inputs[0], &print);
    if (status)
        return status;
    char samples[2 * FEED_SAMPLES + 1];
    for (size_t i = 0; i < FEED_SAMPLES; i++)
        snprintf(samples + 2 * i, 3, "%02x", print.samples[i]);
    *out = json_pack("{ss si ss ss sI ss ss}", "format", FORMAT, "version", VERSION, "seed",
                     to_hex(loader->run.seed).text, "tree", to_hex(print.tree).text, "rows",
                     (json_int_t)print.rows, "files", to_hex(print.files).text, "samples", samples);
    if (!*out || (per_rank && json_object_update_new(*out, describe_rank(loader, &print))))
        return feed_fail_nomem();
    return FEED_OK;
}

static int add_position(json_t *state, const feed_position *position, size_t word_count)
{
    size_t written = word_count;
    while (written && !position->words[written - 1])
        written--;
    json_t *words = json_array();
    int failed = 0;
    for (size_t i = 0; i < written; i++)
        failed |= json_array_append_new(words, json_integer((json_int_t)position->words[i]));
    failed |= json_object_update_new(
        state, json_pack("{sI sI sI so ss}", "epoch", (json_int_t)position->epoch, "step",
                         (json_int_t)position->step, "total_step", (json_int_t)position->total_step,
                         "cursor", words, "checksum", checksum(state, position, word_count).text));
    return failed ? feed_fail_nomem() : FEED_OK;
}

static bool fits_all_ranks(const feed_loader *loader)
{
    bool carries_on = loader->opts->epoch_batches != FEED_UNSET;
    return loader->passes->extent.portable && !(carries_on && feed_ranks_drift(&loader->run.ranks));
}

static int add_mixes(json_t *state, const feed_loader *loader, const uint64_t *words)
{
    json_t *list = json_array();
    if (!list)
        return feed_fail_nomem();
    int status = feed_mixes_describe(loader->passes, words, fits_all_ranks(loader), list);
    if (!status && json_array_size(list) && json_object_set(state, "mixes", list))
        status = feed_fail_nomem();
    json_decref(list);
    return status;
}

int feed_loader_save(feed_loader *loader, char **state)
{
    int status = state ? feed_loader_check(loader) : feed_fail_null();
    if (status)
        return status;
    size_t word_count = loader->passes->word_count;
    uint64_t *words = calloc(word_count, sizeof *words);
    if (!words)
        return feed_fail_nomem();
    pthread_mutex_lock(&loader->lock);
    feed_position position = loader->position;
    position.words = words;
    feed_loader_words(loader, words);
    pthread_mutex_unlock(&loader->lock);

    json_t *root = NULL;
    status = describe(loader, !fits_all_ranks(loader), &root);
    if (!status)
        status = add_mixes(root, loader, words);
    if (!status)
        status = add_position(root, &position, word_count);
    if (!status)
        status = feed_json_write(root, JSON_COMPACT, state);
    json_decref(root);
    free(words);
    return status;
}

static bool differs(const json_t *saved, const json_t *own, const char *key)
{
    return !json_equal(json_object_get(saved, key), json_object_get(own, key));
}

static int64_t number(const json_t *state, const char *key)
{
    return json_integer_value(json_object_get(state, key));
}

/* Rows that were dropped or followed under one mode would be miscounted under another. Under
 * `error` none was, so from there any change is safe. */
static bool modes_fit(const json_t *saved, const json_t *own)
{
    const char *then = json_string_value(json_object_get(saved, "on_error"));
    const char *now = json_string_value(json_object_get(own, "on_error"));
    if (!then || !now || strlen(then) != strlen(now))
        return false;
    for (size_t i = 0; then[i]; i++)
        if (then[i] != 'e' && then[i] != now[i])
            return false;
    return true;
}

static int compare_rank(const json_t *saved, const json_t *own)
{
    if (differs(saved, own, "rank") || differs(saved, own, "world_size"))
        return feed_fail(
            FEED_ERR_MISMATCH,
            "the state is that of rank %" PRId64 " of %" PRId64 ", and this is rank %" PRId64
            " of %" PRId64 "; a tree that streams or drops rows, or that goes on past a pass under "
            "remainder: keep, has a state for each rank, and needs the same number of ranks",
            number(saved, "rank"), number(saved, "world_size"), number(own, "rank"),
            number(own, "world_size"));
    if (differs(saved, own, "batching"))
        return feed_fail(FEED_ERR_MISMATCH, "the state was saved with another batch size or "
                                            "remainder, which a tree that streams or drops rows "
                                            "cannot change");
    if (!modes_fit(saved, own))
        return feed_fail(FEED_ERR_MISMATCH, "the state was saved with another on_error; only "
                                            "on_error: error can be changed to another mode");
    return FEED_OK;
}

/* A few rows may have been mended. Where many differ, the rows are no longer in their places. */
static bool is_rewritten(const json_t *saved, const json_t *own)
{
    const char *then = json_string_value(json_object_get(saved, "samples"));
    const char *now = json_string_value(json_object_get(own, "samples"));
    size_t differing = 0;
    for (size_t i = 0; then && strlen(then) == strlen(now) && then[i]; i += 2)
        differing += strncmp(then + i, now + i, 2) != 0;
    return differing > FEED_SAMPLES / 4;
}

static int compare(const json_t *saved, const json_t *own)
{
    if (differs(saved, own, "format") || number(saved, "version") < 1)
        return feed_fail(FEED_ERR_MISMATCH, "this is not a feedline loader state");
    if (number(saved, "version") > VERSION)
        return feed_fail(FEED_ERR_MISMATCH,
                         "the state has version %" PRId64
                         ", and this feedline reads up to %d; upgrade it",
                         number(saved, "version"), VERSION);
    if (differs(saved, own, "rows"))
        return feed_fail(FEED_ERR_MISMATCH,
                         "the state was saved over %" PRId64 " rows, and the data now has %" PRId64,
                         number(saved, "rows"), number(own, "rows"));
    if (differs(saved, own, "tree"))
        return feed_fail(FEED_ERR_MISMATCH, "the state was saved from another tree: its operators, "
                                            "transforms or their options differ");
    if (differs(saved, own, "files"))
        return feed_fail(FEED_ERR_MISMATCH, "the state was saved over another set of file names");
    if (is_rewritten(saved, own))
        return feed_fail(FEED_ERR_MISMATCH,
                         "a file has changed since the state was saved, and its rows are no longer "
                         "in their places; put the old file back, or start the epoch again");
    if (differs(saved, own, "seed")) {
        const char *seed = json_string_value(json_object_get(saved, "seed"));
        return feed_fail(FEED_ERR_MISMATCH, "the state was saved with seed %llu; use that seed",
                         strtoull(seed ? seed : "0", NULL, 16));
    }
    return json_object_get(own, "rank") ? compare_rank(saved, own) : FEED_OK;
}

/* No run comes near the upper bound, which leaves room to count on. */
static bool is_count(int64_t value)
{
    return value >= 0 && value <= INT64_C(1) << 62;
}

/* Whether version 1 had the word at `index` among a cursor's own and the engine's. */
static bool is_old_word(const feed_cursor *cursor, size_t index)
{
    return index < FEED_WORD_OWN || index - FEED_WORD_OWN >= CHAR_BIT * sizeof(uint64_t) ||
           !(cursor->ops->new_words >> (index - FEED_WORD_OWN) & 1);
}

static size_t count_old_words(const feed_cursor *cursor)
{
    size_t count = 0;
    for (size_t i = 0; i < FEED_WORD_OWN + cursor->ops->words; i++)
        count += is_old_word(cursor, i);
    for (size_t i = 0; i < cursor->input_count; i++)
        count += count_old_words(cursor->inputs[i]);
    return count;
}

/* Spreads out the words of version 1, from the last, which is before `old_end`. The new are zero.
 */
static const uint64_t *migrate(const feed_cursor *cursor, uint64_t *words, const uint64_t *old_end)
{
    for (size_t i = cursor->input_count; i-- > 0;)
        old_end = migrate(cursor->inputs[i], words + feed_cursor_input_offset(cursor, i), old_end);
    for (size_t i = FEED_WORD_OWN + cursor->ops->words; i-- > 0;)
        words[i] = is_old_word(cursor, i) ? *--old_end : 0;
    return old_end;
}

static int read_position(const json_t *saved, const feed_cursor *passes, feed_position *position)
{
    bool old = number(saved, "version") == 1;
    size_t word_count = old ? count_old_words(passes) : passes->word_count;
    const json_t *words = json_object_get(saved, "cursor");
    const char *sum = json_string_value(json_object_get(saved, "checksum"));
    position->epoch = number(saved, "epoch");
    position->step = number(saved, "step");
    position->total_step = number(saved, "total_step");
    position->words = calloc(passes->word_count, sizeof *position->words);
    if (!position->words)
        return feed_fail_nomem();
    for (size_t i = 0; i < word_count; i++)
        position->words[i] = (uint64_t)json_integer_value(json_array_get(words, i));
    if (!sum || strcmp(sum, checksum(saved, position, word_count).text) != 0)
        return feed_fail(FEED_ERR_MISMATCH, "the state is damaged: its checksum does not match");
    if (!is_count(position->epoch) || !is_count(position->step) || !is_count(position->total_step))
        return feed_fail(FEED_ERR_MISMATCH,
                         "the state is damaged: its epoch and steps must be from 0 to 2^62");
    if (old)
        migrate(passes, position->words, position->words + word_count);
    return feed_mixes_adapt(passes, position->words, json_object_get(saved, "mixes"));
}

static int parse(const feed_loader *loader, const char *state, feed_position *position)
{
    if (strnlen(state, LARGEST_STATE + 1) > LARGEST_STATE)
        return feed_fail(FEED_ERR_MISMATCH, "this is not a loader state: it is larger than 4 MiB");
    json_t *saved, *own = NULL;
    int status = feed_json_parse(state, strlen(state), 0, &saved);
    if (status == FEED_ERR_DATA)
        return feed_fail_at(FEED_ERR_MISMATCH, "the state is not JSON");
    if (!status)
        status = describe(loader, json_object_get(saved, "rank"), &own);
    if (!status)
        status = compare(saved, own);
    if (!status)
        status = read_position(saved, loader->passes, position);
    json_decref(saved);
    json_decref(own);
    return status;
}

int feed_loader_restore(feed_loader *loader, const char *state)
{
    int status = state ? feed_loader_acquire(loader, FEED_NEVER) : feed_fail_null();
    if (status)
        return status;
    feed_position position = {0};
    status = loader->run.cancelled ? feed_fail_cancelled() : parse(loader, state, &position);
    if (!status)
        status = feed_loader_move(loader, &position);
    free(position.words);
    feed_loader_release(loader);
    return status;
}
