#include <time.h>

#include "layer.h"

static _Thread_local record *current;

int64_t now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

record *begin_call(int kind) {
    current = new_record();
    current->start_ns = now_ns();
    publish(current, kind);
    return current;
}

void returned(record *call, cl_int status) {
    call->status = status;
    call->end_ns = now_ns();
}

cl_int end_call(record *call) { return call->status; }

record *current_call(void) { return current; }

void restart_call(void) { current->start_ns = now_ns(); }

record *mark(int kind, const char *name) {
    record *instant = begin_call(kind);
    append_text(instant, NAME, name);
    instant->end_ns = instant->start_ns;
    return instant;
}
