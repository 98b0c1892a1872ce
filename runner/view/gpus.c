#include "view/gpus.h"

#include "base/str.h"
#include "gpu/vendor.h"
#include "os/clock.h"
#include "os/user.h"
#include "view/table.h"

static void add_holder(const gpu_holder *holder, buffer *out) {
    AUTO_STRVEC details = {0};
    const gpu_process *process = holder->process;
    if (holder->run) {
        buffer_add_text(out, holder->run->run);
        strvec_add(&details, user_name(holder->run->user).text);
    } else {
        buffer_addf(out, "%s%spid %d", process->name, *process->name ? " " : "", process->pid);
        if (process->visible)
            strvec_add(&details, user_name(process->user).text);
    }
    if (holder->memory.known)
        strvec_add(&details, units_bytes(holder->memory.value).text);
    if (holder->run && holder->run->slice)
        strvec_addf(&details, "slice of %s", units_bytes(holder->run->slice).text);
    AUTO_FREE char *joined = strvec_join(&details, ", ");
    if (details.count)
        buffer_addf(out, " (%s)", joined);
}

static tone tone_of(const gpu_device *device, const char *state) {
    if (device->health != GPU_HEALTHY)
        return device->health == GPU_SPLIT ? TONE_DIM : TONE_BAD;
    return str_equal(state, "free") ? TONE_GOOD : TONE_ACTIVE;
}

static void add_row(const gpu_census *census, size_t position, bool load, table *t) {
    const gpu_device *device = &census->snapshot.devices[position];
    const char *state = census_state(census, position);
    table_cell(t, gpu_label(device).text);
    table_cell(t, *device->name ? device->name : NULL);
    table_cell_toned(t, tone_of(device, state), state);
    if (device->memory_total.known)
        table_cellf(t, "%s / %s",
                    device->memory_used.known ? units_bytes(device->memory_used.value).text : "-",
                    units_bytes(device->memory_total.value).text);
    else
        table_cell(t, NULL);
    if (load)
        table_cellf(t, device->utilization.known ? "%d%%" : "-", (int)device->utilization.value);
    AUTO_BUFFER holders = {0};
    for (size_t i = 0; i < census->holder_count; i++) {
        if (census->holders[i].device != position)
            continue;
        buffer_add_text(&holders, holders.length ? ", " : "");
        add_holder(&census->holders[i], &holders);
    }
    table_cell(t, holders.data);
}

/* Why runs take it last; NULL if they do not. */
static char *describe_fault(const gpu_device *device) {
    if (device->faults)
        return str_dup(device->last_fault);
    return gpu_is_suspect(device) ? str_format("it has had %lld uncorrected memory error%s",
                                               (long long)device->memory_errors.value,
                                               device->memory_errors.value == 1 ? "" : "s")
                                  : NULL;
}

static void add_faults(const gpu_snapshot *snapshot, const view_style *style, buffer *out) {
    for (size_t i = 0; i < snapshot->device_count; i++) {
        AUTO_FREE char *fault = describe_fault(&snapshot->devices[i]);
        if (!fault)
            continue;
        AUTO_FREE char *line =
            str_format("GPU %s is avoided: %s", gpu_label(&snapshot->devices[i]).text, fault);
        style_add(out, style, TONE_WARNING, line);
        buffer_add_char(out, '\n');
    }
}

void gpus_render(const gpu_census *census, const view_style *style, buffer *out) {
    const gpu_snapshot *snapshot = &census->snapshot;
    if (snapshot->driver != GPU_DRIVER_OK) {
        bool absent = snapshot->driver == GPU_DRIVER_ABSENT;
        AUTO_FREE char *line =
            str_format("%s: %s", absent ? "No GPU" : "GPUs unknown", snapshot->trouble);
        style_add(out, style, absent ? TONE_DIM : TONE_BAD, line);
        buffer_add_char(out, '\n');
        return;
    }
    bool load = false;
    for (size_t i = 0; i < snapshot->device_count; i++)
        load |= snapshot->devices[i].utilization.known;
    AUTO_TABLE t = table_new(style, load ? "GPU|NAME|STATE|MEMORY|LOAD|HOLDERS"
                                         : "GPU|NAME|STATE|MEMORY|HOLDERS");
    for (size_t i = 0; i < snapshot->device_count; i++)
        add_row(census, i, load, &t);
    table_render(&t, out);
    add_faults(snapshot, style, out);
    if (census->queue_trouble) {
        style_add(out, style, TONE_WARNING, census->queue_trouble);
        buffer_add_char(out, '\n');
    }
}

