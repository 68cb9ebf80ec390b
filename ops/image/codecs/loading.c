#include "ops/image/codecs/loading.h"

#include <dlfcn.h>
#include <string.h>

#include "pipeline/base/error.h"

bool feed_codec_load(const char *file, const char *const *names, void *functions)
{
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL), *function = library;
    for (size_t i = 0; function && names[i]; i++) {
        function = dlsym(library, names[i]);
        memcpy((char *)functions + i * sizeof function, (const void *)&function, sizeof function);
    }
    return function;
}

int feed_codec_fail_unloaded(const char *format, const char *file)
{
    return feed_fail(FEED_ERR_BAD_ROW,
                     "%s needs the library %s, which is missing or too old; install it with your "
                     "system's package manager",
                     format, file);
}
