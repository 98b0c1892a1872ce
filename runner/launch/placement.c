#include "launch/placement.h"

#include "base/str.h"
#include "gpu/mask.h"
#include "gpu/vendor.h"

void placement_free(placement *p) {
    for (size_t i = 0; i < p->node_count; i++) {
        free(p->nodes[i].host);
        free(p->nodes[i].gpus);
        free(p->nodes[i].mask);
        free(p->nodes[i].cpus);
    }
    free(p->nodes);
    *p = (placement){0};
}

placement_node *placement_add_node(placement *p, const char *host) {
    placement_node *node = ARRAY_ADD(p->nodes, p->node_count);
    node->host = str_dup(host);
    return node;
}

void placement_add_unseen_gpus(placement_node *node, size_t count) {
    for (size_t i = 0; i < count; i++)
        ARRAY_ADD(node->gpus, node->gpu_count)->index = PLACEMENT_UNSEEN;
}

bool placement_gpu_is_seen(const placement_gpu *gpu) {
    return gpu->index != PLACEMENT_UNSEEN;
}

void placement_assign_mask(const placement_node *node, strvec *env) {
    if (node->mask)
        gpu_mask_assign((gpu_mask){node->vendor, node->mask, node->mixed}, env);
}

char *placement_uuids(const placement *p) {
    AUTO_STRVEC uuids = {0};
    for (size_t i = 0; p->node_count && i < p->nodes[0].gpu_count; i++)
        strvec_add(&uuids, *p->nodes[0].gpus[i].uuid ? p->nodes[0].gpus[i].uuid : "GPU-granted");
    return strvec_join(&uuids, ",");
}

size_t placement_gpu_total(const placement *p) {
    size_t total = 0;
    for (size_t i = 0; i < p->node_count; i++)
        total += p->nodes[i].gpu_count;
    return total;
}

static json_t *node_to_json(const placement_node *node) {
    json_t *gpus = json_array();
    for (size_t i = 0; i < node->gpu_count; i++) {
        json_t *gpu = json_object();
        jsonx_set_int(gpu, "index", node->gpus[i].index);
        jsonx_set_text(gpu, "uuid", node->gpus[i].uuid);
        jsonx_set(gpu, "memory", jsonx_int(node->gpus[i].memory_bytes));
        json_array_append_new(gpus, gpu);
    }
    json_t *object = json_object();
    jsonx_set_text(object, "host", node->host);
    jsonx_set(object, "gpus", gpus);
    jsonx_set_text(object, "vendor", gpu_vendor_of(node->vendor)->key);
    jsonx_set(object, "mixed", json_boolean(node->mixed));
    jsonx_set_text(object, "mask", node->mask);
    jsonx_set_text(object, "cpus", node->cpus);
    return object;
}

json_t *placement_to_json(const placement *p) {
    json_t *nodes = json_array();
    for (size_t i = 0; i < p->node_count; i++)
        json_array_append_new(nodes, node_to_json(&p->nodes[i]));
    return nodes;
}

placement placement_from_json(const json_t *nodes) {
    placement p = {0};
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *object = json_array_get(nodes, i);
        const json_t *gpus = json_object_get(object, "gpus");
        placement_node *node = placement_add_node(&p, jsonx_word(object, "host"));
        node->vendor = gpu_vendor_named(jsonx_word(object, "vendor"));
        node->mixed = jsonx_get_flag(object, "mixed");
        node->mask = jsonx_dup_text(object, "mask");
        node->cpus = jsonx_dup_text(object, "cpus");
        for (size_t k = 0; k < json_array_size(gpus); k++) {
            const json_t *stored = json_array_get(gpus, k);
            placement_gpu *gpu = ARRAY_ADD(node->gpus, node->gpu_count);
            gpu->index = jsonx_get_int(stored, "index").value;
            gpu->memory_bytes = jsonx_get_int(stored, "memory");
            STR_COPY(gpu->uuid, jsonx_word(stored, "uuid"));
        }
    }
    return p;
}

placement placement_copy(const placement *p) {
    AUTO_JSON *nodes = placement_to_json(p);
    return placement_from_json(nodes);
}
