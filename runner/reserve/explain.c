#include "reserve/explain.h"

#include "gpu/choose.h"
#include "os/user.h"

#include <unistd.h>

void reserve_words_name_run(const ticket *t, buffer *out) {
    if (t->user != geteuid())
        buffer_addf(out, "%s's ", user_name(t->user).text);
    buffer_addf(out, "%.64s", t->run);
}

static void add_foreign_use(const gpu_device *device, const gpu_process *stranger, bool figures,
                            buffer *out) {
    opt_int memory = stranger ? stranger->memory : device->memory_used;
    if (stranger)
        buffer_addf(out, "in use (pid %d", stranger->pid);
    else
        buffer_add_text(out, "in use (no compute process shows");
    if (figures && memory.known)
        buffer_addf(out, ", %s", units_bytes(memory.value).text);
    buffer_add_char(out, ')');
}

static void add_obstacle(const gpu_device *device, const grant_seat *seat, bool figures,
                         buffer *out) {
    buffer_addf(out, "GPU %s is ", gpu_label(device).text);
    if (device->health != GPU_HEALTHY) {
        buffer_add_text(out, gpu_health_name(device->health));
    } else if (seat->foreign && !seat->whole) {
        add_foreign_use(device, seat->stranger, figures, out);
    } else if (seat->holder) {
        buffer_add_text(out, seat->whole ? "held by " : "partly held by ");
        reserve_words_name_run(seat->holder, out);
    } else {
        buffer_add_text(out, "kept for ");
        reserve_words_name_run(seat->kept_for, out);
    }
}

void reserve_words_obstacles(const grant_world *world, const grant *decided, const ticket *waiter,
                             bool figures, buffer *out) {
    enum { NAMED = 4 };
    size_t count = 0;
    for (size_t i = 0; i < waiter->allowed.count; i++) {
        const gpu_device *device = gpu_find(world->snapshot, waiter->allowed.items[i]);
        size_t position = device ? (size_t)(device - world->snapshot->devices) : 0;
        if (!device || grant_has_room(world, decided, position, waiter) || ++count > NAMED)
            continue;
        buffer_add_text(out, count > 1 ? ", " : "");
        add_obstacle(device, &decided->seats[position], figures, out);
    }
    if (count > NAMED)
        buffer_addf(out, ", and %zu more %s taken", count - NAMED,
                    count > NAMED + 1 ? "are" : "is");
    if (!count)
        buffer_add_text(out, "the driver does not show the GPUs");
}

void reserve_words_waiting(const grant_world *world, const grant *decided, const ticket *waiter,
                           bool figures, buffer *out) {
    int count = waiter->counts[waiter->choices - 1];
    buffer_add_text(out, "waiting for ");
    if (waiter->slice)
        buffer_addf(out, "%s on ", units_bytes(waiter->slice).text);
    if (count == 1)
        buffer_add_text(out, "a GPU");
    else
        buffer_addf(out, "%d GPUs%s", count, waiter->needs_peers ? " with peer access" : "");
    if (decided->preceding) {
        buffer_add_text(out, " behind ");
        reserve_words_name_run(decided->preceding, out);
    }
    /* So far back it does not follow who holds what. */
    if (decided->preceding && decided->herald)
        return;
    buffer_add_text(out, ": ");
    reserve_words_obstacles(world, decided, waiter, figures, out);
}

void reserve_words_granted(const grant_world *world, const grant *decided, const ticket *waiter,
                           buffer *notice) {
    const gpu_list *chosen = &decided->chosen;
    if (chosen->count != waiter->counts[0]) {
        buffer_add_text(notice, notice->length ? ", " : "");
        reserve_words_obstacles(world, decided, waiter, true, notice);
    }
    if (!chosen->count) {
        buffer_add_text(notice, ", so training on the CPU");
        return;
    }
    bool unpeered = gpu_pairs_without_peers(world->snapshot, chosen) > 0;
    if (!notice->length && !unpeered)
        return;
    buffer_add_text(notice, notice->length ? ", so taking " : "taking ");
    gpu_list_describe(world->snapshot, chosen, notice);
    if (chosen->count == 1 && waiter->counts[0] > 1)
        buffer_add_text(notice, " alone");
    if (unpeered)
        buffer_add_text(notice, " without full peer access (`runner gpus --topo` says why)");
}
