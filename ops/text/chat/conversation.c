#include "ops/text/chat/conversation.h"

#include <stdlib.h>

#include "pipeline/base/array.h"
#include "pipeline/base/json_scan.h"
#include "pipeline/base/json_text.h"

enum { SHOWN = 40 };

const char *const feed_chat_roles[] = {"system", "user", "assistant", NULL};

/* ShareGPT's names for those who speak, and the roles that they stand for. */
static const char *const speakers[][2] = {
    {"human", "user"},      {"gpt", "assistant"},       {"system", "system"},
    {"user", "user"},       {"assistant", "assistant"}, {"chatgpt", "assistant"},
    {"model", "assistant"}, {"tool", "tool"},           {"observation", "tool"},
};

/* The members of a message, each with a size of 0 if it is absent or null. */
typedef struct {
    feed_json_value role, content, from, value, weight;
    feed_slice extra;
    bool calls_unread; /* it has tool_calls, of which the template knows nothing */
} members;

static feed_slice slice_of(const char *string)
{
    return feed_slice_of(string, strlen(string));
}

static bool is_string(const feed_json_value *value)
{
    return value->size && *value->text == '"';
}

static feed_slice between_quotes(const feed_json_value *string)
{
    return feed_slice_of(string->text + 1, string->size - 2);
}

static int add_message(feed_conversation *conversation, feed_slice role_name, feed_message message)
{
    if (FEED_RESERVE(conversation->messages, conversation->capacity, conversation->count + 1))
        return FEED_ERR_NOMEM;
    message.role_name = role_name;
    while (feed_chat_roles[message.role] &&
           !feed_slice_is(role_name, feed_chat_roles[message.role]))
        message.role++;
    message.taught &= message.role == FEED_CHAT_ASSISTANT;
    conversation->messages[conversation->count++] = message;
    return FEED_OK;
}

static bool may_be_read(feed_slice name, const char *mentioned)
{
    /* A template gets these two as reasoning_content too. */
    if ((feed_slice_is(name, "thinking") || feed_slice_is(name, "reasoning")) &&
        strstr(mentioned, "reasoning_content"))
        return true;
    return memmem(mentioned, strlen(mentioned), name.at, feed_slice_size(name)) ||
           (feed_slice_is(name, "reasoning_content") && strstr(mentioned, "thinking"));
}

static int read_members(feed_json *json, const char *mentioned, members *found)
{
    if (feed_json_take(json, '}'))
        return FEED_OK;
    do {
        feed_json_value quoted, value;
        int status = feed_json_scan_name(json, &quoted);
        if (status || (status = feed_json_scan(json, &value)))
            return status;
        feed_slice name = between_quotes(&quoted);
        feed_json_value *place = feed_slice_is(name, "role")      ? &found->role
                                 : feed_slice_is(name, "content") ? &found->content
                                 : feed_slice_is(name, "from")    ? &found->from
                                 : feed_slice_is(name, "value")   ? &found->value
                                 : feed_slice_is(name, "weight")  ? &found->weight
                                                                  : NULL;
        if (*value.text == 'n')
            continue;
        if (place)
            *place = value;
        else if (may_be_read(name, mentioned))
            found->extra = name;
        else if (feed_slice_is(name, "tool_calls"))
            found->calls_unread = memchr(value.text, '{', value.size) != NULL;
    } while (feed_json_take(json, ','));
    return feed_json_take(json, '}') ? FEED_OK : feed_json_fail(json, "a comma or }");
}

/* There is room for it in `unescaped`, which therefore does not move. */
static int read_content(feed_text *unescaped, const feed_json_value *string, feed_slice *content)
{
    *content = between_quotes(string);
    if (!string->escaped)
        return FEED_OK;
    size_t size = 0;
    int status = feed_json_unescape(string, unescaped->data + unescaped->size, &size);
    *content = feed_slice_of(unescaped->data + unescaped->size, size);
    unescaped->size += size;
    return status;
}

static int role_of_speaker(feed_slice *name)
{
    for (size_t i = 0; i < FEED_COUNT(speakers); i++) {
        if (feed_slice_is(*name, speakers[i][0])) {
            *name = slice_of(speakers[i][1]);
            return FEED_OK;
        }
    }
    return feed_fail(FEED_ERR_BAD_ROW, "it is from '%.*s', and not from system, human, gpt or tool",
                     (int)FEED_MIN(feed_slice_size(*name), SHOWN), name->at);
}

static bool is_zero(const feed_json_value *weight)
{
    if (weight->kinds & (FEED_JSON_INTEGER | FEED_JSON_REAL) && !weight->rank)
        return feed_strtod(weight->text, NULL) == 0;
    return weight->size && *weight->text == 'f';
}

