/* Holds bfloat16 weights in 12 bits each, and loses nothing. A weight's high byte is its sign and most
 * of its exponent, and in a trained matrix nearly all of those have one of 16 values. So the low byte
 * is kept, and the high byte becomes four bits of a code. The few other weights are held as zeros,
 * and listed beside the matrix as its Escapes.
 *
 * A chunk is its 32 low bytes, and then 16 bytes of codes: those of the first 16 in the low four bits. */
#include <string.h>

#include "product.h"

#define MOST_ESCAPES 64 /* one weight in so many */
#define SAMPLE_EVERY 7

/* The weight that a chunk holds at each place. In this order, interleaving is enough to make vectors. */
static inline int weight_at(int place) { return (place & 8) * 2 + (place & 1) * 8 + (place & 16) / 4 + (place & 6) / 2; }

/* Code 0 is always for 0, which escapes need. Any other byte that is left with it has no code. */
static void choose_codes(const uint16_t *from, ptrdiff_t count, uint8_t high[16], uint8_t code[256]) {
    ptrdiff_t seen[256] = {0};
    for (ptrdiff_t i = 0; i < count; i += SAMPLE_EVERY) seen[from[i] >> 8]++;
    seen[0] = -1, high[0] = 0;
    for (int next = 1; next < 16; next++) {
        int most = 0;
        for (int byte = 1; byte < 256; byte++) most = seen[byte] > seen[most] ? byte : most;
        high[next] = most, code[most] = next, seen[most] = -1;
    }
}

/* `w` has its shape, and room for the weights as they are. Returns the bytes used after it, or 0 if
 * they are better left in 16 bits. */
EXPORT int64_t afterturn_narrow(Matrix *w, const uint16_t *from) {
    if (rounding) return 0; /* those kernels multiply in bfloat16 as it is stored */
    ptrdiff_t count = w->outputs * w->inputs, found = 0;
    uint8_t code[256] = {0}, *to = (uint8_t *)(w + 1);
    choose_codes(from, count, w->high, code);
    int32_t *starts = (int32_t *)first_escapes(w);
    Escape *listed = (Escape *)escapes(w);
    for (ptrdiff_t row = 0; row < w->outputs; starts[++row] = found)
        for (ptrdiff_t l = 0; l < w->inputs; l += CHUNK, from += CHUNK, to += bytes(NARROW, CHUNK)) {
            uint8_t codes[CHUNK];
            _Pragma("GCC unroll 32") for (int place = 0; place < CHUNK; place++) {
                uint32_t weight = from[weight_at(place)], whole = weight << 16;
                to[place] = weight, codes[place] = code[weight >> 8];
                if (codes[place] || weight < 256) continue;
                if (found == count / MOST_ESCAPES) return 0;
                to[place] = 0, listed[found].input = l + weight_at(place);
                memcpy(&listed[found++].weight, &whole, sizeof whole);
            }
            EACH(place, CHUNK / 2) to[CHUNK + place] = codes[place] | codes[CHUNK / 2 + place] << 4;
        }
    starts[0] = 0, w->format = NARROW;
    return (char *)(listed + found) - (char *)(w + 1);
}
