/* Plays back the operations that a model's own forward pass was seen to ask for. See recorder.py. */
#include "tape.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pool.h"

#define TASK_FLOATS 16384
#define RANKS 64       /* of a LoRA at a time */
#define LORA_TOKENS 16 /* in one task */

typedef struct {
    const Run *run;
    const Op *op;
    const Op *rotation; /* the op that `turns` was computed for */
    float *turns;       /* for each token, its cosines and then its sines */
    ptrdiff_t span;     /* tokens in one task */
} Player;

static int prepare_turns(Player *player) {
    const Op *op = player->op, *last = player->rotation;
    if (last && last->data == op->data && last->number == op->number) return 1;
    const Run *run = player->run;
    free(player->turns);
    if (!(player->turns = scratch(run->rows * op->index))) return 0;
    player->rotation = op;
    const float *frequencies = op->data;
    for (const Segment *s = run->segments; s < run->segments + run->segment_count; s++)
        for (ptrdiff_t t = 0; t < s->count; t++) {
            float *row = player->turns + (s->first + t) * op->index, at = (s->offset + t) * (float)op->number;
            for (ptrdiff_t j = 0, half = op->index / 2; j < half; j++)
                row[j] = cosf(at * frequencies[j]), row[half + j] = sinf(at * frequencies[j]);
        }
    return 1;
}

static inline void rotate(const Op *op, float *restrict to, const float *restrict x, const float *turns,
                          ptrdiff_t step, ptrdiff_t partner) {
    ptrdiff_t half = op->index / 2;
    for (const float *end = x + op->width; x < end; x += op->size, to += op->size) {
        for (ptrdiff_t j = 0; j < half; j++) {
            to[step * j] = x[step * j] * turns[j] - x[step * j + partner] * turns[half + j];
            to[step * j + partner] = x[step * j] * turns[half + j] + x[step * j + partner] * turns[j];
        }
        for (ptrdiff_t j = op->index; j < op->size; j++) to[j] = x[j];
    }
}

static void norm_back(const Op *op, float *to, const float *x, const float *g) {
    ptrdiff_t n = op->size;
    if (op->data) kernels->multiply(to, g, op->data, n), g = to;
    float variance = kernels->dot(x, x, n) / n + (float)op->number, scale = 1 / sqrtf(variance);
    kernels->add(to, g, x, n, -kernels->dot(g, x, n) / (n * variance));
    for (ptrdiff_t j = 0; j < n; j++) to[j] *= scale;
}

static void on_token(const Player *player, ptrdiff_t t) {
    const Run *run = player->run;
    const Op *op = player->op;
    ptrdiff_t n = op->width;
    float *to = run->values + op->to * run->rows + t * n, number = op->number;
    const float *x = run->values + op->x * run->rows + t * (op->kind == SLICE || op->kind == PAD ? op->size : n);
    const float *y = run->values + op->y * run->rows + t * n;
    switch (op->kind) {
    case EMBED: kernels->widen(op->data, run->tokens[t], 0, n, to); break;
    case NORM:
        for (ptrdiff_t j = 0; j < n; j += op->size) kernels->norm(to + j, x + j, op->data, op->size, number);
        break;
    case ROTATE_HALVES: rotate(op, to, x, player->turns + t * op->index, 1, op->index / 2); break;
    case ROTATE_PAIRS: rotate(op, to, x, player->turns + t * op->index, 2, 1); break;
    case SIGMOID_OF: kernels->sigmoid(memcpy(to, x, n * sizeof(float)), n); break;
    case MULTIPLY: kernels->multiply(to, x, y, n); break;
    case ADD: kernels->add(to, x, y, n, 1); break;
    case SHIFT: kernels->add(to, x, op->data, n, 1); break;
    case SCALE:
        for (ptrdiff_t j = 0; j < n; j++) to[j] = number * x[j];
        break;
    case SLICE: memcpy(to, x + op->index, n * sizeof(float)); break;
    case PAD:
        memcpy((float *)memset(to, 0, n * sizeof(float)) + op->index, x, op->size * sizeof(float));
        break;
    case NORM_BACK:
        for (ptrdiff_t j = 0; j < n; j += op->size) norm_back(op, to + j, x + j, y + j);
        break;
    case SIGMOID_BACK:
        for (ptrdiff_t j = 0; j < n; j++) to[j] = y[j] * x[j] * (1 - x[j]);
        break;
    }
}

static void token_task(const void *arg, int index) {
    const Player *player = arg;
    for (ptrdiff_t t = index * player->span; t < MIN(player->run->rows, (index + 1) * player->span); t++)
        on_token(player, t);
}

