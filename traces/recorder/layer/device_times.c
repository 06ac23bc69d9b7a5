/* Journaling the device times of commands that have ended, and releasing their events.
 *
 * Only clGetEventProfilingInfo is asked. It fails until the command is complete, whereas a status
 * query or a callback would make a lazy driver submit the queue.
 */
#include <signal.h>
#include <stdlib.h>
#include <time.h>

#include "recorder.h"

enum { CL_PROFILING_COMMAND_QUEUED = 0x1280 }; /* SUBMIT, START and END follow it. */
enum {
    /* A queue is looked at when it holds this many more than twice what was unfinished before. */
    SPARE_EVENTS = 256,
    /* How often times are read while the program makes no call, as when it hangs. */
    PERIOD_NS = 100000000,
};

struct held_command {
    cl_event event;
    uint32_t call;
    uint64_t place;
    held_command *next;
};

/* The driver is never called with `lists` locked, since it may run a callback that enqueues. */
static pthread_mutex_t lists = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t collecting = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local bool is_collecting;
static bool is_watched, is_exiting;

static held_list joined(held_list front, held_list back) {
    if (!front.count) return back;
    if (!back.count) return front;
    front.last->next = back.first;
    return (held_list){front.first, back.last, front.count + back.count};
}

static bool journal_times(const held_command *command) {
    cl_ulong times[4];
    for (int which = 3; which >= 0; which--)
        if (!ASK(clGetEventProfilingInfo, times[which], command->event,
                 (cl_uint)(CL_PROFILING_COMMAND_QUEUED + which)))
            return false;
    record *ran = new_record();
    ran->object = command->call;
    for (int which = 0; which < 4; which++) ran->numbers[which] = times[which];
    publish(ran, RAN);
    return true;
}

/* Commands before place `ended` are let go even without times, as a failed one never has any.
 * Unless it is `thorough`, the sweep stops at the first command that has not ended. */
static void sweep(known_queue *queue, uint64_t ended, bool thorough) {
    pthread_mutex_lock(&lists);
    held_list rest = queue->held, unfinished = {0};
    queue->held = unfinished;
    pthread_mutex_unlock(&lists);
    while (rest.count && (thorough || !unfinished.count)) {
        held_command *command = rest.first;
        rest.first = command->next;
        rest.count--;
        if (journal_times(command) || command->place < ended) {
            driver.clReleaseEvent(command->event);
            free(command);
        } else {
            unfinished = joined(unfinished, (held_list){command, command, 1});
        }
    }
    pthread_mutex_lock(&lists);
    queue->held = joined(joined(unfinished, rest), queue->held);
    if (thorough || !queue->held.count) queue->collect_at = 2 * queue->held.count;
    pthread_mutex_unlock(&lists);
}

static bool begin_collecting(bool may_wait) {
    /* Releasing an event can run one of the program's callbacks, and so lead back here. */
    if (is_collecting) return false;
    return is_collecting = !(may_wait ? pthread_mutex_lock : pthread_mutex_trylock)(&collecting);
}

static void end_collecting(void) {
    is_collecting = false;
    pthread_mutex_unlock(&collecting);
}

static void sweep_all(uint64_t ended, bool thorough) {
    for (known_queue *queue = known_queues; queue; queue = queue->next)
        sweep(queue, ended, thorough);
}

void collect_times(bool may_wait) {
    if (!begin_collecting(may_wait)) return;
    sweep_all(0, false);
    end_collecting();
}

void collect_finished(known_queue *queue, uint64_t count) {
    if (!begin_collecting(true)) return;
    sweep(queue, count, false);
    end_collecting();
}

void let_commands_go(void) {
    if (!begin_collecting(true)) return;
    sweep_all(UINT64_MAX, true);
    end_collecting();
}

/* The watcher ends when nothing is held, so that it never keeps a process alive. */
static void *watch(void *unused) {
    for (bool goes_on = true; goes_on;) {
        nanosleep(&(struct timespec){.tv_nsec = PERIOD_NS}, NULL);
        begin_collecting(true);
        if (!is_exiting) sweep_all(0, true);
        pthread_mutex_lock(&lists);
        known_queue *busy = known_queues;
        while (busy && !busy->held.count) busy = busy->next;
        goes_on = is_watched = busy && !is_exiting;
        pthread_mutex_unlock(&lists);
        end_collecting();
    }
    return unused;
}

/* This runs before the driver's own exit handlers, after which the watcher must leave it alone. */
static void collect_at_exit(void) {
    if (!begin_collecting(true)) return;
    sweep_all(0, true);
    is_exiting = true;
    end_collecting();
}

static void watch_exit(void) { atexit(collect_at_exit); }

static void start_watcher(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_exit);
    /* The program's signals must go to its own threads. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t watcher;
    if (!pthread_create(&watcher, NULL, watch, NULL)) pthread_detach(watcher);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void hold(known_queue *queue, const record *call, cl_event event) {
    held_command *command = malloc(sizeof *command);
    if (!command) {
        driver.clReleaseEvent(event);
        return;
    }
    pthread_mutex_lock(&lists);
    *command = (held_command){event, call->number, queue->ever_held++, NULL};
    queue->held = joined(queue->held, (held_list){command, command, 1});
    bool is_crowded = queue->held.count > queue->collect_at + SPARE_EVENTS;
    bool was_watched = is_watched;
    is_watched = true;
    pthread_mutex_unlock(&lists);
    if (!was_watched) start_watcher();
    if (is_crowded && begin_collecting(false)) {
        sweep(queue, 0, true);
        end_collecting();
    }
}

/* The child of a fork has no watcher, and may have copies of locks that were held. */
void forget_commands(void) {
    lists = collecting = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    is_watched = false;
    known_queues = NULL;
}
