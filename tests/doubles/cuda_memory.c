/* Stands in for libcuda.so.1: two cards of 80 GiB whose memory calls hand out numbers. Memory is
 * never full, except for a request of more than a card. CUDA_VISIBLE_DEVICES=1,0 swaps the cards.
 * While pools_are_fragmented is set, small blocks that are freed into a pool leave holes, which
 * cannot be trimmed and fit only small requests. */
#include "helpers/memcap/cuda_api.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define CARD_BYTES (UINT64_C(80) << 30)
#define POOL_CHUNK (UINT64_C(32) << 20)
#define POOL_RANGE (UINT64_C(1) << 56)
#define HOLE_BYTES (UINT64_C(1) << 20)
#define UNUSED __attribute__((unused))

typedef struct pooled {
    struct pooled *next;
    uint64_t offset, bytes;
} pooled;

/* The Nth pool's addresses start at N times POOL_RANGE. */
typedef struct {
    uint64_t reserved, used, holes;
    pooled *blocks; /* by offset */
} pool;

static _Thread_local cu_device current;
static _Atomic uint64_t next_name = 1;
static pool pools[8]; /* each card's default one, then those that were created */
static size_t pool_count = 2;
static int primary_active[2];

static cu_result hand_out(void *name, uint64_t bytes) {
    if (bytes > CARD_BYTES)
        return CU_OUT_OF_MEMORY;
    *(uint64_t *)name = next_name++ << 40;
    return CU_SUCCESS;
}

cu_result cuInit(UNUSED unsigned flags) {
    const char *status = getenv("CUDA_DOUBLE_INIT_STATUS");
    return status ? atoi(status) : CU_SUCCESS;
}

cu_result cuDriverGetVersion(int *version) {
    *version = 12040;
    return CU_SUCCESS;
}

cu_result cuCtxSetCurrent(cu_context context) {
    current = (cu_device)((int *)context - primary_active);
    return CU_SUCCESS;
}

cu_result cuCtxGetCurrent(cu_context *context) {
    *context = &primary_active[current];
    return CU_SUCCESS;
}

cu_result cuCtxGetDevice(cu_device *device) {
    *device = current;
    return CU_SUCCESS;
}

static _Thread_local cu_device pushed_over;

cu_result cuCtxPushCurrent_v2(cu_context context) {
    pushed_over = current;
    return cuCtxSetCurrent(context);
}

cu_result cuCtxPopCurrent_v2(cu_context *context) {
    cuCtxGetCurrent(context);
    current = pushed_over;
    return CU_SUCCESS;
}

/* A stream is known by its context. The numbers up to 2 are the current context's default ones. */
cu_result cuStreamCreate(cu_stream *stream, UNUSED unsigned flags) {
    return cuCtxGetCurrent(stream);
}

cu_result cuStreamGetCtx(cu_stream stream, cu_context *context) {
    *context = (uintptr_t)stream > 2 ? stream : &primary_active[current];
    return CU_SUCCESS;
}

cu_result cuDevicePrimaryCtxRetain(cu_context *context, cu_device device) {
    primary_active[device]++;
    *context = &primary_active[device];
    return CU_SUCCESS;
}

cu_result cuDevicePrimaryCtxRelease_v2(cu_device device) {
    primary_active[device]--;
    return CU_SUCCESS;
}

cu_result cuDevicePrimaryCtxReset_v2(cu_device device) {
    primary_active[device] = 0;
    return CU_SUCCESS;
}

cu_result cuDevicePrimaryCtxGetState(cu_device device, UNUSED unsigned *flags, int *active) {
    *active = primary_active[device] > 0;
    return CU_SUCCESS;
}

cu_result cuDeviceGetCount(int *count) {
    const char *mask = getenv("CUDA_VISIBLE_DEVICES");
    *count = mask && !strchr(mask, ',') ? 1 : 2;
    return CU_SUCCESS;
}

cu_result cuDeviceGetUuid(uint8_t *uuid, cu_device device) {
    const char *mask = getenv("CUDA_VISIBLE_DEVICES");
    memset(uuid, mask && mask[0] == '1' ? 1 - device : device, CU_UUID_BYTES);
    return CU_SUCCESS;
}

cu_result cuDeviceTotalMem_v2(size_t *total, UNUSED cu_device device) {
    *total = CARD_BYTES;
    return CU_SUCCESS;
}

cu_result cuMemGetInfo_v2(size_t *available, size_t *total) {
    *available = *total = CARD_BYTES;
    return CU_SUCCESS;
}

cu_result cuMemAlloc_v2(cu_address *address, size_t bytes) {
    return hand_out(address, bytes);
}

cu_result cuMemAllocManaged(cu_address *address, size_t bytes, UNUSED unsigned flags) {
    return hand_out(address, bytes);
}

cu_result cuMemAllocPitch_v2(cu_address *address, size_t *pitch, size_t width, size_t height,
                             UNUSED unsigned element) {
    *pitch = width;
    return hand_out(address, width * height);
}

cu_result cuArrayCreate_v2(cu_array *array, const cu_shape_2d *shape) {
    return hand_out(array, shape->width * shape->height);
}

cu_result cuArray3DCreate_v2(cu_array *array, const cu_shape_3d *shape) {
    return hand_out(array, shape->width * shape->height);
}

cu_result cuMemCreate(cu_physical *memory, size_t bytes, UNUSED const cu_properties *where,
                      UNUSED uint64_t flags) {
    return hand_out(memory, bytes);
}

