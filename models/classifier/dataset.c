#include "dataset.h"

#include "idx.h"
#include "support.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FASHION_MNIST "/usr/share/datasets/fashion-mnist"

enum { GENERATED_TRAIN = 60000, GENERATED_TEST = 10000, PATCH_SIDE = 4 };

size_t cache_take(cache_limit *limit, size_t count) {
    size_t taken = smaller(count, smaller(limit->total, limit->block) / PIXELS);
    limit->total -= taken * PIXELS;
    return taken;
}

static __attribute__((noreturn)) void fail_overflow(void) {
    fail(EXIT_FAILURE,
         "cannot keep images in a temporary file: %s; set TMPDIR or raise cuda.maximumHostCache",
         strerror(errno));
}

static FILE *open_overflow(void) {
    const char *dir = getenv("TMPDIR");
    char *path = format_text("%s/runner-classifier-XXXXXX", dir && *dir ? dir : "/tmp");
    int fd = mkstemp(path);
    FILE *file = fd >= 0 && unlink(path) == 0 ? fdopen(fd, "w") : NULL;
    if (!file)
        fail_overflow();
    free(path);
    return file;
}

/* The memory stays untouched until images come: `count` may be a damaged header's. */
static dataset dataset_new(size_t count, cache_limit *limit) {
    dataset set = {.count = count, .labels = malloc(count), .cached = cache_take(limit, count)};
    set.pixels = calloc(set.cached + 1, PIXELS);
    if (!set.labels || !set.pixels)
        fail(EXIT_FAILURE, "cannot allocate memory for %zu images; lower cuda.maximumHostCache",
             set.cached);
    set.overflow = set.cached < count ? open_overflow() : NULL;
    return set;
}

/* Images must come in order. */
static void dataset_put(dataset *set, size_t index, const uint8_t *image) {
    if (index < set->cached)
        memcpy(set->pixels + index * PIXELS, image, PIXELS);
    else if (fwrite(image, PIXELS, 1, set->overflow) != 1 ||
             (index + 1 == set->count && fflush(set->overflow) != 0))
        fail_overflow();
}

void dataset_read(const dataset *set, size_t index, uint8_t *image) {
    if (index < set->cached)
        memcpy(image, set->pixels + index * PIXELS, PIXELS);
    else if (pread(fileno(set->overflow), image, PIXELS, (off_t)(index - set->cached) * PIXELS) !=
             PIXELS)
        fail_overflow();
}

static void dataset_free(dataset *set) {
    free(set->labels);
    free(set->pixels);
    if (set->overflow)
        fclose(set->overflow);
}

typedef struct {
    char *path;
    idx_file file;
} data_file;

static __attribute__((noreturn)) void fail_damaged(const data_file *data) {
    fail(EXIT_FAILURE, "%s is cut short or damaged; get a new copy", data->path);
}

