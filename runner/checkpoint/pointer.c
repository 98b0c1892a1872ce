#include "checkpoint/pointer.h"

#include "base/buffer.h"
#include "base/str.h"
#include "checkpoint/name_tokens.h"
#include "checkpoint/names.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"

#include <inttypes.h>
#include <string.h>

static const char *const pointer_words[] = {"latest", "last",   "best", "current",
                                            "newest", "recent", NULL};

static bool may_be_text(const parsed_name *parsed) {
    return str_is_one_of(parsed->extension,
                         WORDS("", "txt", "json", "yaml", "yml", "ptr", "path")) ||
           str_is_one_of(parsed->extension, pointer_words);
}

bool checkpoint_pointer_is_named(const char *path) {
    parsed_name parsed;
    name_parse(path, &parsed);
    return name_has_word(&parsed, pointer_words) || str_is_one_of(parsed.extension, pointer_words);
}

static char *read_text(const char *path, const struct stat *info) {
    parsed_name parsed;
    name_parse(path, &parsed);
    AUTO_BUFFER text = {0};
    bool fits = S_ISREG(info->st_mode) && may_be_text(&parsed) &&
                file_read(path, POINTER_TEXT_LIMIT, &text, NULL) && text.length &&
                strlen(text.data) == text.length;
    return fits ? buffer_take(&text) : NULL;
}

void checkpoint_pointers_find(const char *dir, bool all, checkpoint_pointers *found) {
    AUTO_STRVEC names = {0};
    file_list(dir, &names, NULL);
    for (size_t i = 0; i < names.count && found->count < POINTER_COUNT_LIMIT; i++) {
        parsed_name parsed;
        name_parse(names.items[i], &parsed);
        if (!may_be_text(&parsed) && !checkpoint_name_is_of_model(names.items[i]) &&
            !checkpoint_pointer_is_named(names.items[i]))
            continue;
        AUTO_FREE char *path = path_join(dir, names.items[i]);
        struct stat info;
        if (!file_lstat(path, &info))
            continue;
        char *target = S_ISLNK(info.st_mode) ? path_canonical(path) : NULL;
        bool is_likely =
            checkpoint_pointer_is_named(path) || !checkpoint_name_numbers(path).number.known;
        char *text = all || is_likely ? read_text(path, &info) : NULL;
        if (target || text)
            *ARRAY_ADD(found->items, found->count) = (checkpoint_pointer){TAKE(path), target, text};
    }
}

void checkpoint_pointers_free(checkpoint_pointers *found) {
    for (size_t i = 0; i < found->count; i++) {
        free(found->items[i].path);
        free(found->items[i].target);
        free(found->items[i].text);
    }
    free(found->items);
    *found = (checkpoint_pointers){0};
}

static bool continues_name(char c) {
    return char_is_letter(c) || char_is_digit(c) || c == '_' || c == '-' || c == '.';
}

static const char *find_name(const char *text, const char *name) {
    for (const char *at = text; (at = strstr(at, name)); at++)
        if ((at == text || !continues_name(at[-1])) && !continues_name(at[strlen(name)]))
            return at;
    return NULL;
}

static bool holds_number(const checkpoint_pointer *pointer, const char *checkpoint) {
    AUTO_FREE char *text = str_dup(pointer->text);
    opt_int number = checkpoint_name_numbers(checkpoint).number;
    int64_t value = 0;
    return number.known && number_parse_int(str_trim(text), &value) && value == number.value;
}

/* Its name without the extension, for the caller to free. */
static char *stem_of(const char *checkpoint) {
    const char *name = path_name(checkpoint), *dot = strrchr(name, '.');
    return dot && dot > name ? str_ndup(name, (size_t)(dot - name)) : str_dup(name);
}

static bool holds_stem(const checkpoint_pointer *pointer, const char *checkpoint) {
    AUTO_FREE char *text = str_dup(pointer->text);
    AUTO_FREE char *stem = stem_of(checkpoint);
    return checkpoint_name_numbers(checkpoint).number.known &&
           str_equal(path_name(str_trim(text)), stem);
}

