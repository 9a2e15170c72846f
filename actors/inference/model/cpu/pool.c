/* Tasks are claimed, never assigned. A worker that gets no core claims none, so on a busy machine
 * (or in a forked child, which has no workers) the caller simply does the whole job. */
#define _GNU_SOURCE
#include "pool.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Longer than most gaps between two products of a forward pass, far shorter than a time slice. */
#define SPIN_NS 200000

typedef struct {
    _Alignas(64) atomic_int value;
    atomic_int sleepers;
} Counter;

static atomic_flag busy = ATOMIC_FLAG_INIT;
static Counter unclaimed, unfinished;
static task_fn *current_task;
static const void *current_job;
static int current_count;

static long long now_ns(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1000000000LL + t.tv_nsec;
}

static void await_change(Counter *counter, int seen, int yield) {
    for (long long end = now_ns() + SPIN_NS; now_ns() < end;) {
        if (counter->value != seen) return;
        if (yield) sched_yield();
    }
    counter->sleepers++;
    syscall(SYS_futex, &counter->value, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
    counter->sleepers--;
}

static void wake(Counter *counter) {
    if (counter->sleepers) syscall(SYS_futex, &counter->value, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

static void drain(void) {
    for (int left = unclaimed.value; left > 0;) {
        if (!atomic_compare_exchange_weak(&unclaimed.value, &left, left - 1)) continue;
        /* Read only after the claim: a job cannot be replaced while one of its tasks is unfinished. */
        current_task(current_job, current_count - left);
        if (--unfinished.value == 0) wake(&unfinished);
        left = unclaimed.value;
    }
}

static void *worker(void *unused) {
    for (;;) {
        drain();
        await_change(&unclaimed, 0, 1); /* with no task in hand, let anything else have the core */
    }
    return unused;
}

void pool_start(int threads) {
    sigset_t all, before; /* signals belong to Python's threads */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (pthread_t thread; threads > 1 && pthread_create(&thread, NULL, worker, NULL) == 0; threads--) {
        pthread_setname_np(thread, "afterturn-gemm");
        pthread_detach(thread);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void pool_run(task_fn *task, const void *job, int count) {
    if (count == 1 || atomic_flag_test_and_set(&busy)) {
        for (int i = 0; i < count; i++) task(job, i);
        return;
    }
    current_task = task;
    current_job = job;
    current_count = count;
    unfinished.value = count;
    unclaimed.value = count;
    wake(&unclaimed);
    drain();
    for (int left; (left = unfinished.value) > 0;) await_change(&unfinished, left, 0);
    atomic_flag_clear(&busy);
}
