/* A sampler's activity records, a JSON object on each line, through to the verdict's views. */
#include "view/profile.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_FREE char *text = str_ndup((const char *)data, size);
    AUTO_STRVEC lines = {0};
    strvec_split(&lines, text, "\n");
    profile_node node = {0};
    for (size_t i = 0; i < lines.count; i++) {
        AUTO_JSON *record = jsonx_parse(lines.items[i], strlen(lines.items[i]), NULL);
        activity_row row;
        if (record && activity_from_record(record, &row))
            activity_absorb(&node.mean, &row);
    }
    run_profile profile = {.nodes = &node, .node_count = 1, .wants_gpus = true};
    profile_judge(&profile);
    AUTO_BUFFER shown = {0};
    profile_render("a-1", &profile, &(view_style){0}, &shown);
    json_decref(profile_to_json("a-1", &profile));
    return 0;
}
