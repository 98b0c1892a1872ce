#include "view/files.h"

#include "os/path.h"
#include "view/table.h"

enum { MOST_ROWS_OF_A_FOLDER = 20 };

static const char *const kind_names[] = {"other", "scores", "checkpoint"};

/* How many other files of one folder come in a row from `first` on. */
static size_t count_crowd(const run_files *files, size_t first, const char *folder,
                          int64_t *bytes) {
    size_t end = first;
    for (; end < files->count && files->items[end].kind == RUN_FILE_OTHER; end++) {
        const char *path = files->items[end].path;
        if (path_below(path, folder) != path_name(path))
            break;
        *bytes += files->items[end].bytes;
    }
    return end - first;
}

void files_render(const run_files *files, const view_style *style, buffer *out) {
    AUTO_TABLE t = table_new(style, "KIND|SIZE|PATH");
    for (size_t i = 0; i < files->count; i++) {
        const run_file *file = &files->items[i];
        AUTO_FREE char *folder = path_parent(file->path);
        int64_t bytes = 0;
        size_t crowd = count_crowd(files, i, folder, &bytes);
        bool is_folded = crowd > MOST_ROWS_OF_A_FOLDER;
        AUTO_FREE char *shown = path_for_display(is_folded ? folder : file->path);
        table_cell(&t, kind_names[file->kind]);
        table_cell_bytes(&t, known_int(is_folded ? bytes : file->bytes));
        if (is_folded)
            table_cellf(&t, "%s/ (%zu files)", shown, crowd);
        else
            table_cell(&t, shown);
        i += is_folded ? crowd - 1 : 0;
    }
    table_render(&t, out);
}

json_t *files_to_json(const run_files *files) {
    json_t *report = json_object();
    json_t *list = json_array();
    for (size_t i = 0; i < files->count; i++) {
        json_t *file = json_object();
        jsonx_set_text(file, "path", files->items[i].path);
        jsonx_set_int(file, "bytes", files->items[i].bytes);
        jsonx_set_text(file, "kind", kind_names[files->items[i].kind]);
        json_array_append_new(list, file);
    }
    jsonx_set(report, "files", list);
    jsonx_set_text(report, "incomplete", files->gap);
    return report;
}
