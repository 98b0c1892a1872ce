/* The input is a name, a newline and a file's content. */
#include "base/memory.h"
#include "checkpoint/contents.h"
#include "checkpoint/names.h"
#include "checkpoint/order.h"
#include "checkpoint/pointer.h"
#include "checkpoint/verify.h"

#include <assert.h>
#include <string.h>

typedef struct {
    const uint8_t *bytes;
    size_t size;
} content;

static bool read_at(void *context, int64_t offset, void *bytes, size_t count, errinfo *err) {
    const content *file = context;
    (void)err;
    assert(offset >= 0 && (size_t)offset + count <= file->size);
    memcpy(bytes, file->bytes + offset, count);
    return true;
}

static bool read_member(void *context, size_t member, int64_t offset, void *bytes, size_t count,
                        errinfo *err) {
    assert(member == 0);
    return read_at(context, offset, bytes, count, err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const uint8_t *newline = memchr(data, '\n', size);
    if (!newline)
        return 0;
    AUTO_FREE char *name = str_ndup((const char *)data, (size_t)(newline - data));
    content file = {newline + 1, size - (size_t)(newline + 1 - data)};
    checkpoint_source source = {(int64_t)file.size, read_at, &file};
    assert(checkpoint_verify(name, &source).verdict != VERDICT_UNREADABLE);
    checkpoint_contents contents = checkpoint_inspect(&source);
    assert(contents.step.value >= 0 && contents.epoch.value >= 0);
    checkpoint_member member = {.name = name, .size = source.size};
    checkpoint_verify_files("checkpoint-1",
                            &(checkpoint_files){FORM_FOLDER, &member, 1, read_member, &file});
    checkpoint_member set[] = {{.name = ".index", .size = source.size},
                               {.name = ".data-00000-of-00001", .size = 1000},
                               member};
    checkpoint_verify_files("ckpt-1", &(checkpoint_files){FORM_SET, set, 3, read_member, &file});

    AUTO_STRVEC names = {0};
    strvec_split(&names, name, " ");
    AUTO_SETS sets = checkpoint_sets_among(&names);
    for (size_t i = 0; i < sets.count; i++)
        assert(checkpoint_sets_find(&sets, sets.items[i].prefix) == &sets.items[i]);

    AUTO_FREE char *text = str_ndup((const char *)file.bytes, file.size);
    checkpoint_pointer pointer = {name, NULL, text};
    checkpoint_pointer_names(&pointer, "/out/step_1.pt");
    checkpoint_pointer_favours(&pointer, "/out/step_1.pt");

    AUTO_FREE char *series = checkpoint_name_series(name);
    checkpoint_name_classify(name, true, NULL);
    checkpoint_name_is_export(name);
    checkpoint_sort((checkpoint_rank[]){{name, 2, 0}, {series, 1, 1}, {"model1.bin", 3, 2}}, 3);
    return 0;
}
