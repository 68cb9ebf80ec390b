/* The input is a learnt chat template, and then a line with a conversation for it. */
#include <stdlib.h>

#include "ops/text/chat/learnt.h"
#include "tests/fuzz/fuzz.h"

static const char definition[] =
    "{\"added_tokens\": [{\"content\": \"<s>\", \"special\": true, \"normalized\": true},"
    " {\"content\": \"</s>\", \"special\": true, \"lstrip\": true, \"rstrip\": true}],"
    " \"pre_tokenizer\": {\"type\": \"BertPreTokenizer\"},"
    " \"model\": {\"type\": \"WordPiece\", \"unk_token\": \"?\","
    " \"vocab\": {\"?\": 0, \"s\": 1, \"##at\": 2, \"cat\": 3}}}";

static void encode(feed_transcript *transcript)
{
    static feed_tokenizer tokenizer;
    static feed_encoder encoder = {&tokenizer};
    if (!tokenizer.largest_id)
        fuzz_require(!feed_tokenizer_parse(&tokenizer, definition, sizeof definition - 1, "own"),
                     "the tokenizer loads");
    int status = feed_transcript_encode(transcript, &encoder, 200);
    for (size_t i = 0; !status && i < transcript->labelled.count; i++)
        fuzz_require(transcript->labelled.items[i].end <= encoder.count, "labels are on ids");
    feed_encoder_clear(&encoder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data, *line = size ? memrchr(text, '\n', size) : NULL;
    if (!line)
        return 0;
    feed_column messages = {"messages", .value = {FEED_BYTES, .data = (void *)line,
                                                  .size = (size_t)(text + size - line)}};
    feed_conversation conversation = {0};
    feed_transcript transcript = {0};
    feed_text json = {0};
    feed_learnt *learnt = calloc(1, sizeof *learnt);
    bool parsed = learnt && !feed_learnt_parse(learnt, text, (size_t)(line - text));
    if (!feed_conversation_read(&conversation, &(feed_row){&messages, 1}, NULL, "name")) {
        feed_conversation_write(&conversation, &json);
        if (parsed && !feed_learnt_render(learnt, &conversation, &transcript))
            encode(&transcript);
    }
    feed_text_free(&json);
    feed_transcript_destroy(&transcript);
    feed_conversation_destroy(&conversation);
    if (learnt)
        feed_learnt_destroy(learnt);
    free(learnt);
    return 0;
}
