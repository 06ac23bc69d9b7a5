/* Writing the files of the folder of copies, and remembering what has been written. */
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "copies.h"

typedef struct {
    uint64_t topic, key, value;
} entry;

static char folder[PATH_MAX - 64];
static void *entries;
static pthread_mutex_t entries_lock = PTHREAD_MUTEX_INITIALIZER;

static void free_entry(void *node) {
    entry *old = node;
    if (old->topic == KERNEL_ARGUMENTS) free_arguments(old->value);
    free(old);
}

void use_folder(const char *path) {
    snprintf(folder, sizeof folder, "%s", path);
    pthread_mutex_lock(&entries_lock);
    tdestroy(entries, free_entry);
    entries = NULL;
    pthread_mutex_unlock(&entries_lock);
}

bool folder_has(const char *name) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return !access(path, F_OK);
}

void copy_path(char path[PATH_MAX], uint64_t id, const char *ending) {
    snprintf(path, PATH_MAX, "%s/%" PRIu64 "%s", folder, id, ending);
}

/* FNV-1a, without its top bit so that it fits a signed column. */
uint64_t hash_of(const void *bytes, size_t size) {
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t at = 0; at < size; at++)
        hash = (hash ^ ((const uint8_t *)bytes)[at]) * 0x100000001b3;
    return hash & INT64_MAX;
}

bool open_fields(fields *list) {
    list->stream = open_memstream(&list->bytes, &list->size);
    return list->stream;
}

void add_field(fields *list, const char *tag, const void *bytes, size_t size) {
    fprintf(list->stream, "%s %zu\n", tag, size);
    if (size) fwrite(bytes, 1, size, list->stream);
}

void add_text(fields *list, const char *tag, const char *text) {
    add_field(list, tag, text, text ? strlen(text) : 0);
}

uint64_t id_of(fields *list) {
    fflush(list->stream);
    return hash_of(list->bytes, list->size);
}

bool save_fields(fields *list, uint64_t id, const char *ending) {
    char path[PATH_MAX];
    copy_path(path, id, ending);
    FILE *file = fflush(list->stream) ? NULL : fopen(path, "wxe");
    if (!file) return false;
    bool is_whole = fwrite(list->bytes, 1, list->size, file) == list->size;
    if (fclose(file) == 0 && is_whole) return true;
    unlink(path);
    return false;
}

void close_fields(fields *list) {
    fclose(list->stream);
    free(list->bytes);
}

char *read_file(const char *path) {
    FILE *file = fopen(path, "re");
    if (!file) return NULL;
    char *text = NULL;
    size_t room = 0;
    if (getdelim(&text, &room, '\0', file) < 0) {
        free(text);
        text = ferror(file) ? NULL : strdup("");
    }
    fclose(file);
    return text;
}

static int compare(const void *one, const void *other) {
    return memcmp(one, other, offsetof(entry, value));
}

bool recall(enum topic topic, uint64_t key, uint64_t *value) {
    pthread_mutex_lock(&entries_lock);
    entry **found = tfind(&(entry){topic, key, 0}, &entries, compare);
    if (found) *value = (*found)->value;
    pthread_mutex_unlock(&entries_lock);
    return found;
}

void remember(enum topic topic, uint64_t key, uint64_t value) {
    entry *fresh = malloc(sizeof *fresh);
    if (!fresh) return;
    *fresh = (entry){topic, key, value};
    pthread_mutex_lock(&entries_lock);
    entry **found = tsearch(fresh, &entries, compare);
    if (found) (*found)->value = value;
    if (!found || *found != fresh) free(fresh);
    pthread_mutex_unlock(&entries_lock);
}
