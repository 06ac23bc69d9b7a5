/* Appending records to a file that every recorded process maps. That takes no system call, and
 * what was written outlives a process that is killed. */
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "layer.h"

enum { SEGMENT_BYTES = 1 << 21, MOST_SEGMENTS = 1 << 15 };
enum { SEGMENT_RECORDS = SEGMENT_BYTES / sizeof(record) };

/* This lies in the place of record 0. Python writes the magic. */
typedef struct {
    char magic[32];
    _Atomic uint32_t records, identities, is_full;
} header;

typedef struct {
    uint16_t kind;
    uint8_t field, size;
    uint32_t owner;
    char bytes[120];
} piece;

_Static_assert(sizeof(record) == 128 && sizeof(piece) == 128, "records.py has this size");

static char journal_path[PATH_MAX];
static record *_Atomic segments[MOST_SEGMENTS];
static header *_Atomic head;
static _Thread_local record unread;

/* Growing a file past the user's `ulimit -f` would kill the program. */
static bool may_grow_to(off_t size) {
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) || (rlim_t)size <= limit.rlim_cur;
}

/* The file is opened each time, since a program may close descriptors that it does not know. */
static record *map_segment(uint32_t index) {
    off_t start = (off_t)index * SEGMENT_BYTES;
    int file = open(journal_path, O_RDWR | O_CLOEXEC);
    if (file < 0) return NULL;
    void *mapped = MAP_FAILED;
    /* Real blocks, since a write to a sparse mapping on a full disk would kill the program. */
    if (may_grow_to(start + SEGMENT_BYTES) && !posix_fallocate(file, start, SEGMENT_BYTES))
        mapped = mmap(NULL, SEGMENT_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, start);
    close(file);
    if (mapped == MAP_FAILED) return NULL;
    record *first = NULL;
    if (atomic_compare_exchange_strong(&segments[index], &first, mapped)) return mapped;
    munmap(mapped, SEGMENT_BYTES); /* Another thread was quicker. */
    return first;
}

bool open_journal(const char *path) {
    snprintf(journal_path, sizeof journal_path, "%s", path);
    head = (header *)map_segment(0);
    return head;
}

/* Another thread may be in a call whose record it has yet to finish, so addresses stay valid. */
void close_journal(void) {
    head = NULL;
    for (int index = 0; index < MOST_SEGMENTS; index++) {
        if (!segments[index]) continue;
        int flags = MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
        mmap(segments[index], SEGMENT_BYTES, PROT_READ | PROT_WRITE, flags, -1, 0);
        segments[index] = NULL;
    }
}

bool is_recording(void) { return head; }

/* Return a number for a thread or process. The system uses its own numbers again. */
uint32_t new_identity(void) {
    header *shared = head;
    return shared ? ++shared->identities : 0;
}

record *new_record(void) {
    header *shared = head;
    if (shared && !shared->is_full) {
        uint32_t number = ++shared->records, index = number / SEGMENT_RECORDS;
        record *segment = index < MOST_SEGMENTS ? segments[index] : NULL;
        if (!segment && index < MOST_SEGMENTS) segment = map_segment(index);
        if (segment) {
            segment[number % SEGMENT_RECORDS].number = number;
            return &segment[number % SEGMENT_RECORDS];
        }
        shared->is_full = true;
    }
    return memset(&unread, 0, sizeof unread);
}

void publish(record *filled, int kind) {
    atomic_thread_fence(memory_order_release);
    filled->kind = (uint16_t)kind;
}

void append_data(const record *owner, enum field field, const void *data, size_t size) {
    for (const char *rest = data; rest && size && owner->number;) {
        piece part = {.field = (uint8_t)field, .owner = owner->number};
        part.size = (uint8_t)(size < sizeof part.bytes ? size : sizeof part.bytes);
        memcpy(part.bytes, rest, part.size);
        publish(memcpy(new_record(), &part, sizeof part), DATA);
        rest += part.size;
        size -= part.size;
    }
}

void append_text(const record *owner, enum field field, const char *text) {
    if (text) append_data(owner, field, text, strlen(text));
}
