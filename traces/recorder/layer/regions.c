/* The function behind wavecast.h and `wc.region`. Users keep copies of that header, so the
 * function's name and parameters must stay as they are. */
#include <string.h>

#include "layer.h"

static dispatch below;

EXPORTED void wavecast_mark(const char *name, int begins) {
    if (is_recording()) mark(begins ? REGION_BEGIN : REGION_END, name);
}

static void *get_function_address(const char *name) {
    if (name && !strcmp(name, "wavecast_mark")) return (void *)wavecast_mark;
    return below.clGetExtensionFunctionAddress(name);
}

void install_regions(dispatch *table) {
    below = *table;
    table->clGetExtensionFunctionAddress = get_function_address;
}
