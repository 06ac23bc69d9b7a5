/* What the files that copy launches share: copies.c, copy_contents.c, copy_files.c and
 * copy_sources.c. They write into one folder, which copies.py reads:
 *
 *     ID.program      a source with its options and headers, or the inputs of a link
 *     ID.binary       the program from which the binary with that ID was read
 *     ID.launch       a kernel's name, program, sizes and arguments
 *     ID-INDEX.bin    what an argument of that launch held, or a link to an earlier such file
 *     ID-INDEX.bin.whole  an empty file, made once that has been read
 *     skip-kernels    an empty file, there from the start if launches are to be copied and not run
 *
 * An ID is a hash of what it names, so processes need not agree on numbers. Programs and launches
 * are lists of fields, each `tag size\n` and then that many bytes.
 */
#pragma once

#include <limits.h>
#include <stdio.h>

#include "recorder.h"

/* copy_files.c */
typedef struct {
    FILE *stream;
    char *bytes;
    size_t size;
} fields;

void use_folder(const char *folder);
bool folder_has(const char *name);
void copy_path(char path[PATH_MAX], uint64_t id, const char *ending);
uint64_t hash_of(const void *bytes, size_t size);
bool open_fields(fields *list);
void add_field(fields *list, const char *tag, const void *bytes, size_t size);
void add_text(fields *list, const char *tag, const char *text);
uint64_t id_of(fields *list);
/* Returns whether this call made the file. */
bool save_fields(fields *list, uint64_t id, const char *ending);
void close_fields(fields *list);
/* Returns a file's contents as a string that the caller frees, or null. */
char *read_file(const char *path);

/* One table, for all threads, in which the files keep what they know of handles and IDs. */
enum topic {
    PROGRAM_ID,
    KERNEL_ARGUMENTS,
    COPIED,
    LATEST_COPY,
    SHAPE_COUNT,
    VARIANT_COUNT,
    REPEAT_COUNT,
    CONTENTS_COPY,
    CONTENTS_INDEX,
};
bool recall(enum topic topic, uint64_t key, uint64_t *value);
void remember(enum topic topic, uint64_t key, uint64_t value);

/* copies.c */
void free_arguments(uint64_t remembered);

/* copy_sources.c */
void install_sources(dispatch *table);
/* Returns 0 for a program whose source is not known. */
uint64_t program_id(cl_program program, cl_command_queue queue);

/* copy_contents.c */
typedef struct {
    enum { UNSET, SCALAR, LOCAL, SAMPLER, MEMORY, SHARED } kind;
    size_t size; /* for shared memory, up to the end of its allocation, or 0 if that is unknown */
    void *value; /* a handle, a pointer to shared memory, or our copy of a scalar */
} argument;

/* Commands that run one after the other, beginning when the program's wait list allows. */
typedef struct {
    cl_command_queue queue;
    cl_uint wait_count;
    const cl_event *wait_for;
    cl_event last;
} chain;

void install_contents(dispatch *table);
size_t shared_bytes_from(const void *pointer);
/* Add the size of a buffer or the layout of an image. */
void add_memory(fields *list, cl_mem memory);
size_t bytes_held_by(const argument *given);
/* Returns whether the room for copies of repeated launches had so much left. */
bool take_room_for_repeat(size_t size);
void copy_contents(chain *reads, const argument *given, uint64_t copy, uint32_t index,
                   bool is_repeat);
