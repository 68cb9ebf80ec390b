#include "pipeline/base/random.h"
#include "tests/ops/text/texts.h"

enum { DOCUMENTS = 300, SEPARATOR = 999999, MOST_ROWS = 1000 };

static feed_dataset *packed_words(feed_dataset *texts, const char *options)
{
    return apply(map_op(texts, "lookup", "0,1,2,3,4,5,6,7 | words=true | output=input_ids"),
                 "pack_sequences", options);
}

static void rows_have_one_length(void **state)
{
    const char *cases[][3] = {
        {"4", "input_ids", "1 2 3 4 | 5 6 7 1"},
        {"4", "position_ids", "0 1 0 1 | 0 1 2 0"},
        {"4 | labels=true", "labels", "-100 2 -100 4 | -100 6 7 -100"},
        {"4 | drop_last=false", "input_ids", "1 2 3 4 | 5 6 7 1 | 2"},
        {"3 | separator=0", "input_ids", "1 2 0 | 0 3 4 | 5 6 7 | 0 1 2"},
        {"3 | separator=0", "position_ids", "0 1 2 | 0 0 1 | 0 1 2 | 0 0 1"},
        {"10", "input_ids", ""},
    };
    for (size_t i = 0; i < FEED_COUNT(cases); i++)
        assert_numbers(packed_words(TEXTS("1 2", "", "3 4 5 6 7", "1 2"), cases[i][0]), cases[i][1],
                       cases[i][2]);
}

static int64_t length_of(int64_t index)
{
    return (int64_t)(feed_scramble((uint64_t)index) % (index % 10 ? 6 : 90));
}

/* Document i has the tokens 100i, 100i + 1, and so on. */
static int make_document(feed_row *row, void *bad_index)
{
    int64_t index = int_of(row, "index"), length = length_of(index);
    if (bad_index && index == *(int64_t *)bad_index)
        return feed_error_set(FEED_ERR_BAD_ROW, "spoilt", 0);
    void *ids;
    int status = feed_row_set_tensor(row, "input_ids", FEED_INT32, 1, &length, &ids);
    for (int64_t i = 0; !status && i < length; i++)
        ((int32_t *)ids)[i] = (int32_t)(100 * index + i);
    return status;
}

static feed_dataset *documents(const char *options, int64_t *bad_index, const char *map_options)
{
    return map_call(source("range", text_of("%d | %s", DOCUMENTS, options)), make_document,
                    bad_index, map_options);
}

static feed_dataset *packed(feed_dataset *data)
{
    return apply(data, "pack_sequences", text_of("16 | separator=%d | labels=true", SEPARATOR));
}

static void no_token_is_lost_before_the_tail_or_a_failure(void **state)
{
    static int64_t got[MOST_ROWS * 16], wanted[MOST_ROWS * 16];
    for (int64_t bad = 200; bad <= DOCUMENTS; bad += 100) {
        size_t count, total = 0;
        for (int64_t index = 0; index < bad; index++) {
            for (int64_t i = 0; i < length_of(index); i++)
                wanted[total++] = 100 * index + i;
            wanted[total++] = SEPARATOR;
        }
        feed_loader *loader = open_loader(packed(documents("", &bad, "workers=3")), NULL);
        assert_fails(drain_ints(loader, "input_ids", got, FEED_COUNT(got), &count),
                     bad < DOCUMENTS ? FEED_ERR_BAD_ROW : FEED_END, "spoilt");
        assert_int_equal(count, total / 16 * 16);
        assert_memory_equal(got, wanted, count * sizeof *got);
        feed_loader_free(loader);
    }
}

/* Saves after every row, and checks that all which follows each state is the same. */
static void assert_resumes(feed_dataset *data, const char *options)
{
    static char *states[MOST_ROWS];
    static uint64_t digests[MOST_ROWS];
    feed_loader *loader = open_loader(data, options);
    size_t count = 0;
    for (feed_row *row; (row = next_batch(loader)); feed_row_free(row)) {
        digests[count] = row_digest(row);
        assert_ok(feed_loader_save(loader, &states[count++]));
    }
    require(count > 10);
    for (size_t i = 0; i < count; i++) {
        assert_ok(feed_loader_restore(loader, states[i]));
        size_t at = i + 1, end = i % 16 ? FEED_MIN(count, at + 3) : count;
        for (feed_row *row; at < end && (row = next_batch(loader)); feed_row_free(row))
            assert_int_equal(row_digest(row), digests[at++]);
        assert_int_equal(at, end);
        if (end == count)
            assert_null(next_batch(loader));
        feed_free(states[i]);
    }
    feed_loader_free(loader);
}

