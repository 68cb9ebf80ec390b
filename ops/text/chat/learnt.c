#include "ops/text/chat/learnt.h"

#include "ops/text/tokenizer/reading.h"
#include "ops/text/unicode.h"
#include "pipeline/base/array.h"
#include "pipeline/base/json.h"

enum { VERSION = 1, SHOWN = 40 };
enum { STRIP_NONE, STRIP_NEWLINES, STRIP_SPACE };

static const char *const strip_names[] = {"none", "newlines", "space", NULL};
static const char *const place_names[] = {"last", "before last", "earlier", NULL};
static const char *const message_names[] = {"own", "system", NULL};

static int choose(const char *field, const char *name, const char *const *names, int *choice)
{
    for (*choice = 0; name && names[*choice]; ++*choice)
        if (!strcmp(name, names[*choice]))
            return FEED_OK;
    return feed_fail(FEED_ERR_INVALID, "'%s' cannot be %s", field, name ? name : "left out");
}

static int read_part(json_t *object, bool has_system, struct feed_turn_part *part)
{
    const char *text = NULL, *end = NULL, *message = NULL, *left = "none", *right = "none";
    int status = feed_read_fields(object, (feed_json_member[]){{"text", .text = &text},
                                                               {"end", .text = &end},
                                                               {"message", .text = &message},
                                                               {"left", .text = &left},
                                                               {"right", .text = &right},
                                                               {0}});
    if (status)
        return status;
    if (!!text + !!end + !!message != 1)
        return feed_fail(FEED_ERR_INVALID, "a part has one of 'text', 'end' and 'message'");
    if (!message) {
        const char *own = text ? text : end;
        *part = (struct feed_turn_part){text ? FEED_PART_TEXT : FEED_PART_END,
                                        feed_slice_of(own, strlen(own))};
        return FEED_OK;
    }
    int of_system = 0;
    if ((status = choose("message", message, message_names, &of_system)) ||
        (status = choose("left", left, strip_names, &part->strip[0])) ||
        (status = choose("right", right, strip_names, &part->strip[1])))
        return status;
    part->kind = of_system ? FEED_PART_SYSTEM : FEED_PART_OWN;
    return of_system && !has_system ? feed_fail(FEED_ERR_INVALID, "it has no system prompt to give")
                                    : FEED_OK;
}

static int read_turn(feed_learnt *learnt, json_t *object)
{
    const char *previous_name = NULL, *role_name = NULL, *place_name = NULL, *refusal = NULL;
    json_t *parts = NULL;
    bool system = false;
    int previous = FEED_CHAT_OTHER_ROLE, role = 0, place = 0;
    int status = feed_read_fields(object, (feed_json_member[]){{"system", &system},
                                                               {"previous", .text = &previous_name},
                                                               {"role", .text = &role_name},
                                                               {"place", .text = &place_name},
                                                               {"refusal", .text = &refusal},
                                                               {"parts", .any = &parts},
                                                               {0}});
    if (status || (status = choose("role", role_name, feed_chat_roles, &role)) ||
        (status = choose("place", place_name, place_names, &place)) ||
        (previous_name && (status = choose("previous", previous_name, feed_chat_roles, &previous))))
        return status;
    size_t count = json_array_size(parts);
    if (!refusal == !count || count > FEED_MAX_TURN_PARTS)
        return feed_fail(FEED_ERR_INVALID, "it needs a 'refusal', or from 1 to %d 'parts'",
                         FEED_MAX_TURN_PARTS);
    feed_turn *turn = &learnt->turns[system][previous][role][place];
    if (turn->refusal || turn->count)
        return feed_fail(FEED_ERR_INVALID, "an earlier one is for the same case");
    *turn = (feed_turn){refusal, count};
    for (size_t i = 0; !status && i < count; i++)
        status = read_part(json_array_get(parts, i), system, &turn->parts[i]);
    return status;
}

int feed_learnt_parse(feed_learnt *learnt, const char *text, size_t size)
{
    int status = feed_json_parse(text, size, JSON_REJECT_DUPLICATES, &learnt->root);
    if (status == FEED_ERR_NOMEM)
        return status;
    const char *format = json_string_value(json_object_get(learnt->root, "format"));
    if (!format || strcmp(format, "feedline chat") != 0)
        return feed_fail(FEED_ERR_INVALID, "it is not a learnt chat template");
    json_int_t version = json_integer_value(json_object_get(learnt->root, "version"));
    if (version != VERSION)
        return feed_fail(FEED_ERR_UNSUPPORTED, "it has version %lld, and this release reads %d",
                         (long long)version, VERSION);
    json_t *source = NULL, *tested = NULL, *turns = NULL;
    status =
        feed_read_fields(learnt->root, (feed_json_member[]){{"source", .any = &source},
                                                            {"failure", .text = &learnt->failure},
                                                            {"tested", .any = &tested},
                                                            {"tests_blank", &learnt->tests_blank},
                                                            {"turns", .any = &turns},
                                                            {"format"},
                                                            {"version"},
                                                            {0}});
    if (!status && (!source || !json_is_array(tested) || !json_is_array(turns)))
        status = feed_fail(FEED_ERR_INVALID, "it needs a 'source', and lists 'tested' and 'turns'");
    for (size_t i = 0; !status && i < json_array_size(tested); i++)
        if (!json_is_string(json_array_get(tested, i)))
            status = feed_fail(FEED_ERR_INVALID, "'tested' needs strings");
    for (size_t i = 0; !status && i < json_array_size(turns); i++)
        if ((status = read_turn(learnt, json_array_get(turns, i))))
            feed_error_place("turn %zu", i + 1);
    learnt->source = source;
    learnt->tested = tested;
    return status;
}

