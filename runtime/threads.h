/* Running tasks through the caller's parallel-for, and a pool for callers who have none. The
 * model's header declares ingot_parallel_for. */

typedef ingot_parallel_for parallel_for;
typedef void task_function(void *job, int index);

INLINE void run_tasks(const parallel_for *parallel, task_function *task, void *job, int count) {
  if (parallel && count > 1)
    parallel->run(parallel->context, count, task, job);
  else
    for (int index = 0; index < count; index++)
      task(job, index);
}

/* Stands in for the caller's parallel-for. Tasks flush denormals on whichever thread they run,
 * while the caller's own code, and so any thread that it starts, keeps the caller's mode. */
typedef struct {
  parallel_for parallel;
  const parallel_for *callers;
  uint32_t callers_mode;
  task_function *task;
  void *job;
} flushing_for;

static void flushing_task(void *context, int index) {
  const flushing_for *self = context;
  const uint32_t mode = swap_float_mode(flushing_mode());
  self->task(self->job, index);
  swap_float_mode(mode);
}

static void flushing_dispatch(void *context, int count, task_function *task, void *job) {
  flushing_for *self = context;
  self->task = task;
  self->job = job;
  const uint32_t mode = swap_float_mode(self->callers_mode);
  self->callers->run(self->callers->context, count, flushing_task, self);
  swap_float_mode(mode);
}

INLINE const parallel_for *flush_tasks(flushing_for *self, const parallel_for *callers,
                                       uint32_t callers_mode) {
  *self = (flushing_for){{flushing_dispatch, self}, callers, callers_mode, NULL, NULL};
  return callers ? &self->parallel : NULL;
}

#define POOL_MAX_THREADS 64
/* About a millisecond: waking a thread costs more than many kernels do. */
#define POOL_SPINS 30000

#if defined(__x86_64__) || defined(__i386__)
#define POOL_PAUSE() __asm__ volatile("pause")
#elif defined(__aarch64__)
#define POOL_PAUSE() __asm__ volatile("isb")
#else
#define POOL_PAUSE() (void)0
#endif

/* Threads, and a bell that they sleep by. A cross compiler may have no headers. */
#ifdef _WIN32
typedef void *pool_thread;
typedef unsigned long pool_result;
#define POOL_CALL __stdcall
struct _RTL_SRWLOCK;
struct _RTL_CONDITION_VARIABLE;
struct _SECURITY_ATTRIBUTES;
#define KERNEL32(result) __declspec(dllimport) result __stdcall
KERNEL32(void *)
CreateThread(struct _SECURITY_ATTRIBUTES *, size_t, pool_result(POOL_CALL *)(void *), void *,
             unsigned long, unsigned long *);
KERNEL32(unsigned long) WaitForSingleObject(void *, unsigned long);
KERNEL32(int) CloseHandle(void *);
KERNEL32(int) SwitchToThread(void);
KERNEL32(void) AcquireSRWLockExclusive(struct _RTL_SRWLOCK *);
KERNEL32(void) ReleaseSRWLockExclusive(struct _RTL_SRWLOCK *);
KERNEL32(void) WakeAllConditionVariable(struct _RTL_CONDITION_VARIABLE *);
KERNEL32(int)
SleepConditionVariableSRW(struct _RTL_CONDITION_VARIABLE *, struct _RTL_SRWLOCK *, unsigned long,
                          unsigned long);
typedef struct {
  void *lock, *news; /* ready when zero */
} pool_bell;
#define bell_open(bell) 1
#define bell_close(bell) (void)0
#define bell_lock(bell) AcquireSRWLockExclusive((void *)&(bell).lock)
#define bell_unlock(bell) ReleaseSRWLockExclusive((void *)&(bell).lock)
#define bell_ring(bell) WakeAllConditionVariable((void *)&(bell).news)
#define bell_wait(bell)                                                                            \
  SleepConditionVariableSRW((void *)&(bell).news, (void *)&(bell).lock, ~0u, 0)
#define thread_start(thread, work, pool) ((thread) = CreateThread(NULL, 0, work, pool, 0, NULL))
#define thread_join(thread) (WaitForSingleObject(thread, ~0u), CloseHandle(thread))
#define thread_yield() SwitchToThread()
#else
#if __STDC_HOSTED__
#include <pthread.h>
#include <sched.h>
typedef pthread_t pool_thread;
#else
typedef void *pool_thread;
typedef struct {
  uint64_t opaque[8]; /* enough for every system */
} pthread_mutex_t, pthread_cond_t;
int pthread_create(pool_thread *, const void *, void *(*)(void *), void *);
int pthread_join(pool_thread, void **);
int pthread_mutex_init(pthread_mutex_t *, const void *);
int pthread_mutex_lock(pthread_mutex_t *);
int pthread_mutex_unlock(pthread_mutex_t *);
int pthread_mutex_destroy(pthread_mutex_t *);
int pthread_cond_init(pthread_cond_t *, const void *);
int pthread_cond_wait(pthread_cond_t *, pthread_mutex_t *);
int pthread_cond_broadcast(pthread_cond_t *);
int pthread_cond_destroy(pthread_cond_t *);
int sched_yield(void);
#endif
typedef void *pool_result;
#define POOL_CALL
typedef struct {
  pthread_mutex_t lock;
  pthread_cond_t news;
} pool_bell;
#define bell_open(bell)                                                                            \
  (!pthread_mutex_init(&(bell).lock, NULL) &&                                                      \
   (!pthread_cond_init(&(bell).news, NULL) || (pthread_mutex_destroy(&(bell).lock), 0)))
