/* Threads that share the tasks of one job. */
#pragma once

typedef void task_fn(const void *job, int index);

void pool_start(int threads);

/* Calls task(job, i) for each i below count, on this thread and on any that are free. */
void pool_run(task_fn *task, const void *job, int count);
