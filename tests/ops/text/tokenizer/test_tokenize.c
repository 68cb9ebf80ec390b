/* The expected ids were taken from the `tokenizers` package, over the same small files. */
#include <jansson.h>
#include <utf8proc.h>

#include "pipeline/base/utf8.h"
#include "tests/ops/text/texts.h"

static const char *seed_path(const char *name)
{
    return project_path(text_of("tests/fuzz/seeds/tokenizer/%s.json", name));
}

static feed_dataset *tokenized(feed_dataset *data, const char *name, const char *options)
{
    return map_op(data, "tokenize", text_of("%s | %s", seed_path(name), options));
}

/* A copy of a file with one field, at the top or in `part`, set to some JSON. */
static const char *changed(const char *name, const char *part, const char *field, const char *json)
{
    json_t *root = json_load_file(seed_path(name), 0, NULL);
    require(!json_object_set_new(part ? json_object_get(root, part) : root, field,
                                 json_loads(json, JSON_DECODE_ANY, NULL)));
    require(!json_dump_file(root, scratch_path("model/tokenizer.json"), 0));
    json_decref(root);
    return scratch_path("model");
}

static int make_folder(void **state)
{
    write_text("model/tokenizer.json", "");
    return 0;
}

static void wordpiece_gives_the_ids(void **state)
{
    assert_numbers(tokenized(TEXTS("Ább, a\x01\x62 [SEP]中abx", "", "ab ab  ab "), "wordpiece", ""),
                   "input_ids", "1 6 7 8 6 2 9 0 2 | 1 2 | 1 6 6 6 2");
}

static void bpe_gives_the_ids(void **state)
{
    assert_numbers(tokenized(TEXTS("abab ab's  1212\n\n b <m>aaa", "", " ab ab ab"), "bpe", ""),
                   "input_ids", "0 10 9 13 6 6 12 12 14 6 1 15 11 0 1 | 0 1 | 0 9 9 9 1");
    assert_numbers(tokenized(TEXTS("abab ab's  1212\n\n b <m>aaa"), "pattern", ""), "input_ids",
                   "9 8 6 9 6 3 6 2 6 6 6 4 6 5 6 4 6 5 6 14 6 6 1 15 6 11 0");
}

static void the_sentencepiece_families_give_the_ids(void **state)
{
    const char *cases[][2] = {{"unigram", "2 3 7 2 4 4 2 0 1 5 | | 2 3 7 4 2 5"},
                              {"fallback", "2 0 4 0 3 0 4 4 7 8 9 0 1 6 2 | | 6 5 6"}};
    for (size_t i = 0; i < FEED_COUNT(cases); i++)
        assert_numbers(tokenized(TEXTS("Ab\001a\tbb  é中</s>ab ", "", "abab ab"), cases[i][0], ""),
                       "input_ids", cases[i][1]);
}

static void a_character_with_no_token_at_all_is_a_bad_row(void **state)
{
    assert_run_fails(
        map_op(TEXTS("ab中"), "tokenize", changed("unigram", "model", "unk_id", "null")),
        FEED_ERR_BAD_ROW, "no token for U+4E2D");
}

static void a_pair_is_cut_longest_first(void **state)
{
    const char *options = "pair=other | max_length=8 | token_type_ids=true | dtype=uint8";
    const char *columns[][2] = {{"input_ids", "1 4 5 2 4 5 4 2"},
                                {"token_type_ids", "0 0 0 0 1 1 1 1"}};
    for (size_t i = 0; i < FEED_COUNT(columns); i++)
        assert_numbers(tokenized(map_op(TEXTS("a b"), "join", "text,text,text | output=other"),
                                 "wordpiece", options),
                       columns[i][0], columns[i][1]);
}

