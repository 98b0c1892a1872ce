#include "view/pull.h"

#include "base/str.h"
#include "base/units.h"
#include "base/workspace.h"
#include "os/path.h"
#include "text/display.h"

#include <string.h>

void view_pull_progress(buffer *out, const view_style *style, const char *name, int64_t done,
                        int64_t total, double rate) {
    enum { BAR = 20 };
    double fraction = total ? (double)done / (double)total : 1;
    display_add(out, path_name(name));
    buffer_add_char(out, ' ');
    style_add_bar(out, style, fraction, BAR);
    buffer_addf(out, " %3d%% of %s", (int)(fraction * 100), units_bytes(total).text);
    if (rate > 0)
        buffer_addf(out, "  %s/s  eta %s", units_bytes((int64_t)rate).text,
                    units_duration((double)(total - done) / rate).text);
}

/* A run's own folder repeats the project's whole path, which is left out. */
static char *short_source(const pull_delivery *delivery) {
    const char *path = delivery->candidate->path, *run = delivery->candidate->run;
    AUTO_FREE char *own = str_format("/" WORKSPACE_OWN "/%s", run ? run : "");
    const char *at = run ? strstr(path, own) : NULL;
    AUTO_FREE char *project = at ? str_ndup(path, (size_t)(at - path)) : NULL;
    const char *repeated = at ? at + strlen(own) : NULL;
    const char *name = at ? path_below(repeated, project) : NULL;
    if (!name || !str_ends_with(delivery->from, repeated))
        return str_dup(delivery->from);
    return str_format("%.*s/.../%s", (int)(strlen(delivery->from) - strlen(repeated)),
                      delivery->from, name);
}

void view_pull_delivery(buffer *out, const pull_delivery *delivery) {
    const fetch_result *result = &delivery->result;
    AUTO_FREE char *target = path_for_display(delivery->target);
    AUTO_FREE char *source = short_source(delivery);
    display_add(out, source);
    buffer_add_text(out, " -> ");
    display_add(out, target);
    buffer_addf(out, "  (%s, ", units_bytes(result->size).text);
    if (result->dangling)
        buffer_addf(out, "less %zu broken link%s, ", result->dangling,
                    result->dangling == 1 ? "" : "s");
    if (result->was_present) {
        buffer_add_text(out, "identical, already here)\n");
        return;
    }
    if (result->resumed_at)
        buffer_addf(out, "resumed at %s, ", units_bytes(result->resumed_at).text);
    if (delivery->transferred && delivery->seconds > 0)
        buffer_addf(out, "%s/s, ",
                    units_bytes((int64_t)((double)delivery->transferred / delivery->seconds)).text);
    buffer_add_text(out, "verified)\n");
}

json_t *view_pull_delivery_json(const pull_delivery *delivery) {
    json_t *object = json_object();
    jsonx_set_text(object, "name", delivery->candidate->name);
    jsonx_set_text(object, "run", delivery->candidate->run);
    jsonx_set_text(object, "source", delivery->from);
    jsonx_set_text(object, "path", delivery->target);
    jsonx_set_int(object, "bytes", delivery->result.size);
    jsonx_set_int(object, "transferred", delivery->transferred);
    jsonx_set_int(object, "resumed_at", delivery->result.resumed_at);
    jsonx_set_real(object, "seconds", delivery->seconds);
    jsonx_set(object, "already_present", json_boolean(delivery->result.was_present));
    jsonx_set_int(object, "broken_links", (int64_t)delivery->result.dangling);
    jsonx_set_text(object, "format", delivery->result.format);
    jsonx_set_text(object, "sha256", delivery->sha256);
    return object;
}
