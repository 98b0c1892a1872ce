#include "pools.h"

#include "blocks.h"

#include <stdatomic.h>
#include <stdlib.h>

/* While they reuse their addresses, the pools are looked at only once per so many bytes, or more
 * where next_allowance says so. This is also how far beyond the slice small allocations can get
 * before they fail. */
#define UNCHECKED_BYTES (UINT64_C(16) << 20)

typedef struct pool_entry {
    struct pool_entry *next;
    cu_pool pool;
    cu_device device;
    uint64_t charged;
    uint64_t wanted;   /* by the allocations in it and under way, as last seen */
    uint64_t promised; /* to allocations under way, which the pool does not show yet */
    bool overgrown;    /* it took more than was left, and the slice may still be overdrawn */
} pool_entry;

typedef struct {
    size_t bytes;
    cu_pool pool; /* NULL for the device's current one */
    cu_stream stream;
} request;

static pool_entry *pools;
static _Atomic uint64_t allowance;
static address_span handed_out = EMPTY_SPAN; /* by all pools, ever */

/* NULL only if memory runs out. */
static pool_entry *entry_of(cu_pool pool, cu_device device) {
    for (pool_entry *entry = pools; entry; entry = entry->next)
        if (entry->pool == pool)
            return entry;
    pool_entry *entry = malloc(sizeof(*entry));
    if (!entry)
        return NULL;
    allowance = 0;
    *entry = (pool_entry){.next = pools, .pool = pool, .device = device};
    return pools = entry;
}

static uint64_t bytes_needed(pool_entry *entry) {
    uint64_t reserved = 0, used = 0;
    DRIVER(cuMemPoolGetAttribute, entry->pool, CU_POOL_RESERVED_BYTES, &reserved);
    if (entry->promised == 0)
        return reserved;
    DRIVER(cuMemPoolGetAttribute, entry->pool, CU_POOL_USED_BYTES, &used);
    entry->wanted = used + entry->promised;
    return entry->wanted > reserved ? entry->wanted : reserved;
}

/* False, with the charge unchanged, if the pool needs more than the slice has left. */
static bool recharge(pool_entry *entry) {
    uint64_t needed = bytes_needed(entry);
    if (needed < entry->charged) {
        allowance = 0;
        budget_give(entry->device, entry->charged - needed);
    } else if (!budget_take(entry->device, needed - entry->charged)) {
        return false;
    }
    entry->charged = needed;
    return true;
}

void pools_recount(cu_device device) {
    /* The caller may be about to take what the allowance counted on. */
    allowance = 0;
    for (pool_entry *entry = pools; entry; entry = entry->next) {
        if (entry->device != device || recharge(entry))
            continue;
        uint64_t needed = bytes_needed(entry);
        if (needed > entry->charged) {
            budget_force(device, needed - entry->charged);
            entry->charged = needed;
            entry->overgrown = true;
        }
    }
}

void pools_trim(cu_device device) {
    for (pool_entry *entry = pools; entry; entry = entry->next)
        if (entry->device == device)
            DRIVER(cuMemPoolTrimTo, entry->pool, 0);
    pools_recount(device);
}

/* Frees that are still queued on the stream hold memory until it gets to them. */
static void reclaim(cu_stream stream, cu_device device) {
    DRIVER(cuStreamSynchronize, stream);
    budget_lock();
    pools_trim(device);
    budget_unlock();
}

/* A pool that cannot be trimmed back goes on serving, but not from the part beyond the slice. */
static bool uses_overdraft(pool_entry *entry) {
    uint64_t overdraft = entry->overgrown ? budget_overdraft(entry->device) : 0;
    entry->overgrown = overdraft > 0;
    return overdraft && entry->wanted + overdraft > entry->charged;
}

/* Makes no system call while the pool keeps its size. */
static bool promise(pool_entry *entry, size_t bytes) {
    budget_lock();
    bool fits = entry->device == NO_DEVICE || bytes <= budget_slice();
    entry->promised += bytes;
    fits = fits && recharge(entry) && !uses_overdraft(entry);
    if (!fits)
        entry->promised -= bytes;
    budget_unlock();
    return fits;
}

