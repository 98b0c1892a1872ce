/* The part of the CUDA driver's binary interface that the cap needs, so that it builds without a
 * CUDA toolkit. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef int cu_result;
enum { CU_SUCCESS = 0, CU_OUT_OF_MEMORY = 2, CU_NOT_FOUND = 500 };

typedef int cu_device;
typedef uint64_t cu_address;
typedef uint64_t cu_physical; /* memory that has no address until it is mapped */
typedef void *cu_context, *cu_stream, *cu_pool, *cu_array;

enum { CU_UUID_BYTES = 16, CU_ALLOCATION_MANAGED = 2 };
enum { CU_LOCATION_DEVICE = 1, CU_LOCATION_PART_OF_DEVICE = 6 };
enum { CU_POOL_RESERVED_BYTES = 5, CU_POOL_USED_BYTES = 7 };
/* What a function takes the null stream to mean. */
enum { CU_LEGACY_STREAM = 1, CU_THREAD_STREAM = 2 };

/* How both CUmemAllocationProp and CUmemPoolProps begin. */
typedef struct {
    int type, handle_types, location_type;
    union {
        cu_device device;
        unsigned char device_of_part;
    };
} cu_properties;

typedef struct {
    size_t width, height;
    unsigned format, channels;
} cu_shape_2d;

typedef struct {
    size_t width, height, depth;
    unsigned format, channels, flags;
} cu_shape_3d;

/* The functions that the cap replaces: the exported symbol; the name, CUDA version and stream
 * meaning for which cuGetProcAddress gives that symbol; and the parameters. */
