/* Which SIMD kernels may run. Kernel tables start as plain C and are overridden by level. */
#ifndef FEED_PIPELINE_BASE_CPU_H
#define FEED_PIPELINE_BASE_CPU_H

typedef enum {
    FEED_CPU_PLAIN,
    FEED_CPU_AVX2,   /* with FMA, F16C and BMI2 */
    FEED_CPU_AVX512, /* F, BW, DQ and VL */
} feed_cpu_level;

/* What the processor has, capped by the environment's FEEDLINE_SIMD: "none", "avx2" or "avx512".
 * Ask when an object is made, not for each row. */
feed_cpu_level feed_cpu(void);

#endif
