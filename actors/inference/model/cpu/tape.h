/* A recorded forward pass, and one run of it. program.py has the same records. */
#pragma once
#include "product.h"

enum {
    EMBED, PROJECT, NORM, ROTATE_HALVES, ROTATE_PAIRS, STORE, ATTEND,
    SIGMOID_OF, MULTIPLY, ADD, SCALE, SHIFT, SLICE,
    /* GIVEN is written by the caller. The rest are gradients, and derivative.py says what they read. */
    GIVEN, PROJECT_BACK, NORM_BACK, ATTEND_BACK, SIGMOID_BACK, PAD
};

/* A value is a row of `width` floats for each token. `to`, `x` and `y` say where values lie, in floats
 * for each token. */
typedef struct {
    int64_t kind, to, x, y, width;
    int64_t size;  /* of a head or a norm; for SLICE and PAD, the width of x */
    int64_t index; /* STORE and ATTEND: the layer; ROTATE: the rotated dimensions; SLICE and PAD: the start */
    double number;
    const void *data;
} Op;

/* Consecutive tokens of one sequence. `past` is [layers][keys, values][heads][capacity][head size].
 * If `parent` is not -1, the `offset` tokens before these are the first of that earlier segment,
 * in this same run. */
typedef struct {
    int64_t first, count, offset, capacity;
    float *past;
    int64_t parent;
} Segment;

/* One site of one LoRA, on some of the tokens. `a` is [rank][inputs] and `b` is [rank][outputs],
 * so on the way back they change places. */
typedef struct {
    int64_t op, first, count, rank;
    double scale;
    const float *a, *b;
} Patch;

typedef struct {
    const Op *ops;
    const Segment *segments;
    const Patch *patches; /* in the order of their ops */
    const int64_t *tokens;
    float *values;
    int64_t segment_count, patch_count, rows, heads;
    int64_t rounded; /* whether products may be taken in bfloat16 */
} Run;

/* attention.c. attend() does ATTEND and ATTEND_BACK, and returns 0 if it ran out of memory. */
void store_past(const Run *, const Op *);
int attend(const Run *, const Op *);
