/* Causal attention over each sequence's own keys and values, so a batch needs no padding. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "pool.h"
#include "tape.h"

#define TASK_QUERIES 48

typedef struct {
    const Run *run;
    const Op *op;
    ptrdiff_t width;           /* of the queries */
    ptrdiff_t sharing, tokens; /* heads that share keys, and tokens in one block */
    ptrdiff_t together;        /* segments in one task of the way back */
    atomic_int *failed;
} Job;

/* A few tokens of one sequence, and all the heads that share one head of keys: m rows of one product. */
typedef struct {
    const Job *job;
    const Segment *segment;
    ptrdiff_t head, start, tokens, m, keys;
} Block;

static float *past(const Run *run, const Op *op, const Segment *segment, int part, ptrdiff_t head) {
    return segment->past + ((op->index * 2 + part) * run->heads + head) * segment->capacity * op->size;
}

void store_past(const Run *run, const Op *op) {
    for (const Segment *s = run->segments; s < run->segments + run->segment_count; s++)
        for (int part = 0; part < 2; part++) {
            const float *from = run->values + (part ? op->y : op->x) * run->rows + s->first * op->width;
            for (ptrdiff_t t = 0; t < s->count; t++)
                for (ptrdiff_t head = 0; head < run->heads; head++, from += op->size)
                    memcpy(past(run, op, s, part, head) + (s->offset + t) * op->size, from,
                           op->size * sizeof(float));
            for (ptrdiff_t head = 0; s->parent >= 0 && head < run->heads; head++)
                memcpy(past(run, op, s, part, head), past(run, op, run->segments + s->parent, part, head),
                       s->offset * op->size * sizeof(float));
        }
}

static Block block_at(const Job *job, const Segment *s, ptrdiff_t head, ptrdiff_t start) {
    ptrdiff_t tokens = MIN(s->count - start, job->tokens);
    return (Block){job, s, head, start, tokens, tokens * job->sharing, s->offset + start + tokens};
}

/* Where a token of the block has its heads, in a value of this width. */
static float *heads_of(Block b, ptrdiff_t value, ptrdiff_t width, ptrdiff_t token) {
    const Run *run = b.job->run;
    return run->values + value * run->rows + (b.segment->first + b.start + token) * width +
           b.head * b.job->sharing * b.job->op->size;
}

static void gather(Block b, ptrdiff_t value, float scale, float *rows) {
    ptrdiff_t span = b.job->sharing * b.job->op->size;
    for (ptrdiff_t t = 0; t < b.tokens; t++) {
        const float *from = heads_of(b, value, b.job->width, t);
        for (ptrdiff_t j = 0; j < span; j++) rows[t * span + j] = scale * from[j];
    }
}

/* scores = rows @ keys.T, or values.T if `part` is 1. */
static void compare(Block b, const float *rows, int part, float *packed, float *scores) {
    ptrdiff_t size = b.job->op->size;
    const float *others = past(b.job->run, b.job->op, b.segment, part, b.head);
    Product p = {b.m, b.keys, size, rows, others, scores, size, size, b.keys};
    int few = b.m <= MAX_DOT_ROWS && !b.job->run->rounded; /* dots() sums in another order: see bfloat16.c */
    if (!few) kernels->pack(p, packed), p.a = packed;
    (few ? kernels->dots : kernels->packed)(p);
}

static void causal_softmax(Block b, float *scores) {
    for (ptrdiff_t i = 0; i < b.m; i++) {
        ptrdiff_t seen = b.keys - b.tokens + i / b.job->sharing + 1;
        kernels->softmax(scores + i * b.keys, seen);
        memset(scores + i * b.keys + seen, 0, (b.keys - seen) * sizeof(float));
    }
}

/* The op's result = scale * shares @ keys, or values. */
static void mix(Block b, const float *shares, int part, float scale, float *rows) {
    const Op *op = b.job->op;
    ptrdiff_t size = op->size, span = b.job->sharing * size;
    const float *others = past(b.job->run, op, b.segment, part, b.head);
    kernels->plain((Product){b.m, size, b.keys, shares, others, rows, b.keys, size, size});
    for (ptrdiff_t t = 0; t < b.tokens; t++) {
        float *to = heads_of(b, op->to, op->width, t);
        for (ptrdiff_t j = 0; j < span; j++) to[j] = scale * rows[t * span + j];
    }
}

