/* Fault sweeps over loading tokenizers, tokenizing, packing and cleaning. */
#include "pipeline/base/random.h"
#include "tests/faults/sweep.h"

static int write_lines(void **state)
{
    const char *lines = "The cat sat.\nnaïve cafés, 12 of them\nthe\n";
    write_scratch("lines.txt", lines, strlen(lines));
    write_scratch("words.txt", "the\ncat\n<unk>\n", 14);
    return 0;
}

static void tokenizers(void **state)
{
    const char *names[] = {"bpe", "pattern", "wordpiece", "unigram", "fallback"};
    fault_spare_json_tokens();
    for (size_t i = 0; i < FEED_COUNT(names); i++) {
        char *path =
            realpath(project_path(text_of("tests/fuzz/seeds/tokenizer/%s.json", names[i])), NULL);
        require(path);
        sweep_spec(text_of("pipeline: [text: lines.txt, map: {on_error: skip, ops: [tokenize: "
                           "{tokenizer: '%s'}]}, pack_sequences: 3, batch: 2]",
                           path));
        free(path);
    }
}

static void windows(void **state)
{
    char *path = realpath(project_path("tests/fuzz/seeds/tokenizer/wordpiece.json"), NULL);
    require(path);
    fault_spare_json_tokens();
    sweep_spec(text_of("pipeline: [text: lines.txt, map: {ops: [tokenize: {tokenizer: '%s', "
                       "max_length: 4, stride: 1, offsets: true}]}, batch: {size: 2, pad: 0}]",
                       path));
    free(path);
}

static void words(void **state)
{
    sweep_spec("pipeline: [text: lines.txt, map: {on_error: skip, ops: [normalize_text, "
               "join: {columns: [text, text]}, "
               "lookup: {path: words.txt, unknown: <unk>, words: true}]}, "
               "batch: {size: 2, pad: 0}]");
}

static void examples(void **state)
{
    sweep_spec("pipeline: [text: lines.txt, map: {on_error: skip, ops: [lookup: {path: words.txt, "
               "unknown: <unk>, words: true, output: input_ids}]}, "
               "pack_examples: {length: 5, buffer: 2}, batch: 2]");
}

static void masking(void **state)
{
    char *path = realpath(project_path("tests/fuzz/seeds/tokenizer/wordpiece.json"), NULL);
    require(path);
    fault_spare_json_tokens();
    sweep_spec(text_of("pipeline: [text: lines.txt, map: {on_error: skip, ops: [tokenize: '%s', "
                       "mask_tokens: {tokenizer: '%s', whole_words: true, mask_token: 1}]}, "
                       "bucket: {boundaries: 4, max_tokens: 24, pad: '[SEP]', pad_side: left}]",
                       path, path));
    free(path);
}

static void chats(void **state)
{
    const char *line = "{\"messages\": [{\"role\": \"user\", \"content\": \"the\\ncat\"}, "
                       "{\"role\": \"assistant\", \"content\": \"sat\"}]}";
    char *path = realpath(project_path("tests/ops/text/chat/model"), NULL);
    require(path);
    write_scratch("chats.jsonl", line, strlen(line));
    fault_spare_json_tokens();
    sweep_spec(text_of("pipeline: [jsonl: chats.jsonl, map: {on_error: skip, ops: [chat: '%s']}, "
                       "batch: 1]",
                       path));
    free(path);
}

static void cleaning(void **state)
{
    sweep_spec("pipeline: [concat: {inputs: [[text: lines.txt], [text: lines.txt]]}, "
               "filter: {column: text, matches: '^.', not_matches: cat}, unique: text, "
               "drop: {columns: other, optional: true}, batch: 1]");
}

static int describe_lines(const void *yaml, uint64_t *digest)
{
    feed_spec *spec = NULL;
    feed_loader *loader = NULL;
    char *json = NULL;
    int status = feed_spec_parse(yaml, NULL, &spec);
    if (!status)
        status = feed_spec_loader(spec, NULL, NULL, &loader);
    if (!status && !(status = feed_loader_describe(loader, NULL, NULL, NULL, &json)))
        *digest = feed_hash_string(*digest, json);
    feed_free(json);
    feed_loader_free(loader);
    feed_spec_free(spec);
    return status;
}

static void describing(void **state)
{
    const char *line = "{\"x\": [1.5, 2], \"n\": 3, \"text\": \"a\"}";
    char *yaml =
        strdup(text_of("pipeline: [jsonl: '%s']", write_scratch("one.jsonl", line, strlen(line))));
    sweep("describe", describe_lines, yaml);
    free(yaml);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(tokenizers), cmocka_unit_test(windows),
                                       cmocka_unit_test(words),      cmocka_unit_test(examples),
                                       cmocka_unit_test(masking),    cmocka_unit_test(chats),
                                       cmocka_unit_test(cleaning),   cmocka_unit_test(describing)};
    return cmocka_run_group_tests(tests, write_lines, NULL);
}
