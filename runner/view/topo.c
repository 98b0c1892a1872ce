#include "view/topo.h"

#include "gpu/vendor.h"
#include "view/table.h"

#include <stdio.h>

static const struct {
    gpu_path path;
    const char *meaning;
} LEGEND[] = {
    {GPU_PATH_PIX, "one PCIe switch"},
    {GPU_PATH_PXB, "several PCIe switches"},
    {GPU_PATH_PHB, "one host bridge"},
    {GPU_PATH_NODE, "host bridges of one NUMA node"},
    {GPU_PATH_SYS, "the link between NUMA nodes"},
};

/* What the matrix shows, so that the legend explains no more. */
typedef struct {
    bool paths[GPU_PATH_BOARD + 1];
    bool fabrics[GPU_VENDOR_COUNT];
    bool granted, denied, unproven;
} seen_links;

static void add_link(table *t, gpu_link link, seen_links *seen) {
    char text[40];
    bool denied = link.peer > GPU_PEER_OK;
    seen->paths[link.path == GPU_PATH_BOARD ? GPU_PATH_PIX : link.path] |= !link.direct_links;
    seen->fabrics[link.fabric] |= link.direct_links > 0;
    seen->granted |= link.peer == GPU_PEER_OK;
    seen->denied |= denied;
    seen->unproven |= link.peer == GPU_PEER_UNKNOWN;
    snprintf(text, sizeof text, "%s%s", gpu_link_name(link).text, denied ? "!" : "");
    table_cell_toned(t, denied ? TONE_WARNING : link.direct_links ? TONE_GOOD : TONE_PLAIN, text);
}

static char *cpus_of(const gpu_snapshot *snapshot, int card) {
    buffer text = {0};
    gpu_cpus_format(&gpu_card(snapshot, card)->cpus, &text);
    return text.data;
}

static seen_links add_matrix(const gpu_snapshot *snapshot, const view_style *style, buffer *out) {
    int cards = (int)snapshot->card_count;
    seen_links seen = {0};
    AUTO_BUFFER headings = {0};
    buffer_add_text(&headings, "LINKS");
    for (int a = 0; a < cards; a++)
        buffer_addf(&headings, "|GPU%d", a);
    buffer_add_text(&headings, "|NEAREST CPUS");
    AUTO_TABLE t = table_new(style, headings.data);
    for (int a = 0; a < cards; a++) {
        table_cellf(&t, "GPU%d", a);
        for (int b = 0; b < cards; b++)
            if (a == b)
                table_cell_toned(&t, TONE_DIM, "X");
            else
                add_link(&t, gpu_link_between(snapshot, a, b), &seen);
        AUTO_FREE char *cpus = cpus_of(snapshot, a);
        table_cell(&t, cpus);
    }
    table_render(&t, out);
    return seen;
}

static void add_legend(const gpu_snapshot *snapshot, const seen_links *seen, buffer *out) {
    for (gpu_vendor_id id = 0; id < GPU_VENDOR_COUNT; id++)
        if (seen->fabrics[id])
            buffer_addf(out, "  %-5s %s\n", gpu_vendor_of(id)->direct_link,
                        gpu_vendor_of(id)->direct_link_meaning);
    for (size_t i = 0; i < COUNT_OF(LEGEND); i++)
        if (seen->paths[LEGEND[i].path])
            buffer_addf(out, "  %-5s through %s\n",
                        gpu_link_name((gpu_link){.path = LEGEND[i].path}).text, LEGEND[i].meaning);
    if (seen->denied)
        buffer_add_text(out, "  !     no peer access\n");
    if (seen->unproven && snapshot->is_saved)
        buffer_add_text(out,
                        "\nPeer access is unknown: a link's type does not prove it. Append the "
                        "output of\n`nvidia-smi topo -p2p r` to the file to see it.\n");
    else if (seen->unproven)
        buffer_addf(out, "\nPeer access is unknown for %s pairs: the driver does not tell.\n",
                    seen->granted || seen->denied ? "some" : "all");
    else if (seen->granted && !seen->denied)
        buffer_add_text(out, "\nAll pairs have peer access.\n");
}

static void add_fault(const gpu_peer_fault *fault, const view_style *style, buffer *out) {
    buffer_add_char(out, '\n');
    style_add(out, style, TONE_WARNING, "No peer access:");
    for (size_t i = 0; i < fault->pair_count; i++)
        buffer_addf(out, "%s%d-%d", i && i % 16 == 0 ? "\n                " : " ",
                    fault->pairs[i][0], fault->pairs[i][1]);
    buffer_addf(out, "\n  driver says:  %s\n  likely cause: %s\n  cure:         %s\n",
                fault->reason, fault->cause, fault->cure);
}

void topo_render(const gpu_snapshot *snapshot, const gpu_peer_report *report,
                 const view_style *style, buffer *out) {
    seen_links seen = add_matrix(snapshot, style, out);
    buffer_add_text(out, snapshot->card_count > 1 ? "\n" : "");
    add_legend(snapshot, &seen, out);
    for (size_t i = 0; i < report->fault_count; i++)
        add_fault(&report->faults[i], style, out);
    for (size_t i = 0; i < report->cautions.count; i++)
        buffer_addf(out, "\nCaution: %s\n", report->cautions.items[i]);
}

static json_t *faults_to_json(const gpu_peer_report *report) {
    json_t *faults = json_array();
    for (size_t i = 0; i < report->fault_count; i++) {
        const gpu_peer_fault *fault = &report->faults[i];
        for (size_t k = 0; k < fault->pair_count; k++)
            json_array_append_new(faults,
                                  json_pack("{s:[ii],s:s,s:s,s:s}", "gpus", fault->pairs[k][0],
                                            fault->pairs[k][1], "reason", fault->reason, "cause",
                                            fault->cause, "cure", fault->cure));
    }
    return faults;
}

void topo_add_to_json(const gpu_snapshot *snapshot, const gpu_peer_report *report, json_t *object) {
    json_t *links = json_array();
    json_t *peers = json_array();
    json_t *cpus = json_array();
    for (int a = 0; a < (int)snapshot->card_count; a++) {
        json_t *link_row = json_array();
        json_t *peer_row = json_array();
        for (int b = 0; b < (int)snapshot->card_count; b++) {
            gpu_link link = gpu_link_between(snapshot, a, b);
            short_text name = gpu_link_name(link);
            const char *word = a == b ? "X" : link.path || link.direct_links ? name.text : NULL;
            json_array_append_new(link_row, jsonx_text(word));
            json_array_append_new(peer_row,
                                  link.peer ? json_boolean(link.peer == GPU_PEER_OK) : json_null());
        }
        AUTO_FREE char *nearest = cpus_of(snapshot, a);
        json_array_append_new(links, link_row);
        json_array_append_new(peers, peer_row);
        json_array_append_new(cpus, jsonx_text(nearest));
    }
    jsonx_set(object, "links", links);
    jsonx_set(object, "p2p", peers);
    jsonx_set(object, "cpus", cpus);
    jsonx_set(object, "p2p_faults", faults_to_json(report));
    jsonx_set(object, "p2p_cautions", jsonx_texts(&report->cautions));
}