static inline cu_result allocate(cu_address *address, const request *r) {
    return r->pool ? DRIVER(cuMemAllocFromPoolAsync, address, r->bytes, r->pool, r->stream)
                   : DRIVER(cuMemAllocAsync, address, r->bytes, r->stream);
}

static bool sees_one_device(void) {
    static int count;
    if (count == 0 && DRIVER(cuDeviceGetCount, &count) != CU_SUCCESS)
        count = -1;
    return count == 1;
}

/* How much the pool can hand out without being charged more. If its charge covers all the addresses
 * that it has ever used, there is no end to that until it uses a new one. */
static uint64_t spare_bytes(const pool_entry *entry) {
    if (span_length(&handed_out) <= entry->charged)
        return UINT64_MAX;
    return entry->charged > entry->wanted ? entry->charged - entry->wanted : 0;
}

/* The allowance cannot tell pools apart, so what one has to spare counts only where the next
 * allocations can go to no other. And if that is in pieces, or waits on another stream, the pool
 * grows instead: the slice must have room for that. */
static uint64_t next_allowance(const pool_entry *entry, const request *r) {
    if (entry->overgrown)
        return 0;
    if (r->pool || pools->next || !sees_one_device())
        return UNCHECKED_BYTES;
    uint64_t spare = spare_bytes(entry), room = budget_left_alone(entry->device);
    uint64_t safe = spare < room ? spare : room;
    return safe > UNCHECKED_BYTES ? safe : UNCHECKED_BYTES;
}

static cu_result allocate_within_slice(cu_address *address, const request *r, pool_entry *entry) {
    if (!promise(entry, r->bytes))
        return CU_OUT_OF_MEMORY;
    cu_result result = allocate(address, r);
    budget_lock();
    entry->promised -= r->bytes;
    bool fits = recharge(entry);
    if (result == CU_SUCCESS && fits && r->bytes)
        span_widen(&handed_out, *address, r->bytes);
    allowance = result == CU_SUCCESS && fits ? next_allowance(entry, r) : 0;
    budget_unlock();
    /* A fragmented pool grows by more than it was asked for. */
    if (result == CU_SUCCESS && !fits) {
        DRIVER(cuMemFreeAsync, *address, r->stream);
        *address = 0;
        return CU_OUT_OF_MEMORY;
    }
    return result;
}

/* A graph gets its memory when it is launched, and not from a pool. */
static cu_result allocate_in_graph(cu_address *address, const request *r, cu_device device) {
    budget_lock();
    bool fits = r->bytes <= budget_slice() || device == NO_DEVICE;
    budget_unlock();
    return fits ? allocate(address, r) : CU_OUT_OF_MEMORY;
}

/* Where the driver does not tell what its pools hold, each allocation is charged by itself. */
static cu_result allocate_singly(cu_address *address, const request *r, cu_device device) {
    budget_lock();
    bool fits = budget_take(device, r->bytes);
    budget_unlock();
    if (!fits)
        return CU_OUT_OF_MEMORY;
    cu_result result = allocate(address, r);
    budget_lock();
    if (result == CU_SUCCESS)
        blocks_add((block_name){NAME_ADDRESS, *address}, (charge){device, r->bytes}, NULL);
    else
        budget_give(device, r->bytes);
    budget_unlock();
    return result;
}

static bool may_be_capturing(cu_stream stream) {
    int capturing = 0;
    cu_result asked = DRIVER(cuStreamIsCapturing, stream, &capturing);
    return (asked != CU_SUCCESS && asked != CU_NOT_FOUND) || capturing;
}

