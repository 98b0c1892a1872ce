#include "energy/samples.h"

#include "base/json.h"
#include "base/str.h"
#include "os/disk.h"
#include "os/file.h"

#include <fcntl.h>
#include <math.h>
#include <string.h>

enum { FORMAT_VERSION = 1, FILE_LIMIT = 64 << 20, LINE_LIMIT = 256 << 10, TAIL_BYTES = 64 << 10 };

/* Of a cell's list. Later releases may add to the end. */
enum { JOULES, PEAK_WATTS, LOAD, MEMORY_BYTES, CELSIUS, SHARED, MISSED, CELL_FIELDS };

static void render_header(buffer *out, const energy_trace *trace) {
    AUTO_JSON *header = json_object();
    json_t *channels = json_array();
    jsonx_set_int(header, "version", FORMAT_VERSION);
    jsonx_set_text(header, "host", trace->host);
    jsonx_set(header, "channels", channels);
    for (size_t i = 0; i < trace->channel_count; i++) {
        const energy_channel *channel = &trace->channels[i];
        json_t *entry = json_object();
        jsonx_set_text(entry, "name", channel->name);
        jsonx_set_text(entry, "source", channel->source);
        jsonx_set_text(entry, "model", channel->model);
        jsonx_set_text(entry, "part", energy_part_names[channel->part]);
        jsonx_set_text(entry, "method", energy_method_names[channel->method]);
        jsonx_set(entry, "counted", json_boolean(channel->counted));
        jsonx_set_text(entry, "note", channel->note);
        json_array_append_new(channels, entry);
    }
    jsonx_dump(out, header);
    buffer_add_char(out, '\n');
}

/* To a thousandth, and as short as that allows. */
static void render_number(buffer *out, const char *before, opt_real number) {
    if (number.known)
        buffer_addf(out, "%s%.15g", before, round(number.value * 1e3) / 1e3);
    else
        buffer_addf(out, "%snull", before);
}

static void render_cell(buffer *out, const energy_cell *cell) {
    const opt_real fields[CELL_FIELDS] = {
        [JOULES] = cell->joules,
        [PEAK_WATTS] = cell->peak_watts,
        [LOAD] = cell->load,
        [MEMORY_BYTES] = cell->memory_bytes,
        [CELSIUS] = cell->celsius,
        [SHARED] = {cell->shared_seconds > 0, cell->shared_seconds},
        [MISSED] = {cell->missed_seconds > 0, cell->missed_seconds},
    };
    size_t count = CELL_FIELDS;
    while (count && !fields[count - 1].known)
        count--;
    buffer_add_char(out, '[');
    for (size_t i = 0; i < count; i++)
        render_number(out, i ? "," : "", fields[i]);
    buffer_add_char(out, ']');
}

static void render_totals(buffer *out, const energy_trace *trace, const energy_row *sum) {
    render_number(out, ",\"total\":{\"seconds\":", known_real(sum->seconds));
    render_number(out, ",\"joules\":", energy_row_joules(trace, sum));
    render_number(out, ",\"memory\":", energy_row_gpu_memory(trace, sum));
    for (size_t i = 0; i < trace->channel_count; i++) {
        if (energy_cell_is_idle(&sum->cells[i], sum->seconds)) {
            AUTO_JSON *name = jsonx_text(trace->channels[i].name);
            buffer_add_text(out, ",\"idle\":");
            jsonx_dump(out, name);
            break;
        }
    }
    buffer_add_char(out, '}');
}

/* Adds the row to `sum` as well. */
static void render_row(buffer *out, const energy_trace *trace, const energy_row *row,
                       energy_row *sum) {
    render_number(out, "{\"start\":", known_real(row->start));
    render_number(out, ",\"end\":", known_real(row->end));
    buffer_addf(out, ",\"seconds\":%.6f", row->seconds);
    render_number(out, ",\"peak\":", row->peak_watts);
    buffer_add_text(out, row->paused ? ",\"paused\":true" : "");
    buffer_add_text(out, ",\"cells\":[");
    for (size_t i = 0; i < trace->channel_count; i++) {
        buffer_add_text(out, i ? "," : "");
        render_cell(out, &row->cells[i]);
    }
    buffer_add_char(out, ']');
    energy_row_absorb(trace, sum, row, 1);
    render_totals(out, trace, sum);
    buffer_add_text(out, "}\n");
}