static void stride_makes_a_row_of_each_window(void **state)
{
    const char *options = "max_length=5 | stride=1";
    assert_numbers(tokenized(TEXTS("a b ab a b ab", "", "a b ab"), "wordpiece", options),
                   "input_ids", "1 4 5 6 2 | 1 6 4 5 2 | 1 5 6 2 | 1 2 | 1 4 5 6 2");

    feed_dataset *data = tokenized(TEXTS("a b ab a b ab"), "wordpiece", options);
    feed_loader *first = open_loader(feed_dataset_ref(data), NULL);
    feed_row_free(next_batch(first));
    feed_loader *second = open_loader(data, NULL);
    char *saved;
    require(!feed_loader_save(first, &saved));
    require(!feed_loader_restore(second, saved));
    feed_row *row = next_batch(second);
    assert_int_equal(((const int64_t *)column_of(row, "input_ids")->data)[1], 6);
    feed_row_free(row);
    feed_free(saved);
    feed_loader_free(first);
    feed_loader_free(second);
}

static void a_way_of_cutting_that_cannot_work_is_explained(void **state)
{
    const char *cases[][2] = {
        {"stride=1", "stride needs max_length"},
        {"max_length=5 | stride=3", "less than the 3 ids"},
        {"max_length=9 | truncation=only_second", "needs pair"},
        {"max_length=9 | pair=text | stride=1", "say which"},
    };
    for (size_t i = 0; i < FEED_COUNT(cases); i++)
        assert_refused("tokenize", text_of("%s | %s", seed_path("wordpiece"), cases[i][0]),
                       FEED_ERR_INVALID, cases[i][1]);
    assert_run_fails(
        tokenized(TEXTS("a b a"), "wordpiece", "max_length=6 | pair=text | truncation=only_second"),
        FEED_ERR_BAD_ROW, "leaves no room");
    assert_run_fails(tokenized(TEXTS("a"), "wordpiece", "split_into_words=true"), FEED_ERR_DATA,
                     "not a list of texts");
}

static void batches_are_padded_for_a_model(void **state)
{
    const char *cases[][3] = {
        {"3", "input_ids", "4 5 4 5 3 3"},
        {"3", "attention_mask", "1 1 1 1 0 0"},
        {"3", "labels", "4 5 4 5 -100 -100"},
        {"3", "word_ids", "0 1 2 0 -1 -1"},
        {"3", "offset_mapping", "0 1 2 3 4 5 0 1 0 0 0 0"},
        {"3,labels:3", "labels", "4 5 4 5 3 3"},
        {"input_ids:3,attention_mask:0,labels:-100,word_ids:0,offset_mapping:0", "labels",
         "4 5 4 5 -100 -100"},
    };
    const char *operators[][2] = {{"batch", "2"}, {"bucket", "9 | size=2"}};
    for (size_t i = 0; i < FEED_COUNT(cases) * FEED_COUNT(operators); i++) {
        feed_dataset *data = tokenized(TEXTS("a b a", "b"), "wordpiece",
                                       "special_tokens=false | attention_mask=true | labels=true | "
                                       "word_ids=true | offsets=true");
        data = apply(data, operators[i % 2][0],
                     text_of("%s | pad=%s", operators[i % 2][1], cases[i / 2][0]));
        assert_numbers(data, cases[i / 2][1], cases[i / 2][2]);
    }
}

static int64_t count_ids(const char *name, const char *unit, size_t times)
{
    char *text = calloc(times * strlen(unit) + 1, 1), *end = text;
    require(text);
    for (size_t i = 0; i < times; i++)
        end = stpcpy(end, unit);
    feed_loader *loader = open_loader(tokenized(TEXTS(text), name, "special_tokens=false"), NULL);
    feed_row *row = next_batch(loader);
    int64_t count = column_of(row, "input_ids")->shape[0];
    feed_row_free(row);
    feed_loader_free(loader);
    free(text);
    return count;
}