static int read_message(feed_conversation *conversation, feed_json *json, const char *mentioned,
                        bool taught)
{
    if (!feed_json_take(json, '{'))
        return feed_fail(FEED_ERR_BAD_ROW,
                         "it is null, or at least no object with a role and a content");
    const char *start = json->at - 1;
    members found = {0};
    int status = read_members(json, mentioned, &found);
    if (status)
        return status;
    bool sharegpt = !found.role.size && found.from.size;
    const feed_json_value *role = sharegpt ? &found.from : &found.role;
    const feed_json_value *content = sharegpt ? &found.value : &found.content;
    if (!is_string(role))
        return feed_fail(FEED_ERR_BAD_ROW, "it needs a 'role' and a 'content', or ShareGPT's "
                                           "'from' and 'value'");
    if (found.calls_unread)
        return feed_fail(FEED_ERR_BAD_ROW,
                         "it has tool_calls, which the template would leave out; name another "
                         "template, or leave such rows out with `on_error: skip`");
    bool in_parts = !sharegpt && (content->size ? *content->text == '[' : !!found.extra.at);
    if (!is_string(content) && !in_parts)
        return feed_fail(
            FEED_ERR_BAD_ROW,
            "it has no text as its '%s'; mend it, or leave such rows out with `on_error: skip`",
            sharegpt ? "value" : "content");

    feed_message message = {.taught = taught && !is_zero(&found.weight)};
    feed_slice role_name = between_quotes(role);
    if (sharegpt) {
        status = role_of_speaker(&role_name);
    } else {
        message.object = (feed_slice){start, json->at};
        message.extra = found.extra;
    }
    if (!status && is_string(content))
        status = read_content(&conversation->unescaped, content, &message.content);
    return status ? status : add_message(conversation, role_name, message);
}

static int read_list(feed_conversation *conversation, feed_slice text, const char *mentioned,
                     bool taught)
{
    feed_json json = {text.at, text.at, text.end};
    if (!feed_json_take(&json, '['))
        return feed_fail(FEED_ERR_BAD_ROW, "it is not a list of messages");
    if (feed_json_take(&json, ']'))
        return feed_json_finish(&json);
    size_t first = conversation->count;
    do {
        int status = read_message(conversation, &json, mentioned, taught);
        if (status)
            return feed_fail_at(status, "message %zu", conversation->count - first + 1);
    } while (feed_json_take(&json, ','));
    return feed_json_take(&json, ']') ? feed_json_finish(&json)
                                      : feed_json_fail(&json, "a comma or ]");
}

/* Where `role` is not NULL, plain text will do for a list of one message in that role. */
static int read_column(feed_conversation *conversation, const feed_row *row, const char *name,
                       const char *role, const char *mentioned)
{
    const feed_column *column = feed_row_column(row, name);
    if (column && column->value.rank == 1 && !column->value.shape[0])
        return FEED_OK;
    feed_slice text;
    int status = feed_row_text(row, name, &text);
    if (status)
        return status;
    bool taught = !role || strcmp(role, "user") != 0;
    if (role && column && column->form == FEED_FORM_PLAIN)
        return add_message(conversation, slice_of(role),
                           (feed_message){.content = text, .taught = taught});
    status = read_list(conversation, text, mentioned, taught);
    return status ? feed_fail_at(status, "column '%s'", name) : FEED_OK;
}

static size_t size_of(const feed_row *row, const char *name)
{
    const feed_column *column = feed_row_column(row, name);
    return column ? column->value.size : 0;
}

/* A list in JSON, or a list of strings that are each an item in JSON. */
static int find_list(const feed_row *row, const char *name, const feed_value **list)
{
    const feed_column *column = feed_row_column(row, name);
    *list = NULL;
    if (!column || !feed_value_count(&column->value))
        return FEED_OK;
    if (column->value.type != FEED_TEXT || column->value.rank > 1)
        return feed_fail(FEED_ERR_DATA,
                         "column '%s' is %s, and a template takes it for a list of "
                         "objects; rename it if it is something else",
                         name, feed_value_describe(&column->value).text);
    feed_slice first = feed_value_slice(&column->value, 0);
    if (!feed_slice_is(first, "") && !feed_slice_is(first, "[]") && !feed_slice_is(first, "null"))
        *list = &column->value;
    return FEED_OK;
}