#define bell_close(bell) (pthread_cond_destroy(&(bell).news), pthread_mutex_destroy(&(bell).lock))
#define bell_lock(bell) pthread_mutex_lock(&(bell).lock)
#define bell_unlock(bell) pthread_mutex_unlock(&(bell).lock)
#define bell_ring(bell) pthread_cond_broadcast(&(bell).news)
#define bell_wait(bell) pthread_cond_wait(&(bell).news, &(bell).lock)
#define thread_start(thread, work, pool) !pthread_create(&(thread), NULL, work, pool)
#define thread_join(thread) pthread_join(thread, NULL)
#define thread_yield() sched_yield()
#endif

/* At most 1 KiB. A thread claims a task by counting `unclaimed` down, and may then read the job,
 * which cannot change until that task has finished. */
typedef struct {
  parallel_for parallel;
  task_function *task;
  void *job;
  int count, workers;
  int unclaimed, unfinished, sleepers, is_busy, is_stopping; /* atomic */
  pool_bell bell;
  pool_thread threads[POOL_MAX_THREADS - 1];
} pool_storage;

INLINE int pool_read(const int *word) { return __atomic_load_n(word, __ATOMIC_SEQ_CST); }
INLINE void pool_write(int *word, int value) { __atomic_store_n(word, value, __ATOMIC_SEQ_CST); }
INLINE int pool_add(int *word, int step) {
  return __atomic_add_fetch(word, step, __ATOMIC_SEQ_CST);
}

INLINE int pool_swap(int *word, int from, int to) {
  return __atomic_compare_exchange_n(word, &from, to, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

INLINE int pool_is_idle(const pool_storage *pool) {
  return !pool_read(&pool->unclaimed) && !pool_read(&pool->is_stopping);
}

static void pool_help(pool_storage *pool) {
  for (int left; (left = pool_read(&pool->unclaimed)) > 0;)
    if (pool_swap(&pool->unclaimed, left, left - 1)) {
      pool->task(pool->job, pool->count - left);
      pool_add(&pool->unfinished, -1);
    }
}

static void pool_wait(pool_storage *pool) {
  for (int spins = 0; spins < POOL_SPINS; spins++) {
    if (!pool_is_idle(pool))
      return;
    POOL_PAUSE();
  }
  bell_lock(pool->bell);
  pool_add(&pool->sleepers, 1);
  if (pool_is_idle(pool))
    bell_wait(pool->bell);
  pool_add(&pool->sleepers, -1);
  bell_unlock(pool->bell);
}

static void pool_wake(pool_storage *pool) {
  if (!pool_read(&pool->sleepers))
    return;
  bell_lock(pool->bell);
  bell_ring(pool->bell);
  bell_unlock(pool->bell);
}

static pool_result POOL_CALL pool_work(void *argument) {
  pool_storage *pool = argument;
  for (; !pool_read(&pool->is_stopping); pool_wait(pool))
    pool_help(pool);
  return 0;
}

/* The caller takes part. One who finds the pool busy works alone. */
static void pool_dispatch(void *context, int count, task_function *task, void *job) {
  pool_storage *pool = context;
  if (count < 1 || !pool_swap(&pool->is_busy, 0, 1)) {
    run_tasks(NULL, task, job, count);
    return;
  }
  pool->task = task;
  pool->job = job;
  pool->count = count;
  pool_write(&pool->unfinished, count - 1);
  pool_write(&pool->unclaimed, count - 1);
  pool_wake(pool);
  task(job, 0);
  pool_help(pool);
  for (int spins = 0; pool_read(&pool->unfinished); spins += spins < POOL_SPINS) {
    if (spins < POOL_SPINS)
      POOL_PAUSE();
    else
      thread_yield();
  }
  pool_write(&pool->is_busy, 0);
}

static void pool_stop(pool_storage *pool) {
  pool_write(&pool->is_stopping, 1);
  pool_wake(pool);
  for (int i = 0; i < pool->workers; i++)
    thread_join(pool->threads[i]);
  bell_close(pool->bell);
}

/* `threads` counts the caller's. Returns null on failure, and then needs no pool_stop(). */
static parallel_for *pool_start(pool_storage *pool, int threads) {
  *pool = (pool_storage){.parallel = {pool_dispatch, pool}};
  if (!bell_open(pool->bell))
    return NULL;
  for (; pool->workers + 1 < threads && pool->workers + 1 < POOL_MAX_THREADS; pool->workers++)
    if (!thread_start(pool->threads[pool->workers], pool_work, pool)) {
      pool_stop(pool);
      return NULL;
    }
  return &pool->parallel;
}