/* Work that was quadratic would not end within the time that a test is given. */
static void long_texts_end(void **state)
{
    enum { MANY = 1 << 19 };
    assert_int_equal(count_ids("bpe", "ab", MANY), MANY / 2);
    assert_int_equal(count_ids("bpe", " \n", MANY), 2 * MANY);
    assert_int_equal(count_ids("pattern", "1", MANY), 2 * MANY);
    assert_int_equal(count_ids("fallback", "  ", MANY), MANY + 1);
    assert_int_equal(count_ids("unigram", "ba", MANY), MANY + 1);
    assert_int_equal(count_ids("unigram", "\u0301", MANY), 2);
    assert_int_equal(count_ids("wordpiece", "ab", MANY), 1);
    assert_int_equal(count_ids("wordpiece", "\u0301\u0323", MANY), 0);
    assert_int_equal(count_ids("wordpiece", "ab ", MANY), MANY);
}

static void bytes_that_are_not_utf8_are_a_bad_row(void **state)
{
    const char *const texts[] = {"ab", "a\xc3(", NULL};
    assert_run_fails(tokenized(strings_of(FEED_BYTES, texts), "bpe", ""), FEED_ERR_BAD_ROW,
                     "not UTF-8 at byte 1");
    assert_run_fails(tokenized(apply(TEXTS("a"), "batch", "1"), "bpe", ""), FEED_ERR_DATA,
                     "before batch");
}

/* Every two bytes, before each kind of ending, and across the edge of a block that is read at once.
 */
static void valid_utf8_is_what_utf8proc_reads(void **state)
{
    const char endings[][2] = {"aa", "\x80\x61", "\xbf\xbf", "\x80\xc0"};
    for (size_t n = 0; n < 0x10000 * FEED_COUNT(endings); n++) {
        uint8_t text[80];
        size_t place = 29 + n % 5, size = n % 3 ? sizeof text : place + 2 + n % 7 % 3, valid = 0;
        memcpy(memset(text, 'a', sizeof text), (uint8_t[]){0xc3, 0xa9}, 2);
        memcpy(mempcpy(text + place, &(uint16_t){(uint16_t)n}, 2), endings[n >> 16], 2);
        for (utf8proc_ssize_t step;
             (step = utf8proc_iterate(text + valid, (utf8proc_ssize_t)(size - valid),
                                      &(int32_t){0})) > 0;)
            valid += (size_t)step;
        assert_int_equal(feed_utf8_valid_prefix((char *)text, size), valid);
    }
}

static void what_is_not_supported_is_refused_by_name(void **state)
{
    const char *cases[][5] = {
        {"bpe", "model", "type", "\"WordLevel\"", "model: the type 'WordLevel'"},
        {"bpe", "model", "dropout", "0.1", "dropout"},
        {"bpe", "model", "dropout", "\"0.1\"", "dropout"},
        {"wordpiece", NULL, "added_tokens",
         "[{\"content\":\"Q\",\"normalized\":true},{\"content\":\"q\",\"normalized\":true}]",
         "become 'q'"},
        {"wordpiece", NULL, "pre_tokenizer",
         "{\"type\":\"Split\",\"pattern\":{\"Regex\":\"a\",\"String\":\"b\"}}", "both"},
        {"bpe", "model", "byte_fallback", "true", "byte_fallback"},
        {"bpe", "model", "end_of_word_suffix", "\"</w>\"", "end_of_word_suffix"},
        {"bpe", "model", "novelty", "1", "the field 'novelty'"},
        {"bpe", NULL, "version", "\"2.0\"", "version 2.0"},
        {"bpe", NULL, "pre_tokenizer", "{\"type\":\"UnicodeScripts\"}", "'UnicodeScripts'"},
        {"bpe", NULL, "normalizer", "{\"type\":\"Nmt\"}", "normalizer: the type 'Nmt'"},
        {"unigram", "pre_tokenizer", "prepend_scheme", "\"last\"", "'last'"},
        {"unigram", NULL, "pre_tokenizer", "{\"type\":\"ByteLevel\"}", "Unigram after"},
        {"bpe", NULL, "post_processor", "{\"type\":\"Other\"}", "post_processor: the type 'Other'"},
        {"wordpiece", NULL, "pre_tokenizer", "{\"type\":\"ByteLevel\"}", "WordPiece after"},
        {"wordpiece", NULL, "pre_tokenizer", "{\"type\":\"Punctuation\",\"behavior\":\"Other\"}",
         "'Other'"},
    };
    for (size_t i = 0; i < FEED_COUNT(cases); i++)
        assert_refused("tokenize", changed(cases[i][0], cases[i][1], cases[i][2], cases[i][3]),
                       FEED_ERR_UNSUPPORTED, cases[i][4]);
}

