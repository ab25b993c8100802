/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "core/threads.h"

#include "core/common.h"

#include <pthread.h>
#include <sched.h>

#define MAX_THREADS 64

/* More parts than threads, because busy regions of a picture take longer. */
#define PARTS_PER_THREAD 4

typedef struct Job {
    CmTwin *function;
    const void *args;
    int parts, started, finished;
    pthread_cond_t done;
    struct Job *next;
} Job;

static struct {
    pthread_mutex_t lifetime; /* guards users, threads and n_threads */
    int users, n_threads;
    pthread_t threads[MAX_THREADS];

    pthread_mutex_t lock; /* guards the rest, and the jobs */
    pthread_cond_t wake;
    Job *jobs; /* those with parts not yet started, oldest first */
    bool stopping;
} pool = {.lifetime = PTHREAD_MUTEX_INITIALIZER,
          .lock = PTHREAD_MUTEX_INITIALIZER,
          .wake = PTHREAD_COND_INITIALIZER};

static Job **link_to(const Job *job)
{
    Job **link = &pool.jobs;
    while (*link != job)
        link = &(*link)->next;
    return link;
}

/* Called with the lock held, which it drops while it works. */
static void run_one_part(Job *job)
{
    const int part = job->started++;
    if (job->started == job->parts)
        *link_to(job) = job->next;
    pthread_mutex_unlock(&pool.lock);
    job->function(job->args, part, job->parts);
    pthread_mutex_lock(&pool.lock);
    if (++job->finished == job->parts)
        pthread_cond_signal(&job->done);
}

static void *work(void *unused)
{
    pthread_setname_np(pthread_self(), "cudamotion-cpu");
    pthread_mutex_lock(&pool.lock);
    while (!pool.stopping) {
        if (pool.jobs)
            run_one_part(pool.jobs);
        else
            pthread_cond_wait(&pool.wake, &pool.lock);
    }
    pthread_mutex_unlock(&pool.lock);
    return NULL;
}

static int count_cores(void)
{
    cpu_set_t set;
    return sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : MAX_THREADS;
}

static void set_stopping(bool stopping)
{
    pthread_mutex_lock(&pool.lock);
    pool.stopping = stopping;
    pthread_cond_broadcast(&pool.wake);
    pthread_mutex_unlock(&pool.lock);
}

void cm_threads_retain(void)
{
    pthread_mutex_lock(&pool.lifetime);
    if (pool.users++ == 0) {
        set_stopping(false);
        /* If a thread cannot be made, the callers do its share. */
        const int wanted = cm_min(count_cores() - 1, MAX_THREADS);
        while (pool.n_threads < wanted &&
               pthread_create(&pool.threads[pool.n_threads], NULL, work, NULL) == 0)
            pool.n_threads++;
    }
    pthread_mutex_unlock(&pool.lifetime);
}

void cm_threads_release(void)
{
    pthread_mutex_lock(&pool.lifetime);
    if (--pool.users == 0) {
        set_stopping(true);
        while (pool.n_threads > 0)
            pthread_join(pool.threads[--pool.n_threads], NULL);
    }
    pthread_mutex_unlock(&pool.lifetime);
}

void cm_threads_run(CmTwin *function, const void *args, int max_parts)
{
    if (max_parts <= 1 || pool.n_threads == 0) {
        function(args, 0, 1);
        return;
    }

    Job job = {.function = function,
               .args = args,
               .parts = cm_min(max_parts, (pool.n_threads + 1) * PARTS_PER_THREAD),
               .done = PTHREAD_COND_INITIALIZER};
    pthread_mutex_lock(&pool.lock);
    *link_to(NULL) = &job;
    for (int i = 0; i < cm_min(job.parts - 1, pool.n_threads); i++)
        pthread_cond_signal(&pool.wake);
    while (job.started < job.parts)
        run_one_part(&job);
    while (job.finished < job.parts)
        pthread_cond_wait(&job.done, &pool.lock);
    pthread_mutex_unlock(&pool.lock);
    pthread_cond_destroy(&job.done);
}
