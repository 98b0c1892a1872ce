/* The way to the real driver's functions. The cap never loads the driver: the program does. */
#pragma once

#include "cuda_api.h"

#include <stdatomic.h>

/* A framework can come to the cap for every tensor, each time with cold caches. So these functions
 * are kept together and call nothing but the driver, and what they seldom need is kept apart. */
#define EVERY_TENSOR __attribute__((hot))
#define SELDOM __attribute__((cold, noinline))

#define DRIVER_ID(symbol, ...) ID_##symbol,
typedef enum { CU_HOOKS(DRIVER_ID) CU_QUERIES(DRIVER_ID) DRIVER_FUNCTIONS } driver_id;

/* These two are for this header alone. */
extern __attribute__((visibility("hidden"))) void *_Atomic driver_functions[DRIVER_FUNCTIONS];
SELDOM void *driver_find(driver_id id);

/* NULL if no driver is loaded, or it is too old to have that function. */
static inline void *driver_function(driver_id id) {
    void *function = driver_functions[id];
    return function ? function : driver_find(id);
}

#define DRIVER(symbol, ...)                                                                        \
    (driver_function(ID_##symbol)                                                                  \
         ? ((__typeof__(&(symbol)))driver_functions[ID_##symbol])(__VA_ARGS__)                     \
         : CU_NOT_FOUND)

enum { NO_DEVICE = -1 };

/* NO_DEVICE if the calling thread has no context. */
cu_device driver_current_device(void);
/* The one that the stream belongs to, which need not be the current one. */
cu_device driver_stream_device(cu_stream stream);
/* NO_DEVICE for memory that stays on the host. */
cu_device driver_device_of(const cu_properties *where);

/* What the _ptsz functions take that stream to be: the null stream is the thread's own. */
static inline cu_stream driver_thread_stream(cu_stream stream) {
    return stream ? stream : (cu_stream)2; // NOLINT(performance-no-int-to-ptr)
}