static void max_length_does_not_cut_against_the_file(void **state)
{
    const char *cases[][3] = {
        {"{\"direction\":\"Left\"}", "max_length=9", "its direction"},
        {"{\"strategy\":\"OnlySecond\"}", "max_length=9 | pair=text", "its strategy"},
    };
    for (size_t i = 0; i < FEED_COUNT(cases); i++) {
        const char *path = changed("wordpiece", NULL, "truncation", cases[i][0]);
        assert_refused("tokenize", text_of("%s | %s", path, cases[i][1]), FEED_ERR_UNSUPPORTED,
                       cases[i][2]);
        assert_numbers(map_op(TEXTS("a b"), "tokenize", path), "input_ids", "1 4 5 2");
    }
}

static void a_pattern_that_would_be_misread_is_refused(void **state)
{
    const char *cases[][2] = {
        {"\\\\d{1,3}+", "'}+'"},
        {"\\\\h", "'\\h'"},
        {"[a-z&&b]", "'&&'"},
        {"a*", "matches empty"},
        {"(a", "parenthesis"},
        {"\\\\pL", "'\\pL'"},
        {"[\\\\x80-\\\\xff]", "'\\x8'"},
        {"\\\\303\\\\251", "'\\30'"},
        {"xa{2}?", "'{2}?'"},
        {"[]\\\\s]", "'[]'"},
        {"[^]\\\\s]", "'[^]'"},
        {"(?i:(a)|ss)", "'ss' inside"},
        {"(?i:\u00df)", "ASCII"},
        {"(?i:[\\\\p{Lu}])", "'\\p' inside"},
    };
    for (size_t i = 0; i < FEED_COUNT(cases); i++) {
        const char *split =
            text_of("{\"type\":\"Split\",\"behavior\":\"Isolated\",\"pattern\":{\"Regex\":\"%s\"}}",
                    cases[i][0]);
        assert_refused("tokenize", changed("wordpiece", NULL, "pre_tokenizer", split),
                       FEED_ERR_UNSUPPORTED, cases[i][1]);
    }
}

static void a_broken_file_or_option_is_explained(void **state)
{
    const char *cases[][5] = {
        {"bpe", "model", "merges", "[\"a q\"]", "merge 1: 'q' is not in the vocabulary"},
        {"bpe", "model", "merges", "[[\"a\"]]", "not two tokens"},
        {"bpe", "model", "vocab", "{\"a\":-1}", "'a' needs a number"},
        {"bpe", NULL, "model", "7", "not a tokenizer.json"},
        {"unigram", "model", "vocab", "[[\"a\",1],[\"b\"]]", "id 1: it is not a token and its"},
        {"unigram", "model", "vocab", "[[\"a\",1e99]]", "out of range"},
        {"unigram", "model", "vocab", "{}", "'vocab' needs a list"},
        {"unigram", "model", "unk_id", "10", "'unk_id' is not in"},
        {"unigram", "pre_tokenizer", "replacement", "\"ab\"", "one character"},
        {"unigram", NULL, "normalizer",
         "{\"type\":\"Precompiled\",\"precompiled_charsmap\":\"AAQAAAAA\"}", "is damaged"},
        {"wordpiece", "model", "unk_token", "\"?\"", "'?' is not in the vocabulary"},
        {"wordpiece", "normalizer", "lowercase", "1", "'lowercase' needs true or false"},
    };
    for (size_t i = 0; i < FEED_COUNT(cases); i++)
        assert_refused("tokenize", changed(cases[i][0], cases[i][1], cases[i][2], cases[i][3]),
                       FEED_ERR_INVALID, cases[i][4]);
    assert_refused("tokenize", write_text("vocab.txt", "[PAD]\n"), FEED_ERR_INVALID, "line 1");
    assert_refused("tokenize", "some-model", FEED_ERR_NOT_FOUND, "hf://owner/name");
    assert_refused("tokenize", text_of("%s | max_length=2", seed_path("wordpiece")),
                   FEED_ERR_INVALID, "no room");
    const char *large = changed("wordpiece", "model", "vocab", "{\"[UNK]\":65536}");
    assert_refused("tokenize", text_of("%s | dtype=uint16", large), FEED_ERR_INVALID, "65536");
}

