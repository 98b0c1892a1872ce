#include "gpu/choose.h"

#include "os/proc.h"

/* Trying every set is affordable up to 8 GPUs out of 16. */
enum { EXHAUSTIVE_LIMIT = 13000 };

/* Compared field by field; more is better. */
typedef struct {
    int64_t peers; /* minus the pairs that lack peer access */
    int64_t worst;
    int64_t total;
    int64_t local;  /* minus the pairs across sockets, which no set of CPUs is near to */
    int64_t spared; /* minus the worth of the links to the GPUs left over */
} merit;

typedef struct {
    const gpu_snapshot *snapshot;
    gpu_wish wish;
    gpu_list pool;
    int64_t reach[GPU_DEVICE_LIMIT];  /* the worth of all of a GPU's links within the pool */
    size_t members[GPU_DEVICE_LIMIT]; /* of the set being built, as places in the pool */
    merit best_merit;
    gpu_list best; /* as places in the pool */
} search;

static const merit EMPTY_SET = {.worst = INT64_MAX};

static gpu_link link_of(const search *s, size_t a, size_t b) {
    const gpu_device *devices = s->snapshot->devices;
    return gpu_link_between(s->snapshot, devices[s->pool.at[a]].index,
                            devices[s->pool.at[b]].index);
}

/* Each grade is worth twice the one below, and any link with peer access more than any without. */
static int64_t worth(gpu_link link) {
    enum { GRADES = GPU_PATH_BOARD + 1 };
    if (link.peer > GPU_PEER_OK)
        return (int64_t)1 << link.path;
    return (link.direct_links ? (int64_t)link.direct_links << GRADES : (int64_t)1 << link.path)
           << GRADES;
}

static bool lacks_peers(gpu_link link, bool needs_proof) {
    return link.peer > GPU_PEER_OK ||
           (needs_proof && link.peer != GPU_PEER_OK && !link.direct_links);
}

/* The merit of the first `size` members, which is `m`, once `newcomer` has joined them. */
static merit with_member(const search *s, merit m, size_t size, size_t newcomer) {
    for (size_t i = 0; i < size; i++) {
        gpu_link link = link_of(s, s->members[i], newcomer);
        int64_t value = worth(link);
        m.peers -= lacks_peers(link, s->wish.needs_peers);
        m.worst = value < m.worst ? value : m.worst;
        m.total += value;
        m.local -= !s->wish.keeps_order && link.path == GPU_PATH_SYS;
    }
    m.spared -= s->wish.keeps_order ? 0 : s->reach[newcomer];
    return m;
}

static bool is_better(merit a, merit b) {
    if (a.peers != b.peers)
        return a.peers > b.peers;
    if (a.worst != b.worst)
        return a.worst > b.worst;
    if (a.total != b.total)
        return a.total > b.total;
    return a.local != b.local ? a.local > b.local : a.spared > b.spared;
}

static void consider(search *s, merit m) {
    if ((s->wish.needs_peers && m.peers) || (s->best.count && !is_better(m, s->best_merit)))
        return;
    s->best_merit = m;
    s->best.count = 0;
    for (size_t i = 0; i < s->wish.count; i++)
        gpu_list_add(&s->best, s->members[i]);
}

static void try_every_set(search *s, merit m, size_t size, size_t from) {
    if (size == s->wish.count) {
        consider(s, m);
        return;
    }
    for (size_t next = from; next + s->wish.count - size <= s->pool.count; next++) {
        s->members[size] = next;
        try_every_set(s, with_member(s, m, size, next), size + 1, next + 1);
    }
}

static void grow_greedily(search *s, size_t seed) {
    bool taken[GPU_DEVICE_LIMIT] = {0};
    merit m = with_member(s, EMPTY_SET, 0, seed);
    s->members[0] = seed;
    for (size_t size = 1; size < s->wish.count; size++) {
        merit best = {.peers = INT64_MIN};
        taken[s->members[size - 1]] = true;
        for (size_t next = 0; next < s->pool.count; next++) {
            merit grown = with_member(s, m, size, next);
            if (!taken[next] && is_better(grown, best)) {
                best = grown;
                s->members[size] = next;
            }
        }
        m = best;
    }
    consider(s, m);
}

static bool has_few_subsets(size_t pool, size_t size) {
    size_t subsets = 1;
    for (size_t i = 1; i <= size && subsets <= EXHAUSTIVE_LIMIT; i++)
        subsets = subsets * (pool - size + i) / i;
    return subsets <= EXHAUSTIVE_LIMIT;
}

static void fill_pool(search *s, const gpu_list *available) {
    const gpu_device *devices = s->snapshot->devices;
    bool has_card = false;
    for (size_t i = 0; i < available->count; i++)
        has_card |= !devices[available->at[i]].is_instance;
    /* A run that states no preference is better served by a whole card. */
    bool instances = s->wish.count == 1 && (s->wish.keeps_order || !has_card);
    for (size_t i = 0; i < available->count; i++)
        if (instances || !devices[available->at[i]].is_instance)
            gpu_list_add(&s->pool, available->at[i]);
    for (size_t a = 0; has_card && a < s->pool.count; a++)
        for (size_t b = 0; b < s->pool.count; b++)
            s->reach[a] += a == b ? 0 : worth(link_of(s, a, b));
}

bool gpu_choose(const gpu_snapshot *snapshot, const gpu_list *available, gpu_wish wish,
                gpu_list *chosen) {
    chosen->count = 0;
    if (!wish.count || wish.count > available->count)
        return !wish.count;
    search s = {.snapshot = snapshot, .wish = wish};
    fill_pool(&s, available);
    if (wish.count > s.pool.count)
        return false;
    if (has_few_subsets(s.pool.count, wish.count))
        try_every_set(&s, EMPTY_SET, 0, 0);
    else
        for (size_t seed = 0; seed < s.pool.count; seed++)
            grow_greedily(&s, seed);
    for (size_t i = 0; i < s.pool.count; i++)
        if (gpu_list_has(&s.best, i))
            gpu_list_add(chosen, s.pool.at[i]);
    return chosen->count > 0;
}

size_t gpu_pairs_without_peers(const gpu_snapshot *snapshot, const gpu_list *set) {
    size_t pairs = 0;
    for (size_t a = 0; a < set->count; a++)
        for (size_t b = a + 1; b < set->count; b++)
            pairs += lacks_peers(gpu_link_between(snapshot, snapshot->devices[set->at[a]].index,
                                                  snapshot->devices[set->at[b]].index),
                                 false);
    return pairs;
}

char *gpu_cpus_near(const gpu_snapshot *snapshot, const gpu_list *set) {
    gpu_cpus own;
    gpu_cpus near = {0};
    int all = 0;
    int kept = 0;
    int denied = 0;
    proc_allowed_cpus(own.words, COUNT_OF(own.words));
    for (size_t word = 0; word < COUNT_OF(own.words); word++) {
        for (size_t i = 0; i < set->count; i++)
            near.words[word] |= snapshot->devices[set->at[i]].cpus.words[word];
        denied += __builtin_popcountll(near.words[word] & ~own.words[word]);
        near.words[word] &= own.words[word];
        kept += __builtin_popcountll(near.words[word]);
        all += __builtin_popcountll(own.words[word]);
    }
    /* A scheduler may have given the job cores that are nearly all elsewhere. */
    if (!kept || kept == all || (denied && kept * 8 < all))
        return NULL;
    buffer text = {0};
    gpu_cpus_format(&near, &text);
    return buffer_take(&text);
}