static data_file open_data(const char *dir, const char *part, idx_kind kind) {
    const char *content = kind == IDX_IMAGES ? "images-idx3" : "labels-idx1";
    char *unpacked = format_text("%s/%s-%s-ubyte", dir, part, content);
    char *packed = format_text("%s.gz", unpacked);
    bool only_unpacked = access(packed, F_OK) != 0 && access(unpacked, F_OK) == 0;
    data_file data = {.path = only_unpacked ? unpacked : packed};
    free(only_unpacked ? packed : unpacked);
    int fd = open(data.path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        fail(EXIT_FAILURE, "cannot read %s: %s; check data.dir", data.path, strerror(errno));
    if (idx_open(&data.file, fd, kind))
        return data;
    if (data.file.damaged)
        fail_damaged(&data);
    fail(EXIT_FAILURE, "%s is not an IDX file of 1 to %d %s", data.path, OPTIONS_MAX_SAMPLES,
         kind == IDX_IMAGES ? "images of 28 by 28 bytes" : "labels");
}

static void read_data(data_file *data, void *bytes, size_t count) {
    if (!idx_read(&data->file, bytes, count))
        fail_damaged(data);
}

static void close_data(data_file *data, size_t used) {
    if (used == data->file.count && !idx_ends_well(&data->file))
        fail_damaged(data);
    idx_close(&data->file);
    free(data->path);
}

static dataset load_part(const char *dir, const char *part, size_t wanted, cache_limit *limit) {
    data_file images = open_data(dir, part, IDX_IMAGES), labels = open_data(dir, part, IDX_LABELS);
    size_t count = images.file.count;
    if (count != labels.file.count)
        fail(EXIT_FAILURE, "%s has %zu images, but %s has %zu labels", images.path, count,
             labels.path, labels.file.count);
    dataset set = dataset_new(wanted ? smaller(wanted, count) : count, limit);
    read_data(&labels, set.labels, set.count);
    for (size_t i = 0; i < set.count; i++) {
        if (set.labels[i] >= CLASSES)
            fail(EXIT_FAILURE, "%s has the label %d, but classes go from 0 to %d", labels.path,
                 set.labels[i], CLASSES - 1);
        uint8_t image[PIXELS];
        read_data(&images, image, PIXELS);
        dataset_put(&set, i, image);
    }
    close_data(&images, set.count);
    close_data(&labels, set.count);
    return set;
}

/* A class is a pattern of light and dark patches. */
static void draw_pattern(uint8_t *pattern, uint64_t label) {
    uint64_t patches = random_stream(0, label);
    for (int p = 0; p < PIXELS; p++) {
        int row = p / IMAGE_SIDE / PATCH_SIDE, column = p % IMAGE_SIDE / PATCH_SIDE;
        pattern[p] = patches >> (row * IMAGE_SIDE / PATCH_SIDE + column) & 1;
    }
}

/* Each image is its class's pattern, a second one that is now and then brighter, and noise. */
static dataset generate_part(uint64_t seed, size_t count, cache_limit *limit) {
    uint8_t patterns[CLASSES][PIXELS];
    for (uint64_t label = 0; label < CLASSES; label++)
        draw_pattern(patterns[label], label);
    dataset set = dataset_new(count, limit);
    uint64_t state = random_stream(seed, 0);
    for (size_t i = 0; i < count; i++) {
        set.labels[i] = (uint8_t)(random_next(&state) % CLASSES);
        const uint8_t *own = patterns[set.labels[i]];
        const uint8_t *other = patterns[random_next(&state) % CLASSES];
        int brightness = 56 + (int)(random_next(&state) % 72);
        uint64_t noise[PIXELS / sizeof(uint64_t)];
        for (size_t n = 0; n < sizeof(noise) / sizeof(*noise); n++)
            noise[n] = random_next(&state);
        uint8_t *image = (uint8_t *)noise;
        for (int p = 0; p < PIXELS; p++)
            image[p] =
                (uint8_t)(image[p] / 4 + own[p] * brightness + other[p] * (128 - brightness));
        dataset_put(&set, i, image);
    }
    return set;
}

corpus corpus_load(const options *o) {
    cache_limit limit = o->host_cache;
    const char *dir = o->data_dir ? o->data_dir : FASHION_MNIST;
    corpus data;
    if (o->generated || (!o->data_dir && access(FASHION_MNIST, F_OK) != 0)) {
        data.train = generate_part(1, o->train_size ? o->train_size : GENERATED_TRAIN, &limit);
        data.test = generate_part(2, o->test_size ? o->test_size : GENERATED_TEST, &limit);
        printf("using generated images, not real ones%s",
               o->generated ? "" : " (install dataset-fashion-mnist or set data.dir)");
    } else {
        data.train = load_part(dir, "train", o->train_size, &limit);
        data.test = load_part(dir, "t10k", o->test_size, &limit);
        printf("using the images in %s", dir);
    }
    printf(", %zu to learn from and %zu held out\n", data.train.count, data.test.count);
    size_t streamed = data.train.count - data.train.cached + data.test.count - data.test.cached;
    if (streamed > 0)
        printf("%zu images are beyond the host cache and are streamed from disk\n", streamed);
    return data;
}

void corpus_free(corpus *data) {
    dataset_free(&data->train);
    dataset_free(&data->test);
}