static void a_state_follows_the_file_and_not_its_path(void **state)
{
    const char *same = changed("bpe", NULL, "decoder", "null");
    feed_dataset *saved = map_op(TEXTS("a"), "tokenize", same);
    require(!rename(scratch_path("model/tokenizer.json"), scratch_path("moved.json")));
    assert_int_equal(restore_across(feed_dataset_ref(saved),
                                    map_op(TEXTS("a"), "tokenize", scratch_path("moved.json"))),
                     FEED_OK);
    assert_int_equal(restore_across(saved, tokenized(TEXTS("a"), "wordpiece", "")),
                     FEED_ERR_MISMATCH);
}

static void text_is_normalized(void **state)
{
    const char *cases[][3] = {
        {"", "e\u0301 \ufb01", "\u00e9 \ufb01"},
        {"nfkd", "\u00e9 \ufb01", "e\u0301 fi"},
        {"none", "e\u0301", "e\u0301"},
        {"lowercase=true | strip_accents=true", "\u00c9T\u00c9 \ud55c", "ete \ud55c"},
        {"strip_controls=true", "e\x01\u0301\u200b\t", "\u00e9\t"},
        {"strip_punctuation=true | collapse_whitespace=true", "\u00a0\u00aba\u00bb,\r\nb! ", "a b"},
        {"collapse_whitespace=true", " \t ", ""},
    };
    for (size_t i = 0; i < FEED_COUNT(cases); i++) {
        const char *const texts[] = {cases[i][1], NULL};
        feed_loader *loader =
            open_loader(map_op(strings_of(FEED_TEXT, texts), "normalize_text", cases[i][0]), NULL);
        feed_row *row = next_batch(loader);
        const feed_value *text = column_of(row, "text");
        assert_string_equal(text_of("%.*s", (int)text->size, (const char *)text->data),
                            cases[i][2]);
        feed_row_free(row);
        feed_loader_free(loader);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wordpiece_gives_the_ids),
        cmocka_unit_test(bpe_gives_the_ids),
        cmocka_unit_test(the_sentencepiece_families_give_the_ids),
        cmocka_unit_test(a_character_with_no_token_at_all_is_a_bad_row),
        cmocka_unit_test(a_pair_is_cut_longest_first),
        cmocka_unit_test(stride_makes_a_row_of_each_window),
        cmocka_unit_test(a_way_of_cutting_that_cannot_work_is_explained),
        cmocka_unit_test(batches_are_padded_for_a_model),
        cmocka_unit_test(long_texts_end),
        cmocka_unit_test(bytes_that_are_not_utf8_are_a_bad_row),
        cmocka_unit_test(valid_utf8_is_what_utf8proc_reads),
        cmocka_unit_test(what_is_not_supported_is_refused_by_name),
        cmocka_unit_test(max_length_does_not_cut_against_the_file),
        cmocka_unit_test(a_pattern_that_would_be_misread_is_refused),
        cmocka_unit_test(a_broken_file_or_option_is_explained),
        cmocka_unit_test(a_state_follows_the_file_and_not_its_path),
        cmocka_unit_test(text_is_normalized),
    };
    return cmocka_run_group_tests(tests, make_folder, NULL);
}
