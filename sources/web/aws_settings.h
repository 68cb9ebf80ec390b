/* Keys, region and endpoint, from where AWS's own tools take them: the environment, and then the
 * profile. No metadata service is asked. */
#ifndef FEED_SOURCES_WEB_AWS_SETTINGS_H
#define FEED_SOURCES_WEB_AWS_SETTINGS_H

#include <time.h>

#include "pipeline/base/error.h"

/* A text is empty where there is none. */
typedef struct {
    char key[256], secret[256], token[8192];
    char region[64], endpoint[1024];
    time_t expires; /* or 0 */
} feed_aws_settings;

/* It may run the profile's credential_process, for as long as that takes or until a cancel. */
int feed_aws_settings_read(feed_aws_settings *settings);

#endif
