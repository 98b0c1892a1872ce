#include "pull/hasher.h"

#include "text/quote.h"

#include <pthread.h>
#include <string.h>

enum { STRIDE = 4 << 20 };

#define CHOOSE_PROGRAM                                                                             \
    "if command -v sha256sum >/dev/null; then sum=sha256sum; else sum='shasum -a 256'; fi\n"

struct hasher {
    char *root;
    const inventory *content;
    pthread_t thread;
    bool running;
    pthread_mutex_t lock;
    pthread_cond_t moved;
    int64_t ready; /* under the lock; negative to give up */
    /* The thread's own until it has been joined. */
    bool ok;
    digest_text sum;
    errinfo err;
};

static bool wait_until_ready(hasher *h, int64_t offset) {
    pthread_mutex_lock(&h->lock);
    while (h->ready >= 0 && h->ready < offset)
        pthread_cond_wait(&h->moved, &h->lock);
    bool ready = h->ready >= 0;
    pthread_mutex_unlock(&h->lock);
    return ready;
}

static bool add_bytes(void *sum, const void *bytes, size_t count, errinfo *err) {
    (void)err;
    digest_add(sum, bytes, count);
    return true;
}

static bool hash_file(hasher *h, const source_entry *file, int64_t start) {
    pull_source disk = source_local();
    AUTO_FREE char *path = inventory_path(h->content, h->root, file);
    AUTO_DIGEST sum = {0};
    for (int64_t from = 0; from < file->info.size; from += STRIDE) {
        int64_t to = file->info.size - from < STRIDE ? file->info.size : from + STRIDE;
        if (!wait_until_ready(h, start + to) ||
            !disk.ops->read(&disk, path, from, to, add_bytes, &sum, &h->err))
            return false;
    }
    h->sum = digest_finish(&sum);
    return true;
}

static void *hash_all(void *context) {
    hasher *h = context;
    AUTO_DIGEST folder = {0};
    int64_t start = 0;
    for (size_t i = 0; i < h->content->entries.count; i++) {
        const source_entry *entry = &h->content->entries.items[i];
        if (entry->info.kind != SOURCE_FILE)
            continue;
        if (!hash_file(h, entry, start))
            return NULL;
        digest_add_member(&folder, entry->name, &h->sum);
        start += entry->info.size;
    }
    if (h->content->form != FORM_FILE)
        h->sum = digest_finish(&folder);
    h->ok = true;
    return NULL;
}

hasher *hasher_start(const char *root, const inventory *content, int64_t ready) {
    hasher *h = mem_alloc(1, sizeof *h);
    *h = (hasher){.root = str_dup(root), .content = content, .ready = ready};
    pthread_mutex_init(&h->lock, NULL);
    pthread_cond_init(&h->moved, NULL);
    /* A login node may allow no more threads; hasher_finish then does the work. */
    h->running = pthread_create(&h->thread, NULL, hash_all, h) == 0;
    return h;
}

void hasher_advance(hasher *h, int64_t ready) {
    pthread_mutex_lock(&h->lock);
    h->ready = ready;
    pthread_cond_signal(&h->moved);
    pthread_mutex_unlock(&h->lock);
}

bool hasher_finish(hasher *h, digest_text *sum, errinfo *err) {
    hasher_advance(h, h->content->size);
    if (h->running)
        pthread_join(h->thread, NULL);
    else if (!h->ok)
        hash_all(h);
    h->running = false;
    *sum = h->sum;
    if (!h->ok)
        *err = h->err;
    return h->ok;
}

void hasher_free(hasher **h) {
    if (!*h)
        return;
    hasher_advance(*h, -1);
    if ((*h)->running)
        pthread_join((*h)->thread, NULL);
    pthread_mutex_destroy(&(*h)->lock);
    pthread_cond_destroy(&(*h)->moved);
    free((*h)->root);
    free(TAKE(*h));
}

/* Takes the digest that starts the next line. */
static bool next_digest(const char **text, digest_text *sum) {
    size_t digits = strspn(*text, "0123456789abcdef");
    const char *end = strchr(*text, '\n');
    if (digits != sizeof sum->hex - 1 || !end)
        return false;
    *sum = (digest_text){0};
    memcpy(sum->hex, *text, digits);
    *text = end + 1;
    return true;
}

bool hasher_probe_source(pull_source *s, bool *can_hash, errinfo *err) {
    AUTO_SPAWN_RESULT result = {0};
    bool ran = s->ops->run(s, CHOOSE_PROGRAM "$sum </dev/null", NULL, &result, err);
    *can_hash = ran && result.status == 0;
    return ran || !connection_was_lost(err);
}

bool hasher_ask_source(pull_source *s, const char *root, const inventory *content, digest_text *sum,
                       errinfo *err) {
    /* On standard input, because a folder's names could outgrow a command line. */
    AUTO_BUFFER script = {0};
    buffer_add_text(&script, CHOOSE_PROGRAM);
    for (size_t i = 0; i < content->entries.count; i++) {
        if (content->entries.items[i].info.kind != SOURCE_FILE)
            continue;
        AUTO_FREE char *path = inventory_path(content, root, &content->entries.items[i]);
        buffer_add_text(&script, "$sum <");
        quote_shell(&script, path);
        buffer_add_char(&script, '\n');
    }
    AUTO_SPAWN_RESULT result = {0};
    if (!s->ops->run(s, "exec sh", &script, &result, err))
        return false;
    const char *text = buffer_text(&result.output);
    AUTO_DIGEST folder = {0};
    for (size_t i = 0; i < content->entries.count; i++) {
        if (content->entries.items[i].info.kind != SOURCE_FILE)
            continue;
        if (!next_digest(&text, sum)) {
            errno = ENOEXEC;
            return error_system(err, "cannot hash %s at its source", root);
        }
        digest_add_member(&folder, content->entries.items[i].name, sum);
    }
    if (content->form != FORM_FILE)
        *sum = digest_finish(&folder);
    return true;
}