void feed_learnt_destroy(feed_learnt *learnt)
{
    json_decref(learnt->root);
}

/* White space is Python's, which has four separators more than Unicode's. */
static bool is_stripped(const char *at, int how)
{
    if (how == STRIP_SPACE)
        return feed_class_at(at) & FEED_SPACE || (*at >= '\x1c' && *at <= '\x1f');
    return how == STRIP_NEWLINES && *at == '\n';
}

static feed_slice strip(feed_slice text, int left, int right)
{
    while (text.at < text.end && is_stripped(text.at, left))
        feed_utf8_take(&text.at);
    while (text.at < text.end && is_stripped(feed_utf8_back(text.end), right))
        text.end = feed_utf8_back(text.end);
    return text;
}

#define needs_engine(...) feed_fail(FEED_ERR_UNSUPPORTED, __VA_ARGS__)
#define SHOW(slice) (int)FEED_MIN(feed_slice_size(slice), SHOWN), (slice).at

static int check_message(const feed_learnt *learnt, const feed_message *message, size_t number)
{
    feed_slice content = message->content;
    if (message->role == FEED_CHAT_OTHER_ROLE)
        return needs_engine("message %zu has the role '%.*s'", number, SHOW(message->role_name));
    if (message->extra.at)
        return needs_engine("message %zu has '%.*s'", number, SHOW(message->extra));
    if (!content.at)
        return needs_engine("the content of message %zu is a list", number);
    if (learnt->tests_blank && !feed_slice_size(strip(content, STRIP_SPACE, STRIP_NONE)))
        return needs_engine("message %zu is blank, which the template tests for", number);
    for (size_t i = 0; i < json_array_size(learnt->tested); i++) {
        const json_t *tested = json_array_get(learnt->tested, i);
        if (memmem(content.at, feed_slice_size(content), json_string_value(tested),
                   json_string_length(tested)))
            return needs_engine("message %zu holds '%s', which the template tests for", number,
                                json_string_value(tested));
    }
    return FEED_OK;
}

static int render_turn(const feed_learnt *learnt, const feed_conversation *conversation, size_t at,
                       feed_transcript *transcript)
{
    const feed_message *first = conversation->messages, *own = first + at;
    bool system = first->role == FEED_CHAT_SYSTEM;
    feed_chat_role previous = at > system ? own[-1].role : FEED_CHAT_OTHER_ROLE;
    size_t place = FEED_MIN(conversation->count - at, FEED_TURN_PLACES) - 1;
    const feed_turn *turn = &learnt->turns[system][previous][own->role][place];
    if (turn->refusal)
        return feed_fail(FEED_ERR_BAD_ROW, "the template refuses the conversation: %s",
                         turn->refusal);
    if (!turn->count)
        return needs_engine("message %zu has the role '%s' in an unusual place", at + 1,
                            feed_chat_roles[own->role]);
    int status = FEED_OK;
    for (const struct feed_turn_part *part = turn->parts;
         !status && part < turn->parts + turn->count; part++) {
        bool is_own = part->kind == FEED_PART_OWN,
             quoted = is_own || part->kind == FEED_PART_SYSTEM;
        feed_slice text = quoted ? (is_own ? own : first)->content : part->text;
        status =
            feed_transcript_add(transcript, strip(text, part->strip[0], part->strip[1]), quoted,
                                own->taught && (is_own || part->kind == FEED_PART_END));
    }
    return status;
}

int feed_learnt_render(const feed_learnt *learnt, const feed_conversation *conversation,
                       feed_transcript *transcript)
{
    if (learnt->failure)
        return needs_engine("the template could not be learnt");
    if (conversation->tools || conversation->documents)
        return needs_engine("the row has %s", conversation->tools ? "tools" : "documents");
    size_t first = conversation->messages[0].role == FEED_CHAT_SYSTEM;
    if (first == conversation->count)
        return needs_engine("the conversation is only a system prompt");
    int status = FEED_OK;
    for (size_t i = 0; !status && i < conversation->count; i++)
        status = check_message(learnt, &conversation->messages[i], i + 1);
    for (size_t i = first; !status && i < conversation->count; i++)
        status = render_turn(learnt, conversation, i, transcript);
    return status;
}
