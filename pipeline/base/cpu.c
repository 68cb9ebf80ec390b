#include "pipeline/base/cpu.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"

static feed_cpu_level supported(void)
{
#if defined(__x86_64__)
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
        !__builtin_cpu_supports("bmi2"))
        return FEED_CPU_PLAIN;
    if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
        !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl"))
        return FEED_CPU_AVX2;
    return FEED_CPU_AVX512;
#else
    return FEED_CPU_PLAIN;
#endif
}

feed_cpu_level feed_cpu(void)
{
    static const char *const names[] = {"none", "avx2", "avx512"};
    const char *cap = getenv("FEEDLINE_SIMD");
    feed_cpu_level level = supported();
    for (size_t i = 0; cap && i < FEED_COUNT(names); i++)
        if (!strcmp(cap, names[i]))
            level = FEED_MIN(level, (feed_cpu_level)i);
    return level;
}
