#include "view/difference.h"

#include "base/str.h"
#include "text/naming.h"
#include "view/table.h"

#include <string.h>

static void render_pairs(const run_difference *d, const char *title, json_t *pairs,
                         const view_style *style, buffer *out) {
    if (!json_object_size(pairs))
        return;
    AUTO_STRVEC headings = {0};
    strvec_add(&headings, title);
    strvec_adopt(&headings, naming_message(d->names[0]));
    strvec_adopt(&headings, naming_message(d->names[1]));
    AUTO_TABLE rows = table_new_headed(style, &headings);
    const char *name = NULL;
    json_t *pair = NULL;
    json_object_foreach(pairs, name, pair) {
        table_cell(&rows, name);
        for (size_t i = 0; i < 2; i++) {
            AUTO_FREE char *value = jsonx_dup(json_array_get(pair, i));
            table_cell(&rows, value);
        }
    }
    buffer_add_text(out, out->length ? "\n" : "");
    table_render(&rows, out);
}

static void render_files(const run_difference *d, const view_style *style, buffer *out) {
    if (!d->files.count)
        return;
    AUTO_TABLE rows = table_new(style, "CODE|");
    for (size_t i = 0; i < d->files.count; i++) {
        const char *path = d->files.items[i];
        table_cell(&rows, path);
        table_cell(&rows, !snapshot_find(&d->code[0].files, path)   ? "added"
                          : !snapshot_find(&d->code[1].files, path) ? "removed"
                                                                    : "changed");
    }
    buffer_add_text(out, out->length ? "\n" : "");
    table_render(&rows, out);
}

/* Off a terminal the bytes stay as they are, for `patch -p1`. */
static void render_patch(const char *patch, const view_style *style, buffer *out) {
    buffer_add_text(out, *patch ? "\n" : "");
    if (!style->terminal) {
        buffer_add_text(out, patch);
        return;
    }
    while (*patch) {
        size_t length = strcspn(patch, "\n");
        AUTO_FREE char *line = str_ndup(patch, length);
        AUTO_FREE char *spaced = str_substitute(line, "\t", "    ");
        bool is_heading = str_starts_with(line, "--- ") || str_starts_with(line, "+++ ");
        tone how = *line == '+' ? TONE_GOOD : *line == '-' ? TONE_BAD : TONE_PLAIN;
        style_add(out, style, is_heading ? TONE_BOLD : how, spaced);
        buffer_add_char(out, '\n');
        patch += length + (patch[length] == '\n');
    }
}

void difference_render(const run_difference *d, const char *patch, const view_style *style,
                       buffer *out) {
    render_pairs(d, "SETTING", d->settings, style, out);
    render_pairs(d, "PACKAGE", d->packages, style, out);
    render_files(d, style, out);
    render_patch(patch, style, out);
    if (!out->length)
        buffer_add_text(out, d->remarks.count ? "Nothing else differs.\n" : "Nothing differs.\n");
}

json_t *difference_to_json(const run_difference *d) {
    return json_pack("{sOsosOso}", "settings", d->settings, "code", jsonx_texts(&d->files),
                     "packages", d->packages, "remarks", jsonx_texts(&d->remarks));
}