// clang-format off
#define CU_HOOKS(X) \
    X(cuGetProcAddress, "cuGetProcAddress", 11030, CU_LEGACY_STREAM, \
      (const char *name, void **function, int version, uint64_t flags)) \
    X(cuGetProcAddress_v2, "cuGetProcAddress", 12000, CU_LEGACY_STREAM, \
      (const char *name, void **function, int version, uint64_t flags, int *status)) \
    X(cuDeviceTotalMem_v2, "cuDeviceTotalMem", 3020, CU_LEGACY_STREAM, \
      (size_t *total, cu_device device)) \
    X(cuMemGetInfo_v2, "cuMemGetInfo", 3020, CU_LEGACY_STREAM, (size_t *available, size_t *total)) \
    X(cuMemAlloc_v2, "cuMemAlloc", 3020, CU_LEGACY_STREAM, (cu_address *address, size_t bytes)) \
    X(cuMemAllocPitch_v2, "cuMemAllocPitch", 3020, CU_LEGACY_STREAM, \
      (cu_address *address, size_t *pitch, size_t width, size_t height, unsigned element)) \
    X(cuMemAllocManaged, "cuMemAllocManaged", 6000, CU_LEGACY_STREAM, \
      (cu_address *address, size_t bytes, unsigned flags)) \
    X(cuMemFree_v2, "cuMemFree", 3020, CU_LEGACY_STREAM, (cu_address address)) \
    X(cuArrayCreate_v2, "cuArrayCreate", 3020, CU_LEGACY_STREAM, \
      (cu_array *array, const cu_shape_2d *shape)) \
    X(cuArray3DCreate_v2, "cuArray3DCreate", 3020, CU_LEGACY_STREAM, \
      (cu_array *array, const cu_shape_3d *shape)) \
    X(cuArrayDestroy, "cuArrayDestroy", 2000, CU_LEGACY_STREAM, (cu_array array)) \
    X(cuMipmappedArrayCreate, "cuMipmappedArrayCreate", 5000, CU_LEGACY_STREAM, \
      (cu_array *array, const cu_shape_3d *shape, unsigned levels)) \
    X(cuMipmappedArrayDestroy, "cuMipmappedArrayDestroy", 5000, CU_LEGACY_STREAM, \
      (cu_array array)) \
    X(cuMemCreate, "cuMemCreate", 10020, CU_LEGACY_STREAM, \
      (cu_physical *memory, size_t bytes, const cu_properties *where, uint64_t flags)) \
    X(cuMemRetainAllocationHandle, "cuMemRetainAllocationHandle", 11000, CU_LEGACY_STREAM, \
      (cu_physical *memory, void *address)) \
    X(cuMemRelease, "cuMemRelease", 10020, CU_LEGACY_STREAM, (cu_physical memory)) \
    X(cuMemMap, "cuMemMap", 10020, CU_LEGACY_STREAM, \
      (cu_address address, size_t bytes, size_t offset, cu_physical memory, uint64_t flags)) \
    X(cuMemUnmap, "cuMemUnmap", 10020, CU_LEGACY_STREAM, (cu_address address, size_t bytes)) \
    X(cuMemAllocAsync, "cuMemAllocAsync", 11020, CU_LEGACY_STREAM, \
      (cu_address *address, size_t bytes, cu_stream stream)) \
    X(cuMemAllocAsync_ptsz, "cuMemAllocAsync", 11020, CU_THREAD_STREAM, \
      (cu_address *address, size_t bytes, cu_stream stream)) \
    X(cuMemAllocFromPoolAsync, "cuMemAllocFromPoolAsync", 11020, CU_LEGACY_STREAM, \
      (cu_address *address, size_t bytes, cu_pool pool, cu_stream stream)) \
    X(cuMemAllocFromPoolAsync_ptsz, "cuMemAllocFromPoolAsync", 11020, CU_THREAD_STREAM, \
      (cu_address *address, size_t bytes, cu_pool pool, cu_stream stream)) \
    X(cuMemFreeAsync, "cuMemFreeAsync", 11020, CU_LEGACY_STREAM, \
      (cu_address address, cu_stream stream)) \
    X(cuMemFreeAsync_ptsz, "cuMemFreeAsync", 11020, CU_THREAD_STREAM, \
      (cu_address address, cu_stream stream)) \
    X(cuMemPoolCreate, "cuMemPoolCreate", 11020, CU_LEGACY_STREAM, \
      (cu_pool *pool, const cu_properties *where)) \
    X(cuMemPoolTrimTo, "cuMemPoolTrimTo", 11020, CU_LEGACY_STREAM, (cu_pool pool, size_t keep)) \
    X(cuMemPoolDestroy, "cuMemPoolDestroy", 11020, CU_LEGACY_STREAM, (cu_pool pool)) \
    X(cuCtxDestroy_v2, "cuCtxDestroy", 4000, CU_LEGACY_STREAM, (cu_context context)) \
    X(cuDevicePrimaryCtxRetain, "cuDevicePrimaryCtxRetain", 7000, CU_LEGACY_STREAM, \
      (cu_context *context, cu_device device)) \
    X(cuDevicePrimaryCtxRelease, "cuDevicePrimaryCtxRelease", 7000, CU_LEGACY_STREAM, \
      (cu_device device)) \
    X(cuDevicePrimaryCtxRelease_v2, "cuDevicePrimaryCtxRelease", 11000, CU_LEGACY_STREAM, \
      (cu_device device)) \
    X(cuDevicePrimaryCtxReset, "cuDevicePrimaryCtxReset", 7000, CU_LEGACY_STREAM, \
      (cu_device device)) \
    X(cuDevicePrimaryCtxReset_v2, "cuDevicePrimaryCtxReset", 11000, CU_LEGACY_STREAM, \
      (cu_device device))

/* The functions that it only calls. */
#define CU_QUERIES(X) \
    X(cuCtxGetCurrent, (cu_context *context)) \
    X(cuCtxGetDevice, (cu_device *device)) \
    X(cuCtxPopCurrent_v2, (cu_context *context)) \
    X(cuCtxPushCurrent_v2, (cu_context context)) \
    X(cuDeviceGetCount, (int *count)) \
    X(cuDeviceGetMemPool, (cu_pool *pool, cu_device device)) \
    X(cuDeviceGetUuid, (uint8_t *uuid, cu_device device)) \
    X(cuDeviceGetUuid_v2, (uint8_t *uuid, cu_device device)) \
    X(cuDevicePrimaryCtxGetState, (cu_device device, unsigned *flags, int *active)) \
    X(cuMemPoolGetAttribute, (cu_pool pool, int attribute, uint64_t *value)) \
    X(cuStreamGetCtx, (cu_stream stream, cu_context *context)) \
    X(cuStreamIsCapturing, (cu_stream stream, int *capturing)) \
    X(cuStreamSynchronize, (cu_stream stream))

#define CU_DECLARE(symbol, parameters) \
    __attribute__((visibility("default"))) cu_result symbol parameters;
#define CU_DECLARE_HOOK(symbol, name, version, stream, parameters) CU_DECLARE(symbol, parameters)
// clang-format on

CU_HOOKS(CU_DECLARE_HOOK)
CU_QUERIES(CU_DECLARE)