/* ShareGPT's files, and others, may keep it beside the list. */
static int add_system_prompt(feed_conversation *conversation, const feed_row *row)
{
    const feed_column *column = feed_row_column(row, "system");
    if (!column || conversation->messages[0].role == FEED_CHAT_SYSTEM)
        return FEED_OK;
    if (column->value.type != FEED_TEXT || column->value.rank || column->form != FEED_FORM_PLAIN)
        return feed_fail(FEED_ERR_DATA, "column 'system' is taken for the system prompt, and is no "
                                        "plain text; rename it if it is something else");
    feed_slice text;
    int status = feed_row_text(row, "system", &text);
    if (status || text.at == text.end ||
        (status = add_message(conversation, slice_of("system"), (feed_message){.content = text})))
        return status;
    feed_message *messages = conversation->messages, prompt = messages[conversation->count - 1];
    memmove(messages + 1, messages, (conversation->count - 1) * sizeof *messages);
    messages[0] = prompt;
    return FEED_OK;
}

/* TRL hands this column to the template, so passing over it would give other ids than there. */
static int check_no_variables(const feed_row *row)
{
    static const char name[] = "chat_template_kwargs";
    for (size_t i = 0; i < row->count; i++)
        if (!strncmp(row->columns[i].name, name, strlen(name)))
            return feed_fail(
                FEED_ERR_DATA,
                "the row has %s, and a template's arguments are the same for all rows; "
                "give them as `variables`, and drop the column",
                name);
    return FEED_OK;
}

static int need_messages(const feed_row *row, const char *name)
{
    feed_column *column;
    int status = feed_row_need(row, name, &column);
    if (status != FEED_ERR_BAD_ROW)
        return status;
    return feed_fail_by(FEED_FAULT_COLUMN, status,
                        "%s; name the list of messages as `column`, or rename two columns of text "
                        "to prompt and completion",
                        feed_error_message());
}

int feed_conversation_read(feed_conversation *conversation, const feed_row *row, const char *column,
                           const char *mentioned)
{
    if (!column && !feed_row_column(row, "messages") && feed_row_column(row, "conversations"))
        column = "conversations";
    if (!column && (feed_row_column(row, "messages") || !feed_row_column(row, "prompt")))
        column = "messages";
    int status = column ? need_messages(row, column) : FEED_OK;
    if (status)
        return status;
    feed_text *unescaped = &conversation->unescaped;
    size_t room =
        column ? size_of(row, column) : size_of(row, "prompt") + size_of(row, "completion");
    conversation->count = unescaped->size = 0;
    status = FEED_RESERVE(unescaped->data, unescaped->capacity, room);
    if (!status)
        status = read_column(conversation, row, column ? column : "prompt", column ? NULL : "user",
                             mentioned);
    if (!status && !column)
        status = read_column(conversation, row, "completion", "assistant", mentioned);
    if (!status && !conversation->count)
        status = feed_fail(FEED_ERR_BAD_ROW, "the conversation has no message");
    if (!status)
        status = add_system_prompt(conversation, row);
    if (!status)
        status = check_no_variables(row);
    if (!status)
        status = find_list(row, "tools", &conversation->tools);
    conversation->documents = NULL;
    if (!status && strstr(mentioned, "documents"))
        status = find_list(row, "documents", &conversation->documents);
    return status;
}

static void write_list(const char *name, const feed_value *list, feed_text *json)
{
    if (!list)
        return;
    feed_text_add(json, ",\"%s\":%s", name, list->rank ? "[" : "");
    for (size_t i = 0; i < feed_value_count(list); i++) {
        feed_slice item = feed_value_slice(list, i);
        feed_text_add(json, "%s", i ? "," : "");
        feed_text_append(json, item.at, feed_slice_size(item));
    }
    feed_text_add(json, "%s", list->rank ? "]" : "");
}

void feed_conversation_write(const feed_conversation *conversation, feed_text *json)
{
    feed_text_add(json, "{\"messages\":[");
    for (size_t i = 0; i < conversation->count; i++) {
        const feed_message *message = &conversation->messages[i];
        feed_text_add(json, "%s", i ? "," : "");
        if (message->object.at) {
            feed_text_append(json, message->object.at, feed_slice_size(message->object));
            continue;
        }
        feed_text_add(json,
                      "{\"role\":\"%.*s\",\"content\":", (int)feed_slice_size(message->role_name),
                      message->role_name.at);
        feed_json_add_string(json, message->content.at, feed_slice_size(message->content));
        feed_text_add(json, "}");
    }
    feed_text_add(json, "]");
    write_list("tools", conversation->tools, json);
    write_list("documents", conversation->documents, json);
    feed_text_add(json, "}");
}

void feed_conversation_destroy(feed_conversation *conversation)
{
    free(conversation->messages);
    free(conversation->unescaped.data);
}