static double waited(const ticket *waiter) {
    double now = clock_steady();
    return waiter->arrived >= 0 && waiter->arrived < now ? now - waiter->arrived : 0;
}

void gpus_render_queue(const gpu_census *census, const view_style *style, buffer *out) {
    if (!census->waiter_count)
        return;
    AUTO_TABLE t = table_new(style, "WAITING|USER|GPUS|MEMORY|SINCE");
    for (size_t i = 0; i < census->waiter_count; i++) {
        const ticket *waiter = census->waiters[i];
        table_cell(&t, waiter->run);
        table_cell(&t, user_name(waiter->user).text);
        table_cellf(&t, "%d", waiter->counts[waiter->choices - 1]);
        table_cellf(&t, "%s", waiter->slice ? units_bytes(waiter->slice).text : "all");
        table_cellf(&t, "%s%s", units_age(waited(waiter)).text,
                    waiter->responsive ? "" : " (not answering, so skipped)");
    }
    buffer_add_char(out, '\n');
    table_render(&t, out);
}

static json_t *text_or_null(const char *text) {
    return jsonx_text(*text ? text : NULL);
}

static json_t *slice_to_json(const ticket *t) {
    return t && t->slice ? json_integer(t->slice) : json_null();
}

static json_t *holder_to_json(const gpu_holder *holder) {
    const gpu_process *process = holder->process;
    json_t *object = json_object();
    jsonx_set_text(object, "run", holder->run ? holder->run->run : NULL);
    jsonx_set(object, "user",
              holder->run        ? jsonx_text(user_name(holder->run->user).text)
              : process->visible ? jsonx_text(user_name(process->user).text)
                                 : NULL);
    jsonx_set(object, "pid", process ? json_integer(process->pid) : NULL);
    jsonx_set(object, "program", process ? text_or_null(process->name) : NULL);
    jsonx_set(object, "memory", jsonx_int(holder->memory));
    jsonx_set(object, "slice", slice_to_json(holder->run));
    return object;
}

json_t *gpus_to_json(const gpu_census *census) {
    json_t *gpus = json_array();
    for (size_t i = 0; i < census->snapshot.device_count; i++) {
        const gpu_device *device = &census->snapshot.devices[i];
        json_t *holders = json_array();
        for (size_t k = 0; k < census->holder_count; k++)
            if (census->holders[k].device == i)
                json_array_append_new(holders, holder_to_json(&census->holders[k]));
        json_t *object = json_object();
        jsonx_set_int(object, "index", device->index);
        jsonx_set(object, "mig", device->is_instance ? json_integer(device->instance) : NULL);
        jsonx_set(object, "uuid", text_or_null(device->uuid));
        jsonx_set_text(object, "vendor", gpu_vendor_of(device->vendor)->key);
        jsonx_set(object, "name", text_or_null(device->name));
        AUTO_FREE char *fault = describe_fault(device);
        jsonx_set_text(object, "fault", fault);
        jsonx_set_text(object, "state", census->snapshot.is_saved ? NULL : census_state(census, i));
        jsonx_set(object, "memory_total", jsonx_int(device->memory_total));
        jsonx_set(object, "memory_used", jsonx_int(device->memory_used));
        jsonx_set(object, "utilization", jsonx_int(device->utilization));
        jsonx_set(object, "holders", holders);
        json_array_append_new(gpus, object);
    }
    return gpus;
}

json_t *gpus_queue_to_json(const gpu_census *census) {
    json_t *queue = json_array();
    for (size_t i = 0; i < census->waiter_count; i++) {
        const ticket *waiter = census->waiters[i];
        json_t *object = json_object();
        jsonx_set_text(object, "run", waiter->run);
        jsonx_set_text(object, "user", user_name(waiter->user).text);
        jsonx_set_int(object, "count", waiter->counts[waiter->choices - 1]);
        jsonx_set(object, "slice", slice_to_json(waiter));
        jsonx_set_real(object, "waited_s", waited(waiter));
        jsonx_set(object, "responsive", json_boolean(waiter->responsive));
        json_array_append_new(queue, object);
    }
    return queue;
}