static void forward_task(const void *arg, int index) {
    const Job *job = arg;
    const Segment *s = job->run->segments;
    ptrdiff_t block = index / job->run->heads, size = job->op->size;
    for (; block >= CEIL_DIV(s->count, job->tokens); s++) block -= CEIL_DIV(s->count, job->tokens);
    Block b = block_at(job, s, index % job->run->heads, block * job->tokens);
    float *rows = scratch((2 * b.m + kernels->lanes) * size + b.m * b.keys);
    if (!rows) {
        *job->failed = 1;
        return;
    }
    float *packed = rows + b.m * size, *shares = packed + (b.m + kernels->lanes) * size;
    gather(b, job->op->x, job->op->number, rows);
    compare(b, rows, 0, packed, shares);
    causal_softmax(b, shares);
    mix(b, shares, 1, 1, rows);
    free(rows);
}

/* Adds weights.T @ rows to the gradient of this run's keys, or values. Earlier tokens' are frozen. */
static void spread(Block b, const float *weights, const float *rows, int part, float *spare) {
    const Run *run = b.job->run;
    const Op *op = b.job->op;
    const Segment *s = b.segment;
    ptrdiff_t size = op->size, inherited = s->parent < 0 ? 0 : s->offset;
    ptrdiff_t count = inherited + b.start + b.tokens;
    float *sums = spare, *turned = spare + count * size;
    for (ptrdiff_t t = 0; t < count; t++)
        for (ptrdiff_t i = 0; i < b.m; i++) turned[t * b.m + i] = weights[(i + 1) * b.keys - count + t];
    kernels->plain((Product){count, size, b.m, turned, rows, sums, b.m, size, size});
    for (ptrdiff_t t = 0; t < count; t++) {
        ptrdiff_t row = t < inherited ? run->segments[s->parent].first + t : s->first + t - inherited;
        float *to = run->values + op->to * run->rows + row * op->width + b.job->width +
                    (part * run->heads + b.head) * size;
        if (t < inherited + b.start)
            kernels->add(to, to, sums + t * size, size, 1);
        else
            memcpy(to, sums + t * size, size * sizeof(float));
    }
}

static void go_back(const Job *job, const Segment *s, ptrdiff_t head) {
    ptrdiff_t size = job->op->size, m = job->tokens * job->sharing, keys = s->offset + s->count;
    float *queries = scratch((3 * m + kernels->lanes) * size + 2 * m * keys + keys * (m + size));
    if (!queries) {
        *job->failed = 1;
        return;
    }
    float *above = queries + m * size, *packed = above + m * size;
    float *shares = packed + (m + kernels->lanes) * size, *slopes = shares + m * keys, *spare = slopes + m * keys;
    for (ptrdiff_t start = 0; start < s->count; start += job->tokens) {
        Block b = block_at(job, s, head, start);
        gather(b, job->op->x, job->op->number, queries);
        gather(b, job->op->y, 1, above);
        compare(b, queries, 0, packed, shares);
        causal_softmax(b, shares);
        compare(b, above, 1, packed, slopes);
        for (ptrdiff_t i = 0; i < b.m; i++) {
            float *slope = slopes + i * b.keys, *share = shares + i * b.keys;
            float mean = kernels->dot(slope, share, b.keys);
            for (ptrdiff_t j = 0; j < b.keys; j++) slope[j] = share[j] * (slope[j] - mean);
        }
        spread(b, slopes, queries, 0, spare);
        spread(b, shares, above, 1, spare);
        mix(b, slopes, 0, job->op->number, queries);
    }
    free(queries);
}

/* Whatever adds to the same keys is one task: a sequence's blocks, and a parent and its children. */
static void backward_task(const void *arg, int index) {
    const Job *job = arg;
    for (ptrdiff_t i = 0; i < job->together; i++)
        go_back(job, job->run->segments + index / job->run->heads + i, index % job->run->heads);
}

int attend(const Run *run, const Op *op) {
    atomic_int failed = 0;
    int back = op->kind == ATTEND_BACK;
    ptrdiff_t width = op->width - back * 2 * run->heads * op->size, sharing = width / op->size / run->heads;
    Job job = {run, op, width, sharing, CEIL_DIV(TASK_QUERIES, sharing), 1, &failed};
    ptrdiff_t blocks = 0;
    for (ptrdiff_t i = 0; i < run->segment_count; i++) {
        blocks += CEIL_DIV(run->segments[i].count, job.tokens);
        if (run->segments[i].parent >= 0) job.together = run->segment_count;
    }
    if (back)
        pool_run(backward_task, &job, run->segment_count / job.together * run->heads);
    else
        pool_run(forward_task, &job, blocks * run->heads);
    return !failed;
}
