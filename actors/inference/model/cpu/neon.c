/* The kernels for 32 registers of 4 floats. */
#ifdef __aarch64__
#include <arm_neon.h>

#define LANES 4
#define ROWS 6 /* the scalars of a tile need registers too */
#define KERNEL static
#include "kernels.h"

TILE ivec from_8_bits(const void *at) {
    return (ivec)vmovl_u16(vget_low_u16(vmovl_u8(vreinterpret_u8_u32(vld1_dup_u32(at)))));
}

TILE ivec from_16_bits(const void *at) { return (ivec)vmovl_u16(vld1_u16(at)); }
TILE vec as_floats(ivec v) { return (vec)vcvtq_f32_s32((int32x4_t)v); }
TILE vec from_float16(const void *at) { return (vec)vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(at))); }

TILE ivec from_4_bits(const void *at) {
    return ((ivec){0} + *(const uint16_t *)at) >> (ivec){0, 4, 8, 12} & 15;
}

TILE vec from_12_bits(const Matrix *w, const char *chunk, int vector) {
    uint8x16_t low = vld1q_u8((const uint8_t *)chunk + vector % 2 * 16);
    uint8x16_t codes = vld1q_u8((const uint8_t *)chunk + CHUNK);
    uint8x16_t high = vqtbl1q_u8(vld1q_u8(w->high), vector % 2 ? vshrq_n_u8(codes, 4) : codes & vdupq_n_u8(15));
    uint32x4_t words = vreinterpretq_u32_u8(vector & 4 ? vzip2q_u8(low, high) : vzip1q_u8(low, high));
    return (vec)(vector & 2 ? words & vdupq_n_u32(0xffff0000) : vshlq_n_u32(words, 16));
}

#include "rows.h"
#include "weights.h"

const Kernels neon_kernels = KERNELS("NEON");
#endif