static void it_resumes_in_the_middle_of_a_document(void **state)
{
    int64_t bad = 77;
    assert_resumes(packed(documents("shuffle=true", NULL, "workers=2")), NULL);
    assert_resumes(apply(packed(documents("", &bad, "on_error=skip")), "batch", "3"), NULL);
    assert_resumes(packed(apply(documents("", NULL, ""), "shuffle", "20")), NULL);
    assert_resumes(apply(packed(documents("", NULL, "")), "shuffle", "8"), NULL);
    assert_resumes(apply(packed(documents("shuffle=true", NULL, "")), "repeat", "2"), NULL);
    assert_resumes(packed(combine("mix", documents("", NULL, ""),
                                  documents("shuffle=true", NULL, ""), "weights=1,2")),
                   NULL);
    assert_resumes(packed(documents("", NULL, "")), "rank=1 | world_size=2 | remainder=keep");
}

static feed_dataset *fitted_words(feed_dataset *texts, const char *options)
{
    return apply(map_op(texts, "lookup", "0,1,2,3,4,5,6,7 | words=true | output=input_ids"),
                 "pack_examples", options);
}

static void examples_stay_whole(void **state)
{
    const char *cases[][3] = {
        {"5", "input_ids", "1 2 3 7 1 | 4 5 6 7 0"},
        {"5 | pad=9", "input_ids", "1 2 3 7 1 | 4 5 6 7 9"},
        {"5 | pad=9", "labels", "-100 2 3 -100 1 | -100 5 6 7 -100"},
        {"6 | buffer=1", "position_ids", "0 1 2 0 1 2 | 0 1 2 3 0 1"},
        {"5 | buffer=1", "input_ids", "1 2 3 0 0 | 4 5 6 7 0 | 7 1 0 0 0"},
        {"3 | overflow=truncate", "input_ids", "1 2 3 | 4 5 6 | 7 1 0"},
        {"3 | overflow=skip", "input_ids", "1 2 3 | 7 1 0"},
        {"1 | overflow=skip", "input_ids", ""},
    };
    for (size_t i = 0; i < FEED_COUNT(cases); i++)
        assert_numbers(fitted_words(TEXTS("1 2 3", "", "4 5 6 7", "7 1"), cases[i][0]), cases[i][1],
                       cases[i][2]);
    assert_run_fails(fitted_words(TEXTS("1 2 3"), "2"), FEED_ERR_DATA,
                     "it has 3 tokens, and length is 2");
}

static feed_dataset *fitted(feed_dataset *data, int buffer)
{
    return apply(data, "pack_examples", text_of("24 | overflow=skip | buffer=%d", buffer));
}

static void examples_resume_with_any_window(void **state)
{
    int64_t bad = 77;
    const int buffers[] = {1, 7, 64, 130, 1000};
    for (size_t i = 0; i < FEED_COUNT(buffers); i++)
        assert_resumes(fitted(documents("shuffle=true", NULL, "workers=2"), buffers[i]), NULL);
    assert_resumes(apply(fitted(documents("", &bad, "on_error=skip"), 70), "batch", "2"), NULL);
    assert_resumes(fitted(apply(documents("", NULL, ""), "shuffle", "20"), 30), NULL);
    assert_resumes(apply(fitted(documents("", NULL, ""), 30), "shuffle", "8"), NULL);
    assert_resumes(apply(fitted(documents("shuffle=true", NULL, ""), 30), "repeat", "2"), NULL);
    assert_resumes(fitted(documents("", NULL, ""), 30), "rank=1 | world_size=2 | remainder=keep");
}

static void what_cannot_be_packed_is_explained(void **state)
{
    assert_run_fails(apply(TEXTS("a"), "pack_sequences", "4 | column=text"), FEED_ERR_DATA,
                     "tokenize it first");
    assert_run_fails(apply(documents("", NULL, ""), "pack_sequences", "4 | separator=4294967296"),
                     FEED_ERR_DATA, "does not fit");
    feed_dataset *batches = apply(TEXTS("a"), "batch", "1");
    assert_fails(feed_dataset_apply(&batches, "pack_sequences", "4"), FEED_ERR_INVALID,
                 "before batch");
    feed_dataset_unref(batches);

    feed_dataset *data = packed(documents("", NULL, ""));
    feed_loader *loader;
    assert_fails(feed_loader_open(data, "rank=0 | world_size=2", &loader), FEED_ERR_INVALID,
                 "epoch_batches");
    feed_dataset_unref(data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_have_one_length),
        cmocka_unit_test(no_token_is_lost_before_the_tail_or_a_failure),
        cmocka_unit_test(it_resumes_in_the_middle_of_a_document),
        cmocka_unit_test(examples_stay_whole),
        cmocka_unit_test(examples_resume_with_any_window),
        cmocka_unit_test(what_cannot_be_packed_is_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