/* "resume.txt", or a "checkpoint.json" that is no list of them. */
static bool may_be_pointer(const checkpoint_pointer *pointer, const char *name) {
    parsed_name parsed;
    name_parse(pointer->path, &parsed);
    AUTO_FREE char *stem = str_ndup(name, strcspn(name, "0123456789"));
    int mentions = 0;
    for (const char *at = pointer->text; *stem && (at = strstr(at, stem)); at++)
        mentions += char_is_digit(at[strlen(stem)]);
    return name_has_word(&parsed, WORDS("checkpoint", "ckpt", "resume", "tracker", "pointer")) &&
           !checkpoint_name_numbers(pointer->path).number.known && mentions <= 1 &&
           !str_starts_with(pointer->text, "model_checkpoint_path");
}

bool checkpoint_pointer_names(const checkpoint_pointer *pointer, const char *checkpoint) {
    if (pointer->target)
        return path_below(pointer->target, checkpoint) != NULL;
    const char *name = path_name(checkpoint), *at = find_name(pointer->text, name);
    if (checkpoint_pointer_is_named(pointer->path) || may_be_pointer(pointer, name))
        return at || holds_number(pointer, checkpoint) || holds_stem(pointer, checkpoint);
    if (str_is_one_of(path_name(pointer->path), WORDS("step.txt", "epoch.txt", "iteration.txt")))
        return holds_number(pointer, checkpoint);
    /* Any other file may be a list or a log, unless the path is all that it holds. */
    return at && strcspn(pointer->text, " \n\"") >= (size_t)(at - pointer->text) &&
           !at[strlen(name) + strspn(at + strlen(name), "/\r\n")];
}

bool checkpoint_pointer_favours(const checkpoint_pointer *pointer, const char *checkpoint) {
    if (checkpoint_name_is_best(path_name(pointer->path)))
        return checkpoint_pointer_names(pointer, checkpoint);
    /* In a state or a log, it is the last field or line to give a path after that word. */
    AUTO_FREE char *last = NULL;
    for (const char *at = pointer->text; at && (at = strcasestr(at, "best")); at++) {
        AUTO_FREE char *field = str_ndup(at, strcspn(at, ",}\n"));
        if (strchr(field, '/') || strstr(field, ".p") || strstr(field, ".ckpt"))
            str_replace(&last, field);
    }
    return last && find_name(last, path_name(checkpoint));
}

static bool redirect_link(const checkpoint_pointer *pointer, const char *from, const char *to,
                          errinfo *err) {
    const char *inside = path_below(pointer->target, from);
    AUTO_FREE char *target = *inside ? path_join(to, inside) : str_dup(to);
    AUTO_FREE char *folder = path_parent(pointer->path);
    AUTO_FREE char *place = path_canonical(folder);
    AUTO_FREE char *draft = str_format("%s/.%.200s.tmp", folder, path_name(pointer->path));
    const char *nearby = path_below(target, place);
    return disk_remove(draft, err) && disk_symlink(nearby ? nearby : target, draft, err) &&
           disk_rename(draft, pointer->path, err);
}

bool checkpoint_pointer_redirect(const checkpoint_pointer *pointer, const char *from,
                                 const char *to, errinfo *err) {
    if (pointer->target)
        return redirect_link(pointer, from, to, err);
    AUTO_BUFFER text = {0};
    bool by_stem = holds_stem(pointer, from);
    AUTO_FREE char *name = by_stem ? stem_of(from) : str_dup(path_name(from));
    AUTO_FREE char *new_name = by_stem ? stem_of(to) : str_dup(path_name(to));
    const char *rest = pointer->text;
    if (holds_number(pointer, from) && !find_name(rest, name)) {
        buffer_addf(&text, "%" PRId64, checkpoint_name_numbers(to).number.value);
        rest += strspn(rest, " 0123456789");
    }
    for (const char *at; (at = find_name(rest, name)); rest = at + strlen(name)) {
        buffer_add(&text, rest, (size_t)(at - rest));
        buffer_add_text(&text, new_name);
    }
    buffer_add_text(&text, rest);
    return disk_write_file(pointer->path, text.data, text.length, DISK_SHARED, DISK_DURABLE, err);
}