SELDOM static cu_result allocate_checked(cu_address *address, request r) {
    cu_pool pool = r.pool;
    if (may_be_capturing(r.stream))
        return allocate_in_graph(address, &r, driver_current_device());
    cu_device device = sees_one_device() ? driver_current_device() : driver_stream_device(r.stream);
    if (!driver_function(ID_cuMemPoolGetAttribute) ||
        (!pool && DRIVER(cuDeviceGetMemPool, &pool, device) != CU_SUCCESS))
        return allocate_singly(address, &r, device);
    budget_lock();
    pool_entry *entry = entry_of(pool, device);
    budget_unlock();
    if (!entry)
        return CU_OUT_OF_MEMORY;

    cu_result result = allocate_within_slice(address, &r, entry);
    if (result == CU_OUT_OF_MEMORY) {
        reclaim(r.stream, entry->device);
        result = allocate_within_slice(address, &r, entry);
    }
    if (result == CU_OUT_OF_MEMORY) {
        allowance = 0;
        reclaim(r.stream, entry->device);
    }
    return result;
}

/* The pool may have grown, and into room that another process has taken since the last check. */
SELDOM static cu_result reconsider(cu_address *address, request r) {
    if (may_be_capturing(r.stream))
        return CU_SUCCESS;
    DRIVER(cuMemFreeAsync, *address, r.stream);
    *address = 0;
    return allocate_checked(address, r);
}

static inline bool spend_allowance(size_t bytes) {
    for (uint64_t left = allowance; bytes < left;)
        if (atomic_compare_exchange_weak(&allowance, &left, left - bytes))
            return true;
    return false;
}

EVERY_TENSOR static cu_result allocate_pooled(cu_address *address, size_t bytes, cu_pool pool,
                                              cu_stream stream) {
    request r = {bytes, pool, stream};
    if (bytes > span_length(&handed_out) || !spend_allowance(bytes))
        return allocate_checked(address, r);
    cu_result result = allocate(address, &r);
    bool is_new = result == CU_SUCCESS && bytes && !span_holds(&handed_out, *address, bytes);
    return is_new ? reconsider(address, r) : result;
}

EVERY_TENSOR cu_result cuMemAllocAsync(cu_address *address, size_t bytes, cu_stream stream) {
    return allocate_pooled(address, bytes, NULL, stream);
}

EVERY_TENSOR cu_result cuMemAllocAsync_ptsz(cu_address *address, size_t bytes, cu_stream stream) {
    return allocate_pooled(address, bytes, NULL, driver_thread_stream(stream));
}

EVERY_TENSOR cu_result cuMemAllocFromPoolAsync(cu_address *address, size_t bytes, cu_pool pool,
                                               cu_stream stream) {
    return allocate_pooled(address, bytes, pool, stream);
}

EVERY_TENSOR cu_result cuMemAllocFromPoolAsync_ptsz(cu_address *address, size_t bytes, cu_pool pool,
                                                    cu_stream stream) {
    return allocate_pooled(address, bytes, pool, driver_thread_stream(stream));
}

cu_result cuMemPoolCreate(cu_pool *pool, const cu_properties *where) {
    cu_result result = DRIVER(cuMemPoolCreate, pool, where);
    budget_lock();
    if (result == CU_SUCCESS)
        entry_of(*pool, driver_device_of(where));
    budget_unlock();
    return result;
}

cu_result cuMemPoolTrimTo(cu_pool pool, size_t keep) {
    cu_result result = DRIVER(cuMemPoolTrimTo, pool, keep);
    budget_lock();
    for (pool_entry *entry = pools; entry; entry = entry->next)
        if (entry->pool == pool)
            recharge(entry);
    budget_unlock();
    return result;
}

/* Under the lock throughout, so that no other thread asks about a pool that is gone. */
cu_result cuMemPoolDestroy(cu_pool pool) {
    if (!driver_function(ID_cuMemPoolDestroy))
        return CU_NOT_FOUND;
    budget_lock();
    cu_result result = DRIVER(cuMemPoolDestroy, pool);
    pool_entry **link = &pools;
    while (*link && (*link)->pool != pool)
        link = &(*link)->next;
    pool_entry *entry = *link;
    if (result == CU_SUCCESS && entry) {
        *link = entry->next;
        allowance = 0;
        budget_give(entry->device, entry->charged);
        free(entry);
    }
    budget_unlock();
    return result;
}