cu_result cuMemRetainAllocationHandle(cu_physical *memory, UNUSED void *address) {
    return hand_out(memory, 0);
}

cu_result cuDeviceGetMemPool(cu_pool *result, cu_device device) {
    *result = &pools[device];
    return CU_SUCCESS;
}

cu_result cuMemPoolCreate(cu_pool *result, UNUSED const cu_properties *where) {
    *result = &pools[pool_count++];
    return CU_SUCCESS;
}

atomic_int pool_questions;
int pools_are_fragmented;

cu_result cuMemPoolGetAttribute(cu_pool of, int attribute, uint64_t *value) {
    pool_questions++;
    *value = attribute == CU_POOL_RESERVED_BYTES ? ((pool *)of)->reserved : ((pool *)of)->used;
    return CU_SUCCESS;
}

cu_result cuMemPoolTrimTo(cu_pool of, UNUSED size_t keep) {
    pool *p = of;
    p->reserved = (p->used + p->holes + POOL_CHUNK - 1) / POOL_CHUNK * POOL_CHUNK;
    return CU_SUCCESS;
}

/* In the first gap that is large enough. */
static uint64_t place(pool *p, uint64_t bytes) {
    uint64_t offset = 0;
    pooled **link = &p->blocks;
    for (; *link && (*link)->offset - offset < bytes; link = &(*link)->next)
        offset = (*link)->offset + (*link)->bytes;
    pooled *block = malloc(sizeof(*block));
    *block = (pooled){*link, offset, bytes};
    *link = block;
    return offset;
}

cu_result cuMemAllocFromPoolAsync(cu_address *address, size_t bytes, cu_pool from,
                                  UNUSED cu_stream stream) {
    pool *p = from;
    p->used += bytes;
    if (bytes <= HOLE_BYTES && bytes <= p->holes)
        p->holes -= bytes;
    if (p->used + p->holes > p->reserved)
        cuMemPoolTrimTo(from, 0);
    *address = (uint64_t)(p - pools + 1) * POOL_RANGE + place(p, bytes);
    return CU_SUCCESS;
}

cu_result cuMemAllocAsync(cu_address *address, size_t bytes, cu_stream stream) {
    cu_context context;
    cuStreamGetCtx(stream, &context);
    return cuMemAllocFromPoolAsync(address, bytes, &pools[(int *)context - primary_active], stream);
}

cu_result cuMemAllocAsync_ptsz(cu_address *address, size_t bytes, cu_stream stream) {
    return cuMemAllocAsync(address, bytes, stream);
}

cu_result cuMemFreeAsync(cu_address address, UNUSED cu_stream stream) {
    if (address < POOL_RANGE)
        return CU_SUCCESS;
    pool *p = &pools[address / POOL_RANGE - 1];
    pooled **link = &p->blocks;
    while ((*link)->offset != address % POOL_RANGE)
        link = &(*link)->next;
    pooled *block = *link;
    *link = block->next;
    p->used -= block->bytes;
    if (pools_are_fragmented && block->bytes <= HOLE_BYTES)
        p->holes += block->bytes;
    free(block);
    return CU_SUCCESS;
}

#define ALWAYS_SUCCEEDS(symbol, ...)                                                               \
    cu_result symbol(__VA_ARGS__) {                                                                \
        return CU_SUCCESS;                                                                         \
    }

ALWAYS_SUCCEEDS(cuMemFree_v2, UNUSED cu_address address)
ALWAYS_SUCCEEDS(cuArrayDestroy, UNUSED cu_array array)
ALWAYS_SUCCEEDS(cuMemRelease, UNUSED cu_physical memory)
ALWAYS_SUCCEEDS(cuMemMap, UNUSED cu_address address, UNUSED size_t bytes, UNUSED size_t offset,
                UNUSED cu_physical memory, UNUSED uint64_t flags)
ALWAYS_SUCCEEDS(cuMemUnmap, UNUSED cu_address address, UNUSED size_t bytes)
ALWAYS_SUCCEEDS(cuMemPoolDestroy, UNUSED cu_pool of)
ALWAYS_SUCCEEDS(cuCtxDestroy_v2, UNUSED cu_context context)
ALWAYS_SUCCEEDS(cuStreamIsCapturing, UNUSED cu_stream stream, UNUSED int *capturing)
ALWAYS_SUCCEEDS(cuStreamSynchronize, UNUSED cu_stream stream)

/* A later release's function of the same name, with parameters that the cap cannot know. */
static cu_result future_allocation(void) {
    return 99;
}

cu_result cuGetProcAddress(const char *name, void **function, int version, uint64_t flags) {
    *function = NULL;
    if (strcmp(name, "cuGetProcAddress") == 0)
        *function = version >= 12000 ? (void *)cuGetProcAddress_v2 : (void *)cuGetProcAddress;
    else if (strcmp(name, "cuMemAlloc") == 0)
        *function = version >= 99000 ? (void *)future_allocation : (void *)cuMemAlloc_v2;
    else if (strcmp(name, "cuMemAllocAsync") == 0)
        *function =
            flags == CU_THREAD_STREAM ? (void *)cuMemAllocAsync_ptsz : (void *)cuMemAllocAsync;
    return *function ? CU_SUCCESS : CU_NOT_FOUND;
}

cu_result cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags,
                              UNUSED int *status) {
    return cuGetProcAddress(name, function, version, flags);
}
