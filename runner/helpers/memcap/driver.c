/* A program reaches the driver in three ways: by linking to it, through dlsym, and through
 * cuGetProcAddress, which the CUDA runtime even asks for itself. Preloading covers the first, and
 * this file the other two. */
#include "driver.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

typedef void *(*dlsym_function)(void *, const char *);

typedef struct {
    const char *name;
    int version;
    uint64_t stream;
    void *replacement;
} hook;

#define HOOK_ROW(symbol, name, version, stream, parameters)                                        \
    {name, version, stream, (void *)(symbol)},
#define SYMBOL_TEXT(symbol, ...) #symbol,

/* Both are indexed by driver_id. */
static const hook hooks[] = {CU_HOOKS(HOOK_ROW)};
static const char *const symbols[] = {CU_HOOKS(SYMBOL_TEXT) CU_QUERIES(SYMBOL_TEXT)};
enum { HOOK_COUNT = sizeof(hooks) / sizeof(hooks[0]) };

/* Found on first use, since other libraries' constructors call dlsym before any of this one's
 * could run. */
static dlsym_function real_dlsym(void) {
    /* The first glibc of x86-64; of arm64 and ppc64le; and the version that all have since. */
    static const char *const versions[] = {"GLIBC_2.2.5", "GLIBC_2.17", "GLIBC_2.34"};
    static void *_Atomic found;
    for (size_t i = 0; !found && i < sizeof(versions) / sizeof(versions[0]); i++)
        found = dlvsym(RTLD_NEXT, "dlsym", versions[i]);
    return (dlsym_function)found;
}

void *_Atomic driver_functions[DRIVER_FUNCTIONS];

/* Takes no lock, which could deadlock with the loader's; threads that race store equal values. */
void *driver_find(driver_id id) {
    static atomic_bool resolved;
    void *library = resolved ? NULL : dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (library) {
        for (size_t i = 0; i < DRIVER_FUNCTIONS; i++)
            driver_functions[i] = real_dlsym()(library, symbols[i]);
        dlerror();
        resolved = true;
    }
    return driver_functions[id];
}

cu_device driver_current_device(void) {
    cu_device device = NO_DEVICE;
    /* A driver that cannot be asked must not lift the cap. */
    if (!driver_function(ID_cuCtxGetDevice))
        return 0;
    return DRIVER(cuCtxGetDevice, &device) == CU_SUCCESS ? device : NO_DEVICE;
}

cu_device driver_device_of(const cu_properties *where) {
    if (!where)
        return NO_DEVICE;
    if (where->location_type == CU_LOCATION_DEVICE)
        return where->device;
    if (where->location_type == CU_LOCATION_PART_OF_DEVICE)
        return where->device_of_part;
    if (where->type != CU_ALLOCATION_MANAGED)
        return NO_DEVICE;
    /* Wherever it prefers to be, managed memory moves to the device that uses it. */
    cu_device current = driver_current_device();
    return current == NO_DEVICE ? 0 : current;
}

/* Through its context, as cuStreamGetDevice came only with CUDA 12.8. */
cu_device driver_stream_device(cu_stream stream) {
    cu_context context = NULL;
    if (DRIVER(cuStreamGetCtx, stream, &context) != CU_SUCCESS ||
        DRIVER(cuCtxPushCurrent_v2, context) != CU_SUCCESS)
        return driver_current_device();
    cu_device device = driver_current_device();
    DRIVER(cuCtxPopCurrent_v2, &context);
    return device;
}

static int find_hook(const char *symbol) {
    if (symbol[0] != 'c' || symbol[1] != 'u')
        return -1;
    for (int id = 0; id < HOOK_COUNT; id++)
        if (strcmp(symbol, symbols[id]) == 0)
            return id;
    return -1;
}

static void *look_up_hooked(void *handle, int id) {
    void *real = driver_function((driver_id)id);
    void *found = real_dlsym()(handle, symbols[id]);
    /* Without a driver behind it, the cap's own symbol must not seem to exist. */
    if (found == hooks[id].replacement && !real)
        return real_dlsym()(RTLD_NEXT, symbols[id]);
    return found && found == real ? hooks[id].replacement : found;
}

/* glibc takes RTLD_NEXT and RTLD_DEFAULT relative to its caller, whom it knows by the return
 * address. So the last call must be a jump; the build's flags see to it and a test holds it. */
__attribute__((visibility("default"))) void *dlsym(void *restrict handle,
                                                   const char *restrict name) {
    int id = handle == RTLD_NEXT ? -1 : find_hook(name);
    if (id >= 0)
        return look_up_hooked(handle, id);
    return real_dlsym()(handle, name);
}

/* NULL if the driver has no such function. */
static void *address_in_driver(const hook *h) {
    void *address = NULL;
    int status = 0;
    cu_result result =
        driver_function(ID_cuGetProcAddress)
            ? DRIVER(cuGetProcAddress, h->name, &address, h->version, h->stream)
            : DRIVER(cuGetProcAddress_v2, h->name, &address, h->version, h->stream, &status);
    return result == CU_SUCCESS ? address : NULL;
}

/* One name stands for several functions. Asking again for the version that a hook was written for
 * shows whether this is that function, so a later one with other parameters is never replaced. */
static void replace_if_hooked(const char *name, void **function) {
    for (size_t id = 0; *function && id < HOOK_COUNT; id++) {
        const hook *h = &hooks[id];
        if (strcmp(name, h->name) == 0 && *function == address_in_driver(h)) {
            *function = h->replacement;
            return;
        }
    }
}

cu_result cuGetProcAddress(const char *name, void **function, int version, uint64_t flags) {
    cu_result result = DRIVER(cuGetProcAddress, name, function, version, flags);
    if (result == CU_SUCCESS)
        replace_if_hooked(name, function);
    return result;
}

cu_result cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags,
                              int *status) {
    cu_result result = DRIVER(cuGetProcAddress_v2, name, function, version, flags, status);
    if (result == CU_SUCCESS)
        replace_if_hooked(name, function);
    return result;
}
