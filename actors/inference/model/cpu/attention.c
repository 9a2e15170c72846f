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
    ptrdiff_t sharing, tokens; /* heads that share keys, and tokens in one task */
    atomic_int *failed;
} Job;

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
        }
}

/* A few tokens of one sequence, and all the heads that share one head of keys: rows of one product. */
static void task(const void *arg, int index) {
    const Job *job = arg;
    const Run *run = job->run;
    const Op *op = job->op;
    const Segment *s = run->segments;
    ptrdiff_t head = index % run->heads, block = index / run->heads;
    for (; block >= CEIL_DIV(s->count, job->tokens); s++) block -= CEIL_DIV(s->count, job->tokens);
    ptrdiff_t start = block * job->tokens, tokens = MIN(s->count - start, job->tokens);
    ptrdiff_t size = op->size, span = job->sharing * size, m = tokens * job->sharing;
    ptrdiff_t keys = s->offset + start + tokens, at = (s->first + start) * op->width + head * span;

    float *rows = scratch((2 * m + kernels->lanes) * size + m * keys);
    if (!rows) {
        *job->failed = 1;
        return;
    }
    float *packed = rows + m * size, *scores = packed + (m + kernels->lanes) * size, scale = op->number;
    const float *queries = run->values + op->x * run->rows + at;
    for (ptrdiff_t t = 0; t < tokens; t++)
        for (ptrdiff_t j = 0; j < span; j++) rows[t * span + j] = scale * queries[t * op->width + j];
    Product p = {m, keys, size, rows, past(run, op, s, 0, head), scores, size, size, keys};
    if (m > MAX_DOT_ROWS) kernels->pack(p, packed), p.a = packed;
    (m > MAX_DOT_ROWS ? kernels->packed : kernels->dots)(p);
    for (ptrdiff_t i = 0; i < m; i++) {
        ptrdiff_t seen = s->offset + start + i / job->sharing + 1;
        kernels->softmax(scores + i * keys, seen);
        memset(scores + i * keys + seen, 0, (keys - seen) * sizeof(float));
    }
    kernels->plain((Product){m, size, keys, scores, past(run, op, s, 1, head), rows, keys, size, size});
    for (ptrdiff_t t = 0; t < tokens; t++)
        memcpy(run->values + op->to * run->rows + at + t * op->width, rows + t * span, span * sizeof(float));
    free(rows);
}

int attend(const Run *run, const Op *op) {
    atomic_int failed = 0;
    ptrdiff_t sharing = op->width / op->size / run->heads, blocks = 0;
    Job job = {run, op, sharing, CEIL_DIV(TASK_QUERIES, sharing), &failed};
    for (ptrdiff_t i = 0; i < run->segment_count; i++) blocks += CEIL_DIV(run->segments[i].count, job.tokens);
    pool_run(task, &job, blocks * run->heads);
    return !failed;
}
