/* Waits, status queries, callbacks and user events. */
#include <stdlib.h>

#include "recorder.h"

enum { CL_EVENT_COMMAND_EXECUTION_STATUS = 0x11D3, CL_COMPLETE = 0 };
/* Of a run of equal status queries, two are enough to show that it is a loop. */
enum { MOST_POLLS_KEPT = 2, POLLED_EVENTS = 61 };

typedef struct {
    cl_event event;
    bool complete;
    uint32_t run, times;
} poll;

static _Thread_local poll polls[POLLED_EVENTS];
static _Thread_local uint32_t polling_run;

void append_wait_list(const record *call, cl_uint count, const cl_event *events) {
    append_data(call, WAIT_FOR, events, count * sizeof *events);
}

static cl_int wait_for_events(cl_uint count, const cl_event *events) {
    record *call = prepare_call();
    append_wait_list(call, count, events);
    if (count == 1 && events) call->event = WORD(events[0]);
    begin_prepared(call, SLOT_clWaitForEvents);
    cl_int status = below_recorder.clWaitForEvents(count, events);
    returned(call, status);
    collect_times(true);
    return end_call(status);
}

static bool is_repeated(cl_event event, bool complete) {
    if (current_call()->kind != SLOT_clGetEventInfo) polling_run++;
    poll *last = &polls[WORD(event) % POLLED_EVENTS];
    if (last->event != event || last->complete != complete || last->run != polling_run)
        *last = (poll){event, complete, polling_run, 0};
    if (last->times == MOST_POLLS_KEPT) return true;
    last->times++;
    return false;
}

static cl_int get_info(cl_event event, cl_uint name, size_t size, void *value, size_t *size_out) {
    if (name != CL_EVENT_COMMAND_EXECUTION_STATUS || !value)
        return below_recorder.clGetEventInfo(event, name, size, value, size_out);
    int64_t start_ns = pause_host();
    cl_int status = below_recorder.clGetEventInfo(event, name, size, value, size_out);
    bool complete = status != CL_SUCCESS || *(cl_int *)value <= CL_COMPLETE;
    if (status == CL_SUCCESS && !is_repeated(event, complete)) {
        record *call = whole_call(SLOT_clGetEventInfo, start_ns);
        call->event = WORD(event);
        call->flags = complete;
        if (complete) collect_times(false);
    }
    resume_host();
    if (!complete) expect_polling();
    return status;
}

/* pyopencl waits for a copy when its event is dropped. That shows as a wait, then a release. */
static cl_int release(cl_event event) {
    pause_host();
    record *previous = current_call();
    if (previous->kind == SLOT_clWaitForEvents && previous->event == WORD(event))
        previous->marks = RELEASED;
    cl_int status = below_recorder.clReleaseEvent(event);
    resume_host();
    return status;
}

typedef struct {
    event_callback function;
    void *data;
    uint32_t call;
} callback;

static void call_back(cl_event event, cl_int status, void *given) {
    callback asked = *(callback *)given;
    free(given);
    /* Until now this thread was the driver's, or inside one of its calls. */
    int64_t start_ns = pause_host();
    discard_gap();
    record *instant = whole_call(CALLBACK, start_ns);
    instant->object = asked.call;
    instant->flags = status <= CL_COMPLETE;
    resume_host();
    asked.function(event, status, asked.data);
}

static cl_int set_callback(cl_event event, cl_int when, event_callback function, void *data) {
    callback *asked = function ? malloc(sizeof *asked) : NULL;
    if (!asked) return below_recorder.clSetEventCallback(event, when, function, data);
    record *call = begin_call(SLOT_clSetEventCallback);
    call->event = WORD(event);
    *asked = (callback){function, data, call->number};
    cl_int status = below_recorder.clSetEventCallback(event, when, call_back, asked);
    returned(call, status);
    if (status != CL_SUCCESS) free(asked);
    return end_call(status);
}

static cl_event create_user_event(cl_context context, cl_int *error) {
    record *call = begin_call(SLOT_clCreateUserEvent);
    cl_event event = below_recorder.clCreateUserEvent(context, error);
    call->event = WORD(event);
    returned(call, event ? CL_SUCCESS : CL_INVALID_VALUE);
    resume_host();
    return event;
}

static cl_int set_user_event(cl_event event, cl_int status) {
    record *call = begin_call(SLOT_clSetUserEventStatus);
    call->event = WORD(event);
    return end_call(returned(call, below_recorder.clSetUserEventStatus(event, status)));
}

void install_events(dispatch *table) {
    table->clWaitForEvents = wait_for_events;
    table->clGetEventInfo = get_info;
    table->clReleaseEvent = release;
    table->clSetEventCallback = set_callback;
    table->clCreateUserEvent = create_user_event;
    table->clSetUserEventStatus = set_user_event;
}
