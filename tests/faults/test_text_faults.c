/* Fault sweeps over loading tokenizers, tokenizing and packing. */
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
    const char *names[] = {"bpe", "pattern", "wordpiece"};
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

static void words(void **state)
{
    sweep_spec("pipeline: [text: lines.txt, map: {on_error: skip, ops: [normalize_text, "
               "join: {columns: [text, text]}, "
               "lookup: {path: words.txt, unknown: <unk>, words: true}]}, "
               "batch: {size: 2, pad: 0}]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(tokenizers), cmocka_unit_test(words)};
    return cmocka_run_group_tests(tests, write_lines, NULL);
}
