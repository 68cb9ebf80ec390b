#include "sources/web/aws_settings.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "pipeline/base/cancel.h"
#include "pipeline/base/json.h"
#include "pipeline/base/text.h"

enum { POLL_MS = 20, OUTPUT_LIMIT = 1 << 20 };

typedef struct {
    const char *name;
    bool found, needs_login; /* it assumes a role, or has single sign-on */
    char process[4096];
    feed_aws_settings settings;
} profile;

/* What is set first stays. A header's value ends with its line. */
#define KEEP(field, text) keep(field, sizeof(field), text)

static void keep(char *field, size_t room, const char *text)
{
    if (!*field && text)
        snprintf(field, room, "%.*s", (int)strcspn(text, "\r\n"), text);
}

static char *trim(char *text)
{
    text += strspn(text, " \t");
    for (size_t size = strlen(text); size && strchr(" \t\r\n", text[size - 1]);)
        text[--size] = '\0';
    return text;
}

static void take_value(profile *own, const char *name, const char *value)
{
    feed_aws_settings *settings = &own->settings;
    if (!strcasecmp(name, "aws_access_key_id"))
        KEEP(settings->key, value);
    else if (!strcasecmp(name, "aws_secret_access_key"))
        KEEP(settings->secret, value);
    else if (!strcasecmp(name, "aws_session_token"))
        KEEP(settings->token, value);
    else if (!strcasecmp(name, "region"))
        KEEP(settings->region, value);
    else if (!strcasecmp(name, "endpoint_url"))
        KEEP(settings->endpoint, value);
    else if (!strcasecmp(name, "credential_process"))
        KEEP(own->process, value);
    own->needs_login |= !strcasecmp(name, "role_arn") || !strncasecmp(name, "sso_", 4);
}

static void read_file(profile *own, const char *variable, const char *name)
{
    char path[PATH_MAX], *line = NULL;
    snprintf(path, sizeof path, "%s/.aws/%s", getenv("HOME") ? getenv("HOME") : "", name);
    FILE *file = fopen(getenv(variable) ? getenv(variable) : path, "re");
    size_t capacity = 0;
    for (bool inside = false; file && getline(&line, &capacity, file) > 0;) {
        char *text = trim(line), *sign = strchr(text, '=');
        if (*text == '[') {
            text[strcspn(text, "]")] = '\0';
            text = trim(text + 1);
            inside = !strcmp(strncmp(text, "profile ", 8) ? text : trim(text + 8), own->name);
            own->found |= inside;
        } else if (inside && sign) {
            *sign = '\0';
            take_value(own, trim(text), trim(sign + 1));
        }
    }
    free(line);
    if (file)
        fclose(file);
}

/* In a group of its own, so that a cancel ends what the shell has started too. */
static int spawn(const char *command, int output, pid_t *child)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
    int refused = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!refused)
        refused =
            posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!refused)
        refused = posix_spawn(child, "/bin/sh", &actions, &attributes,
                              (char *[]){"sh", "-c", (char *)command, NULL}, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return refused ? feed_fail(FEED_ERR_SYSTEM, "it cannot be started: %s", strerror(refused))
                   : FEED_OK;
}

static int read_output(int pipe, feed_text *output)
{
    char block[4096];
    while (output->size < OUTPUT_LIMIT && !output->failed) {
        if (feed_cancelled())
            return feed_fail_cancelled();
        ssize_t got = poll(&(struct pollfd){pipe, POLLIN}, 1, POLL_MS) > 0
                          ? read(pipe, block, sizeof block)
                          : -1;
        if (!got)
            return FEED_OK;
        feed_text_append(output, block, got > 0 ? (size_t)got : 0);
    }
    return output->failed ? feed_fail_nomem() : feed_fail(FEED_ERR_DATA, "it prints too much");
}

