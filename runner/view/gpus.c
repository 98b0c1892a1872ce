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

/* A row is {tone, cells}; the tone is that of the third cell. The fifth is the load. */
static json_t *device_row(const gpu_census *census, size_t position) {
    const gpu_device *device = &census->snapshot.devices[position];
    const char *state = census_state(census, position);
    AUTO_STRVEC cells = {0};
    strvec_add(&cells, gpu_label(device).text);
    strvec_add(&cells, *device->name ? device->name : "-");
    strvec_add(&cells, state);
    strvec_addf(&cells, device->memory_total.known ? "%s / %s" : "-",
                device->memory_used.known ? units_bytes(device->memory_used.value).text : "-",
                units_bytes(device->memory_total.value).text);
    strvec_addf(&cells, device->utilization.known ? "%d%%" : "-", (int)device->utilization.value);
    AUTO_BUFFER holders = {0};
    for (size_t i = 0; i < census->holder_count; i++) {
        if (census->holders[i].device != position)
            continue;
        buffer_add_text(&holders, holders.length ? ", " : "");
        add_holder(&census->holders[i], &holders);
    }
    strvec_add(&cells, holders.length ? holders.data : "-");
    return json_pack("{siso}", "tone", (int)tone_of(device, state), "cells", jsonx_texts(&cells));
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

static double waited(const ticket *waiter) {
    double now = clock_steady();
    return waiter->arrived >= 0 && waiter->arrived < now ? now - waiter->arrived : 0;
}

static json_t *waiter_row(const ticket *waiter) {
    AUTO_STRVEC cells = {0};
    strvec_add(&cells, waiter->run);
    strvec_add(&cells, user_name(waiter->user).text);
    strvec_addf(&cells, "%d", waiter->counts[waiter->choices - 1]);
    strvec_add(&cells, waiter->slice ? units_bytes(waiter->slice).text : "all");
    strvec_addf(&cells, "%s%s", units_age(waited(waiter)).text,
                waiter->responsive ? "" : " (not answering, so skipped)");
    return json_pack("{so}", "cells", jsonx_texts(&cells));
}

/* Takes ownership of the text. */
static void add_remark(json_t *view, tone how, char *text) {
    json_array_append_new(json_object_get(view, "remarks"),
                          json_pack("{siso}", "tone", (int)how, "text", jsonx_text(text)));
    free(text);
}

json_t *gpus_view_of(const gpu_census *census) {
    const gpu_snapshot *snapshot = &census->snapshot;
    json_t *view = json_pack("{s[]s[]s[]}", "devices", "waiters", "remarks");
    for (size_t i = 0; i < census->waiter_count; i++)
        json_array_append_new(json_object_get(view, "waiters"), waiter_row(census->waiters[i]));
    if (snapshot->driver != GPU_DRIVER_OK) {
        bool absent = snapshot->driver == GPU_DRIVER_ABSENT;
        add_remark(view, absent ? TONE_DIM : TONE_BAD,
                   str_format("%s: %s", absent ? "No GPU" : "GPUs unknown", snapshot->trouble));
        return view;
    }
    for (size_t i = 0; i < snapshot->device_count; i++) {
        const gpu_device *device = &snapshot->devices[i];
        AUTO_FREE char *fault = describe_fault(device);
        json_array_append_new(json_object_get(view, "devices"), device_row(census, i));
        if (device->utilization.known)
            jsonx_set(view, "has_load", json_true());
        if (fault)
            add_remark(view, TONE_WARNING,
                       str_format("GPU %s is avoided: %s", gpu_label(device).text, fault));
    }
    if (census->queue_trouble)
        add_remark(view, TONE_WARNING, str_dup(census->queue_trouble));
    return view;
}

static tone tone_in(const json_t *object) {
    int64_t how = jsonx_get_int(object, "tone").value;
    return how >= TONE_PLAIN && how <= TONE_ACTIVE ? (tone)how : TONE_PLAIN;
}

/* Nothing if there are no rows. The cell at `skipped` is left out. */
static void render_rows(const json_t *views, const char *key, const char *headings, size_t skipped,
                        const view_style *style, buffer *out) {
    bool has_hosts = json_object_get(json_array_get(views, 0), "host");
    AUTO_FREE char *all = str_format("%s%s", has_hosts ? "HOST|" : "", headings);
    AUTO_TABLE t = table_new(style, all);
    size_t cell_count = t.columns - has_hosts + (skipped != SIZE_MAX);
    size_t row_count = 0;
    for (size_t v = 0; v < json_array_size(views); v++) {
        const json_t *rows = json_object_get(json_array_get(views, v), key);
        for (size_t i = 0; i < json_array_size(rows); i++, row_count++) {
            const json_t *row = json_array_get(rows, i);
            if (has_hosts)
                table_cell(&t, jsonx_word(json_array_get(views, v), "host"));
            for (size_t k = 0; k < cell_count; k++) {
                AUTO_FREE char *text = jsonx_dup(json_array_get(json_object_get(row, "cells"), k));
                if (k != skipped)
                    table_cell_toned(&t, k == 2 ? tone_in(row) : TONE_PLAIN, text);
            }
        }
    }
    if (row_count)
        table_render(&t, out);
}

static void render_remarks(const json_t *view, const view_style *style, buffer *out) {
    const json_t *remarks = json_object_get(view, "remarks");
    const char *host = jsonx_word(view, "host");
    for (size_t i = 0; i < json_array_size(remarks); i++) {
        AUTO_FREE char *text = jsonx_dup_text(json_array_get(remarks, i), "text");
        AUTO_FREE char *line = str_format("%s%s%s", host, *host ? ": " : "", text ? text : "");
        style_add(out, style, tone_in(json_array_get(remarks, i)), line);
        buffer_add_char(out, '\n');
    }
}

static void render_waiters(const json_t *views, const view_style *style, buffer *out) {
    AUTO_BUFFER rows = {0};
    render_rows(views, "waiters", "WAITING|USER|GPUS|MEMORY|SINCE", SIZE_MAX, style, &rows);
    if (rows.length)
        buffer_addf(out, "\n%s", rows.data);
}

void gpus_render_hosts(const json_t *views, bool with_queue, const view_style *style, buffer *out) {
    enum { LOAD_CELL = 4 };
    bool load = false;
    for (size_t i = 0; i < json_array_size(views); i++)
        load |= jsonx_get_flag(json_array_get(views, i), "has_load");
    render_rows(views, "devices",
                load ? "GPU|NAME|STATE|MEMORY|LOAD|HOLDERS" : "GPU|NAME|STATE|MEMORY|HOLDERS",
                load ? SIZE_MAX : LOAD_CELL, style, out);
    for (size_t i = 0; i < json_array_size(views); i++)
        render_remarks(json_array_get(views, i), style, out);
    if (with_queue)
        render_waiters(views, style, out);
}

void gpus_render(const gpu_census *census, const view_style *style, buffer *out) {
    AUTO_JSON *views = json_pack("[o]", gpus_view_of(census));
    gpus_render_hosts(views, false, style, out);
}

void gpus_render_queue(const gpu_census *census, const view_style *style, buffer *out) {
    AUTO_JSON *views = json_pack("[o]", gpus_view_of(census));
    render_waiters(views, style, out);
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
