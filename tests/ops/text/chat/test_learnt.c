/* model/feedline-chat.json is a learnt file of version 1, which must stay readable as it is. Its
 * template renders "<s>Q SYSTEM\nQUESTION A ANSWER</s>", and its ids are:
 *
 *     ? 0   <s> 1   </s> 2   Q 3   A 4   the 5   cat 6   sat 7   s 8
 */
#include <jansson.h>

#include "tests/ops/text/texts.h"

#define SAY(role, words) "{\"role\": \"" role "\", \"content\": \"" words "\"}"
#define ASK(question, answer) SAY("user", question) "," SAY("assistant", answer)

static const char *model(void)
{
    return project_path("tests/ops/text/chat/model");
}

static feed_dataset *chats(feed_dataset *data, const char *options)
{
    return map_op(data, "chat", text_of("%s | column=text | %s", model(), options));
}

/* The options for a copy of the learnt file with one member set to some JSON. */
static const char *changed(const char *name, const char *json)
{
    json_t *root = json_load_file(text_of("%s/feedline-chat.json", model()), 0, NULL);
    require(!json_object_set_new(root, name, json_loads(json, JSON_DECODE_ANY, NULL)));
    require(!json_dump_file(root, scratch_path("learnt.json"), 0));
    json_decref(root);
    return text_of("%s | learnt=%s", model(), scratch_path("learnt.json"));
}

static void version_1_gives_ids_and_labels(void **state)
{
    const char *columns[][2] = {
        {"input_ids", "1 3 5 6 4 7 2 3 6 4 2 | 1 3 0 8 0 4 0 0 8 0 2"},
        {"labels", "-100 -100 -100 -100 -100 7 2 -100 -100 -100 2 | "
                   "-100 -100 -100 -100 -100 -100 0 0 8 0 2"},
        {"attention_mask", "1 1 1 1 1 1 1 1 1 1 1 | 1 1 1 1 1 1 1 1 1 1 1"},
    };
    for (size_t i = 0; i < FEED_COUNT(columns); i++)
        assert_numbers(
            chats(TEXTS("[" SAY("system", "the") "," ASK("cat", "sat") "," ASK("cat", "") "]",
                        "[" ASK("<s>", "</s>") "]"),
                  "attention_mask=true"),
            columns[i][0], columns[i][1]);
}

static void rows_that_it_does_not_cover(void **state)
{
    assert_run_fails(chats(TEXTS("[" SAY("assistant", "sat") "]"), ""), FEED_ERR_BAD_ROW,
                     "refuses the conversation: take turns");
    assert_run_fails(chats(TEXTS("[" ASK("cat", "</think>") "]"), ""), FEED_ERR_UNSUPPORTED,
                     "message 2 holds '</think>'");
}

static void files_that_are_refused(void **state)
{
    assert_refused("chat", changed("version", "2"), FEED_ERR_UNSUPPORTED, "it has version 2");
    assert_refused("chat", changed("format", "null"), FEED_ERR_INVALID, "not a learnt chat");
    assert_refused("chat", changed("source", "{}"), FEED_ERR_INVALID, "python -m feedline.chat");
    assert_refused("chat", changed("tested", "[1]"), FEED_ERR_INVALID, "'tested' needs strings");
    assert_refused("chat",
                   changed("turns", "[{\"role\": \"user\", \"place\": \"last\", "
                                    "\"parts\": [{\"message\": \"system\"}]}]"),
                   FEED_ERR_INVALID, "turn 1: it has no system prompt");
    assert_refused("chat", text_of("%s | learnt=none.json | variables=day:\"it's\"", model()),
                   FEED_ERR_NOT_FOUND, "model none.json --variable day='it'\\''s'");
    char *text;
    assert_fails(feed_chat_learn(model(), &text), FEED_ERR_UNSUPPORTED, "needs an engine");
}

static int render_fixed(const char *source, const char *chat, feed_chat_visitor visit,
                        void *rendering, void *user)
{
    if (!strstr(source, "\"eos_token\":\"</s>\"") ||
        strcmp(chat, "{\"messages\":[" ASK("cat", "</think>") "]}") != 0)
        return feed_error_set(FEED_ERR_DATA, chat, 0);
    const feed_chat_piece pieces[] = {
        {"<s>", 3, false, -1}, {"<s>", 3, true, 0}, {"sat</s>", 7, false, 1}, {"Q", 1, false, 9}};
    int status = FEED_OK;
    for (size_t i = 0; !status && i < FEED_COUNT(pieces); i++)
        status = visit(&pieces[i], rendering);
    return status;
}

static void a_program_may_bring_an_engine(void **state)
{
    static const feed_chat_engine engine = {.render = render_fixed};
    feed_chat_set_engine(&engine);
    feed_dataset *data = chats(TEXTS("[" ASK("cat", "</think>") "]"),
                               text_of("learnt=%s/feedline-chat.json", model()));
    feed_chat_set_engine(NULL);
    assert_numbers(data, "labels", "-100 -100 -100 -100 7 2 -100");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(version_1_gives_ids_and_labels),
        cmocka_unit_test(rows_that_it_does_not_cover),
        cmocka_unit_test(files_that_are_refused),
        cmocka_unit_test(a_program_may_bring_an_engine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
