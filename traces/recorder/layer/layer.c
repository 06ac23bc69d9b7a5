/* The entry points that an OpenCL loader looks for in a library that OPENCL_LAYERS names. */
#include <stdlib.h>
#include <string.h>

#include "recorder.h"

enum { CL_LAYER_API_VERSION = 0x4240, CL_LAYER_API_VERSION_100 = 100 };

dispatch driver;
bool attached;
dispatch top;

bool start_recording(const char *journal, const char *answers, const char *copies) {
    if (!journal || !open_journal(journal)) return false;
    top = driver;
    if (answers) install_answers(&top, answers);
    if (copies) install_copies(&top, copies);
    install_recorder(&top);
    if (answers) install_vendor_driver(&top);
    install_regions(&top);
    return true;
}

void stop_recording(void) {
    let_commands_go();
    close_journal();
}

EXPORTED cl_int clGetLayerInfo(cl_uint name, size_t size, void *value, size_t *size_out) {
    cl_uint version = CL_LAYER_API_VERSION_100;
    if (name != CL_LAYER_API_VERSION || (value && size < sizeof version)) return CL_INVALID_VALUE;
    if (value) memcpy(value, &version, sizeof version);
    if (size_out) *size_out = sizeof version;
    return CL_SUCCESS;
}

/* A process can have two loaders, such as pyopencl's and the system's, and each calls this. */
EXPORTED cl_int clInitLayer(cl_uint count, const dispatch *below, cl_uint *count_out,
                            const dispatch **table_out) {
    dispatch *table = calloc(1, sizeof *table);
    if (!table) return CL_OUT_OF_HOST_MEMORY;
    count = count < SLOTS ? count : SLOTS;
    memcpy(table, below, count * sizeof *table->slots);
    if (!is_recording()) {
        driver = *table;
        start_recording(getenv("WAVECAST_JOURNAL"), getenv("WAVECAST_ANSWERS"),
                        getenv("WAVECAST_COPIES"));
    }
    for (cl_uint slot = 0; slot < count && is_recording(); slot++)
        if (top.slots[slot] != driver.slots[slot]) table->slots[slot] = top.slots[slot];
    *count_out = count;
    *table_out = table;
    return CL_SUCCESS;
}

EXPORTED cl_int clInitLayerWithProperties(cl_uint count, const dispatch *below, cl_uint *count_out,
                                          const dispatch **table_out, const cl_ulong *properties) {
    (void)properties;
    return clInitLayer(count, below, count_out, table_out);
}

EXPORTED cl_int clDeinitLayer(void) { return CL_SUCCESS; }
