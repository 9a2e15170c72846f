/* Functions of a row of floats. Included after kernels.h, for each instruction set. */
#include <math.h>

TILE vec choose(ivec where, vec yes, vec no) { return (vec)((where & (ivec)yes) | (~where & (ivec)no)); }

/* For x <= 0. Results that would make later products subnormal, and so slow, are 0. */
TILE vec exp_negative(vec x) {
    const float round = 12582912.0f; /* adding 1.5 * 2^23 leaves the nearest integer in the low bits */
    vec shifted = x * 1.44269504f + round, n = shifted - round;
    vec r = x - n * 0.693359375f + n * 2.12194440e-4f; /* ln 2 in two parts, the first one exact */
    vec series = r * (1.0f / 5040) + 1.0f / 720;
    series = (((series * r + 1.0f / 120) * r + 1.0f / 24) * r + 1.0f / 6) * r + 0.5f;
    series = (series * r + 1.0f) * r + 1.0f;
    return choose(x < -50.0f, (vec){0}, series * (vec)(((ivec)shifted + 127) << 23));
}

TILE vec load(const float *from, ptrdiff_t count, float padding) {
    if (count >= LANES) return *(const vec *)from;
    vec v = (vec){0} + padding;
    memcpy(&v, from, count * sizeof(float));
    return v;
}

TILE void store(float *to, ptrdiff_t count, vec v) {
    if (count >= LANES)
        *(vec *)to = v;
    else
        memcpy(to, &v, count * sizeof(float));
}

KERNEL void sigmoid(float *row, ptrdiff_t n) {
    for (ptrdiff_t j = 0; j < n; j += LANES) {
        vec x = load(row + j, n - j, 0), small = exp_negative(choose(x < 0.0f, x, -x));
        store(row + j, n - j, choose(x < 0.0f, small, (vec){0} + 1.0f) / (1.0f + small));
    }
}

KERNEL void softmax(float *row, ptrdiff_t n) {
    vec highest = (vec){0} - INFINITY, sum = {0};
    for (ptrdiff_t j = 0; j < n; j += LANES) {
        vec x = load(row + j, n - j, -INFINITY);
        highest = choose(x > highest, x, highest);
    }
    float top = highest[0];
    EACH(i, LANES) top = highest[i] > top ? highest[i] : top;
    for (ptrdiff_t j = 0; j < n; j += LANES) {
        vec share = exp_negative(load(row + j, n - j, -INFINITY) - top);
        store(row + j, n - j, share);
        sum += share;
    }
    float scale = 1 / total(sum);
    for (ptrdiff_t j = 0; j < n; j++) row[j] *= scale;
}

KERNEL float dot(const float *x, const float *y, ptrdiff_t n) {
    vec sum = {0};
    ptrdiff_t j = 0;
    for (; j + LANES <= n; j += LANES) sum += *(const vec *)(x + j) * *(const vec *)(y + j);
    float rest = 0;
    for (; j < n; j++) rest += x[j] * y[j];
    return total(sum) + rest;
}

KERNEL void norm(float *to, const float *x, const float *gain, ptrdiff_t n, float epsilon) {
    float scale = 1 / sqrtf(dot(x, x, n) / n + epsilon);
    for (ptrdiff_t j = 0; j < n; j++) to[j] = x[j] * scale * (gain ? gain[j] : 1);
}

KERNEL void multiply(float *to, const float *x, const float *y, ptrdiff_t n) {
    for (ptrdiff_t j = 0; j < n; j++) to[j] = x[j] * y[j];
}

KERNEL void add(float *to, const float *x, const float *y, ptrdiff_t n, float scale) {
    for (ptrdiff_t j = 0; j < n; j++) to[j] = x[j] + scale * y[j];
}