/* Replaces the file with the trace; on failure both stay as they were. */
static bool rewrite(samples_writer *writer, const energy_trace *trace, disk_commit_mode how,
                    errinfo *err) {
    AUTO_BUFFER text = {0};
    AUTO_ROW sum = energy_row_new(trace);
    render_header(&text, trace);
    for (size_t i = 0; i < trace->row_count; i++)
        render_row(&text, trace, &trace->rows[i], &sum);
    bool ok = disk_write_file(writer->path, text.data, text.length, DISK_PRIVATE, how, err);
    /* Syncing the folder can fail after the file has been replaced. */
    if (!ok && file_size(writer->path) != (int64_t)text.length)
        return false;
    file_close(&writer->fd);
    writer->size = (int64_t)text.length;
    writer->row_count = trace->row_count;
    return ok;
}

bool samples_create(samples_writer *writer, const char *path, const energy_trace *layout,
                    errinfo *err) {
    *writer = (samples_writer){.layout = layout,
                               .path = str_dup(path),
                               .fd = -1,
                               .written = energy_row_new(layout),
                               .pending = energy_row_new(layout)};
    return rewrite(writer, layout, DISK_CACHED, err);
}

static bool write_pending(samples_writer *writer, errinfo *err) {
    const energy_trace *layout = writer->layout;
    if (writer->size == 0 && !rewrite(writer, layout, DISK_CACHED, err))
        return false;
    if (writer->fd < 0 && (writer->fd = disk_open(writer->path, O_WRONLY, 0, err)) < 0)
        return false;
    AUTO_BUFFER line = {0};
    AUTO_ROW sum = energy_row_new(layout);
    energy_row_absorb(layout, &sum, &writer->written, 1);
    render_row(&line, layout, &writer->pending, &sum);
    /* At the end of the complete lines, and so over whatever a failed write left. */
    if (!disk_write_at(writer->fd, writer->path, line.data, line.length, writer->size, err)) {
        file_close(&writer->fd); /* it may have gone stale */
        return false;
    }
    writer->size += (int64_t)line.length;
    writer->row_count++;
    energy_row_absorb(layout, &writer->written, &writer->pending, 1);
    energy_row_free(&writer->pending);
    writer->pending = energy_row_new(layout);
    return true;
}

static bool thin_file(samples_writer *writer, errinfo *err) {
    AUTO_TRACE trace = {0};
    if (!samples_read(writer->path, &trace, err))
        return false;
    energy_trace_thin(&trace, SAMPLES_MAX_ROWS / 2);
    return rewrite(writer, &trace, DISK_DURABLE, err);
}

bool samples_append(samples_writer *writer, const energy_row *row, errinfo *err) {
    enum { RETRY_ROWS = 256 };
    energy_row_absorb(writer->layout, &writer->pending, row, 1);
    if (!write_pending(writer, err))
        return false;
    bool due = writer->row_count >= SAMPLES_MAX_ROWS && writer->row_count % RETRY_ROWS == 0;
    return !due || thin_file(writer, err);
}

void samples_close(samples_writer *writer) {
    if (writer->path)
        file_close(&writer->fd);
    free(writer->path);
    energy_row_free(&writer->written);
    energy_row_free(&writer->pending);
    *writer = (samples_writer){0};
}

/* Negative and absurd values are no measurements. */
static opt_real parse_number(const json_t *value) {
    double number = json_number_value(value);
    return json_is_number(value) && number >= 0 && number < 1e18 ? known_real(number)
                                                                 : (opt_real){0};
}

static size_t parse_choice(const json_t *object, const char *key, const char *const *names,
                           size_t count) {
    while (--count && !str_equal(names[count], jsonx_word(object, key)))
        continue;
    return count;
}

static energy_channel parse_channel(const json_t *entry) {
    energy_channel channel = {
        .part = (energy_part)parse_choice(entry, "part", energy_part_names, ENERGY_PARTS),
        .method = (energy_method)parse_choice(entry, "method", energy_method_names, ENERGY_METHODS),
        .counted = jsonx_get_flag(entry, "counted"),
    };
    STR_COPY(channel.name, jsonx_word(entry, "name"));
    STR_COPY(channel.source, jsonx_word(entry, "source"));
    STR_COPY(channel.model, jsonx_word(entry, "model"));
    STR_COPY(channel.note, jsonx_word(entry, "note"));
    return channel;
}

