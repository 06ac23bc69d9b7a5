/* Naming the parts of a program for `wavecast record`. Copy this file into your project.
 *
 *     wavecast_region_begin("solve");      in C++:  { wavecast_region solve("solve");
 *     ...                                             ...
 *     wavecast_region_end();                        }
 *
 * Regions nest, and belong to the thread that opens them. Nothing but OpenCL is linked. In a run
 * that is not recorded, a call tests one pointer and never enters OpenCL.
 */
#ifndef WAVECAST_H
#define WAVECAST_H

#ifdef __linux__

#include <CL/cl.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic push
/* The newer function needs a platform, and a region may begin before the program has one. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static __inline__ void wavecast_mark_(const char *name, int begins) {
    static char not_recorded;
    static void *found;
    void *address = __atomic_load_n(&found, __ATOMIC_ACQUIRE);
    if (!address) {
        if (getenv("WAVECAST_JOURNAL")) address = clGetExtensionFunctionAddress("wavecast_mark");
        if (!address) address = &not_recorded;
        __atomic_store_n(&found, address, __ATOMIC_RELEASE);
    }
    if (address != &not_recorded) {
        void (*mark)(const char *, int);
        memcpy(&mark, &address, sizeof mark);
        mark(name, begins);
    }
}

#pragma GCC diagnostic pop

#else /* Only Linux records. */
#define wavecast_mark_(name, begins) ((void)(name))
#endif

#define wavecast_region_begin(name) wavecast_mark_(name, 1)
#define wavecast_region_end() wavecast_mark_("", 0)

#ifdef __cplusplus
class wavecast_region {
  public:
    explicit wavecast_region(const char *name) { wavecast_region_begin(name); }
    ~wavecast_region() { wavecast_region_end(); }

  private: /* A copy would end the region twice. */
    wavecast_region(const wavecast_region &);
    wavecast_region &operator=(const wavecast_region &);
};
#endif

#endif