/* One product, and the LoRAs that add to some of its rows. */
typedef struct {
    Product p;
    const Patch *patches, *end;
} Patched;

static void lora_task(const void *arg, int index) {
    const Patched *job = arg;
    Product p = job->p;
    float narrow[LORA_TOKENS * RANKS];
    for (const Patch *patch = job->patches; patch < job->end; patch++) {
        ptrdiff_t t = MAX(patch->first, index * LORA_TOKENS);
        ptrdiff_t count = MIN(patch->first + patch->count, (index + 1) * LORA_TOKENS) - t;
        for (ptrdiff_t first = 0; count > 0 && first < patch->rank; first += RANKS) {
            ptrdiff_t rank = MIN(patch->rank - first, RANKS);
            const float *a = patch->a + first * p.k, *b = patch->b + first * p.n;
            kernels->dots((Product){count, rank, p.k, p.a + t * p.k, a, narrow, p.k, p.k, rank});
            for (ptrdiff_t i = 0; i < count * rank; i++) narrow[i] *= patch->scale;
            kernels->add_plain((Product){count, p.n, rank, narrow, b, p.c + t * p.n, rank, p.n, p.n});
        }
    }
}

static int multiply_by(const Run *run, Product p, const Matrix *w, int backward) {
    if (run->rounded && rounding && can_round(w->format)) return matrix_rounded(p, w, backward);
    (backward ? matrix_backward : matrix_forward)(p, w);
    return 1;
}

static int is_zero(const float *row, ptrdiff_t n) {
    while (n && row[n - 1] == 0) n--;
    return !n;
}

/* Tokens that no loss depends on have no gradient, and are left out of the product. */
static int multiply_back(const Run *run, Product p, const Matrix *w) {
    Product some = p;
    for (ptrdiff_t i = 0; i < p.m; i++) some.m -= is_zero(p.a + i * p.k, p.k);
    if (some.m == p.m) return multiply_by(run, p, w, 1);
    float *rows = scratch(some.m * p.k);
    if (!rows) return 0;
    for (ptrdiff_t i = 0, at = 0; i < p.m; i++)
        if (!is_zero(p.a + i * p.k, p.k)) memcpy(rows + at++ * p.k, p.a + i * p.k, p.k * sizeof(float));
    some.a = rows;
    int fine = multiply_by(run, some, w, 1);
    for (ptrdiff_t i = p.m, at = some.m; i--;)
        if (is_zero(p.a + i * p.k, p.k))
            memset(p.c + i * p.n, 0, p.n * sizeof(float));
        else
            memmove(p.c + i * p.n, p.c + --at * p.n, p.n * sizeof(float));
    free(rows);
    return fine;
}

static int project(const Run *run, const Op *op, const Patch *patch, const Patch *end) {
    const Matrix *w = op->data;
    ptrdiff_t k = op->kind == PROJECT ? w->inputs : w->outputs;
    Product p = {run->rows, op->width, k, run->values + op->x * run->rows, NULL,
                 run->values + op->to * run->rows, k, 0, op->width};
    if (!(op->kind == PROJECT ? multiply_by(run, p, w, 0) : multiply_back(run, p, w))) return 0;
    Patched job = {p, patch, patch};
    while (job.end < end && job.end->op == op - run->ops) job.end++;
    if (job.end > patch) pool_run(lora_task, &job, CEIL_DIV(p.m, LORA_TOKENS));
    return 1;
}

/* Plays the ops from `first` up to `stop`. Returns 0 if it ran out of memory. */
EXPORT int afterturn_play(const Run *run, int first, int stop) {
    Player player = {.run = run};
    const Patch *patch = run->patches, *end = patch + run->patch_count;
    int fine = 1;
    for (ptrdiff_t i = first; fine && i < stop; i++) {
        const Op *op = player.op = run->ops + i;
        while (patch < end && patch->op < i) patch++;
        if (op->kind == PROJECT || op->kind == PROJECT_BACK) {
            fine = project(run, op, patch, end);
        } else if (op->kind == STORE) {
            store_past(run, op);
        } else if (op->kind == ATTEND || op->kind == ATTEND_BACK) {
            fine = attend(run, op);
        } else {
            if (op->kind == ROTATE_HALVES || op->kind == ROTATE_PAIRS) fine = prepare_turns(&player);
            player.span = CEIL_DIV(TASK_FLOATS, op->width);
            if (fine) pool_run(token_task, &player, CEIL_DIV(run->rows, player.span));
        }
    }
    free(player.turns);
    return fine;
}