static bool parse_header(const json_t *header, energy_trace *trace, errinfo *err) {
    opt_int version = jsonx_get_int(header, "version");
    const json_t *channels = json_object_get(header, "channels");
    if (version.value > FORMAT_VERSION)
        return error_fail(err, "a newer release of runner wrote it; read it with that one");
    if (!version.known || !json_is_array(channels))
        return error_fail(err, "its first line is damaged");
    if (json_array_size(channels) > ENERGY_MAX_CHANNELS)
        return error_fail(err, "it has more than %d channels", ENERGY_MAX_CHANNELS);
    STR_COPY(trace->host, jsonx_word(header, "host"));
    for (size_t i = 0; i < json_array_size(channels); i++)
        *ARRAY_ADD(trace->channels, trace->channel_count) =
            parse_channel(json_array_get(channels, i));
    return true;
}

static energy_cell parse_cell(const json_t *fields) {
    return (energy_cell){
        .joules = parse_number(json_array_get(fields, JOULES)),
        .peak_watts = parse_number(json_array_get(fields, PEAK_WATTS)),
        .load = parse_number(json_array_get(fields, LOAD)),
        .memory_bytes = parse_number(json_array_get(fields, MEMORY_BYTES)),
        .celsius = parse_number(json_array_get(fields, CELSIUS)),
        .shared_seconds = parse_number(json_array_get(fields, SHARED)).value,
        .missed_seconds = parse_number(json_array_get(fields, MISSED)).value,
    };
}

static bool parse_row(const json_t *line, energy_trace *trace) {
    opt_real start = parse_number(json_object_get(line, "start"));
    opt_real end = parse_number(json_object_get(line, "end"));
    opt_real seconds = parse_number(json_object_get(line, "seconds"));
    const json_t *cells = json_object_get(line, "cells");
    double earliest = trace->row_count ? trace->rows[trace->row_count - 1].end : 0;
    if (!start.known || !end.known || !seconds.known || start.value < earliest ||
        end.value < start.value || json_array_size(cells) != trace->channel_count)
        return false;
    energy_row row = energy_row_new(trace);
    row.start = start.value;
    row.end = end.value;
    row.seconds = seconds.value;
    row.paused = jsonx_get_flag(line, "paused");
    row.peak_watts = parse_number(json_object_get(line, "peak"));
    for (size_t i = 0; i < trace->channel_count; i++)
        row.cells[i] = parse_cell(json_array_get(cells, i));
    *ARRAY_ADD(trace->rows, trace->row_count) = row;
    return true;
}

static json_t *parse_line(const char *line, const char *end) {
    return end - line <= LINE_LIMIT ? jsonx_parse(line, (size_t)(end - line), NULL) : NULL;
}

bool samples_parse(const char *bytes, size_t length, energy_trace *trace, errinfo *err) {
    const char *end = memchr(bytes, '\n', length);
    if (!end)
        return error_fail(err, "its first line is unfinished");
    AUTO_JSON *header = parse_line(bytes, end);
    if (!parse_header(header, trace, err))
        return false;
    for (const char *line = end + 1; (end = memchr(line, '\n', length - (size_t)(line - bytes)));
         line = end + 1) {
        AUTO_JSON *row = parse_line(line, end);
        trace->damaged_lines += !parse_row(row, trace);
        if (trace->row_count > 2 * SAMPLES_MAX_ROWS)
            energy_trace_thin(trace, SAMPLES_MAX_ROWS);
    }
    return true;
}

bool samples_read(const char *path, energy_trace *trace, errinfo *err) {
    AUTO_BUFFER text = {0};
    if (!file_read(path, FILE_LIMIT, &text, err))
        return false;
    return samples_parse(buffer_text(&text), text.length, trace, err) ||
           error_wrap(err, "cannot read the samples in %s", path);
}

bool samples_read_totals(const char *path, samples_totals *totals) {
    AUTO_BUFFER tail = {0};
    int64_t size = file_size(path);
    if (size <= 0 ||
        !file_read_range(path, size > TAIL_BYTES ? size - TAIL_BYTES : 0, TAIL_BYTES, &tail, NULL))
        return false;
    const char *text = buffer_text(&tail);
    const char *end = memrchr(text, '\n', tail.length);
    for (const char *before = NULL; end && (before = memrchr(text, '\n', (size_t)(end - text)));
         end = before) {
        AUTO_JSON *row = parse_line(before + 1, end);
        const json_t *total = json_object_get(row, "total");
        if (!total)
            continue;
        totals->seconds = parse_number(json_object_get(total, "seconds")).value;
        totals->joules = parse_number(json_object_get(total, "joules"));
        totals->gpu_memory_bytes = parse_number(json_object_get(total, "memory"));
        STR_COPY(totals->idle, jsonx_word(total, "idle"));
        return true;
    }
    return false;
}