static int run(const char *command, feed_text *output)
{
    int ends[2], outcome = 0;
    if (pipe2(ends, O_CLOEXEC))
        return feed_fail(FEED_ERR_SYSTEM, "it cannot be started: %s", strerror(errno));
    pid_t child = 0;
    int status = spawn(command, ends[1], &child);
    close(ends[1]);
    if (!status && (status = read_output(ends[0], output)))
        kill(-child, SIGKILL);
    close(ends[0]);
    while (child && waitpid(child, &outcome, 0) < 0 && errno == EINTR)
        continue;
    return status || !outcome ? status
                              : feed_fail_by(FEED_FAULT_TRANSIENT, FEED_ERR_IO, "it has failed");
}

/* 2026-01-02T03:04:05Z, perhaps with a fraction and another zone. */
static time_t read_time(const char *text)
{
    struct tm time = {0}, zone = {0};
    const char *rest = text ? strptime(text, "%Y-%m-%dT%H:%M:%S", &time) : NULL;
    if (!rest)
        return 0;
    strptime(rest + strspn(rest, ".0123456789"), "%z", &zone);
    return timegm(&time) - zone.tm_gmtoff;
}

/* What it printed is never shown, since it may hold the keys. */
static int ask_process(const profile *own, feed_aws_settings *settings)
{
    feed_text output = {0};
    json_t *answer = NULL;
    int status = run(own->process, &output);
    if (!status &&
        feed_json_parse(feed_text_get(&output), output.size, 0, &answer) == FEED_ERR_NOMEM)
        status = FEED_ERR_NOMEM;
    KEEP(settings->key, json_string_value(json_object_get(answer, "AccessKeyId")));
    KEEP(settings->secret, json_string_value(json_object_get(answer, "SecretAccessKey")));
    KEEP(settings->token, json_string_value(json_object_get(answer, "SessionToken")));
    settings->expires = read_time(json_string_value(json_object_get(answer, "Expiration")));
    if (!status && (!*settings->key || !*settings->secret))
        status =
            feed_fail(FEED_ERR_DATA, "it printed no JSON with AccessKeyId and SecretAccessKey");
    json_decref(answer);
    feed_text_free(&output);
    return status
               ? feed_fail_at(status, "the credential_process of the AWS profile '%s'", own->name)
               : FEED_OK;
}

static int find_keys(const profile *own, feed_aws_settings *settings)
{
    KEEP(settings->key, getenv("AWS_ACCESS_KEY_ID"));
    bool given = *settings->key;
    if (!given && own->needs_login && !*own->process)
        return feed_fail(FEED_ERR_UNSUPPORTED,
                         "the AWS profile '%s' needs a role or a sign-on; use another profile with "
                         "credential_process = aws configure export-credentials --profile %s",
                         own->name, own->name);
    if (!given && !*own->settings.key)
        return *own->process ? ask_process(own, settings) : FEED_OK;
    KEEP(settings->key, own->settings.key);
    KEEP(settings->secret, given ? getenv("AWS_SECRET_ACCESS_KEY") : own->settings.secret);
    KEEP(settings->token, given ? getenv("AWS_SESSION_TOKEN") : own->settings.token);
    return *settings->secret
               ? FEED_OK
               : feed_fail(FEED_ERR_INVALID, "there is an AWS access key, and no secret key");
}

int feed_aws_settings_read(feed_aws_settings *settings)
{
    const char *name = getenv("AWS_PROFILE");
    profile own = {name && *name ? name : "default"};
    read_file(&own, "AWS_SHARED_CREDENTIALS_FILE", "credentials");
    read_file(&own, "AWS_CONFIG_FILE", "config");
    if (own.name == name && !own.found)
        return feed_fail(
            FEED_ERR_INVALID,
            "AWS_PROFILE is '%s', and AWS's config and credentials have no such profile", name);
    *settings = (feed_aws_settings){0};
    KEEP(settings->region, getenv("AWS_REGION"));
    KEEP(settings->region, getenv("AWS_DEFAULT_REGION"));
    KEEP(settings->region, own.settings.region);
    KEEP(settings->region, "us-east-1");
    KEEP(settings->endpoint, getenv("AWS_ENDPOINT_URL_S3"));
    KEEP(settings->endpoint, getenv("AWS_ENDPOINT_URL"));
    KEEP(settings->endpoint, own.settings.endpoint);
    return find_keys(&own, settings);
}
