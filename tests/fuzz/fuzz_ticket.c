/* Each line is a ticket; the last is the one being served. */
#include "reserve/explain.h"

#include <stdio.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    gpu_device devices[] = {{.index = 0, .uuid = "GPU-0", .memory_total = {true, 1L << 34}},
                            {.index = 1, .uuid = "GPU-1", .memory_total = {true, 1L << 34}},
                            {.index = 2, .uuid = "GPU-2"}};
    gpu_snapshot snapshot = {.devices = devices, .device_count = 3, .card_count = 3};
    AUTO_TICKETS tickets = {0};
    for (const uint8_t *end; size && (end = memchr(data, '\n', size)); data = end + 1) {
        ticket t = {.responsive = true, .user = (uid_t)(tickets.count % 2)};
        snprintf(t.name, sizeof t.name, "%zu", tickets.count);
        if (ticket_parse((const char *)data, size, &t))
            *ARRAY_ADD(tickets.items, tickets.count) = t;
        size -= (size_t)(end + 1 - data);
    }
    ticket *waiter = tickets.count ? &tickets.items[tickets.count - 1] : NULL;
    if (!waiter || !ticket_is_waiting(waiter))
        return 0;
    grant_world world = {.snapshot = &snapshot, .tickets = &tickets};
    grant decided;
    AUTO_BUFFER why = {0};
    grant_decide(&world, waiter, &decided);
    reserve_words_waiting(&world, &decided, waiter, true, &why);
    gpu_list_uuids(&snapshot, &decided.chosen, &waiter->held);
    if (!grant_claim_stands(&world, waiter))
        abort();
    return 0;
}
