#include "snapshot/kinds.h"

#include "base/str.h"
#include "base/workspace.h"
#include "os/path.h"

#include <string.h>

/* Lists are of words between spaces, with a space at each end. */
static bool is_listed(const char *word, const char *list) {
    char spaced[32] = " ";
    size_t length = strlen(word);
    if (!length || length + 3 > sizeof spaced || strchr(word, ' '))
        return false;
    for (size_t i = 0; i < length; i++)
        spaced[i + 1] = char_lower(word[i]);
    spaced[length + 1] = ' ';
    return strstr(list, spaced);
}

static const struct {
    file_kind kind;
    const char *endings;
} by_ending[] = {
    {KIND_SOURCE, " py pyi pyx pxd sh bash zsh c h cc cpp cxx hh hpp cu cuh r jl lua pl rb js mjs "
                  "java scala kt go rs m f f90 swift cs cmake mk slurm sbatch pbs jar "},
    {KIND_CONFIG, " yaml yml toml cfg conf ini gin properties jsonnet prototxt pbtxt "},
    {KIND_TABLE, " csv tsv jsonl ndjson log out err "},
    {KIND_WEIGHTS, " pt pth ckpt safetensors bin h5 keras onnx gguf pb msgpack model weights "
                   "joblib pdparams distcp "},
    {KIND_DATA, " npy npz pkl pickle parquet arrow feather hdf5 nc mat tfrecord tfrecords lmdb mdb "
                "db sqlite db-wal db-shm db-journal idx dat zip tar gz tgz bz2 xz zst 7z jpg jpeg "
                "png gif bmp tif tiff webp pdf wav mp3 flac ogg mp4 avi mkv mov nii dcm "},
    {KIND_SECRET, " env pem key p12 pfx netrc pypirc npmrc git-credentials pgpass "},
    {KIND_LITTER, " pyc pyo swp swo tmp pid ds_store git runner-original "},
};

file_kind kind_of_file(const char *path) {
    const char *name = path_name(path);
    const char *dot = strrchr(name, '.');
    if (*name == '.' && (str_starts_with(name, ".#") || str_starts_with(name, ".nfs")))
        return KIND_LITTER;
    if (*name == '.' && str_starts_with(name, ".env."))
        return KIND_SECRET;
    for (size_t i = 0; dot && i < COUNT_OF(by_ending); i++)
        if (is_listed(dot + 1, by_ending[i].endings))
            return by_ending[i].kind;
    if (is_listed(name, " id_rsa id_ecdsa id_ed25519 credentials credentials.json kaggle.json "))
        return KIND_SECRET;
    if (str_ends_with(name, "~") || strstr(name, ".runner-kept-"))
        return KIND_LITTER;
    return strstr(name, ".tfevents.") || str_ends_with(name, "-ubyte") ? KIND_DATA : KIND_OTHER;
}

folder_kind kind_of_folder(const char *path) {
    static const struct {
        folder_kind kind;
        const char *names;
    } by_name[] = {
        {FOLDER_CONFIGS, " conf config configs cfg cfgs props "},
        {FOLDER_DATA, " data dataset datasets cache "},
        {FOLDER_MODELS, " model models weights "},
        {FOLDER_OUTPUT, " out output outputs result results run runs log logs checkpoint "
                        "checkpoints ckpt ckpts save saves saved saved_models snapshots multirun "
                        "work_dirs "},
        {FOLDER_RECORDS, " wandb mlruns lightning_logs ray_results "},
        {FOLDER_ENVIRONMENT, " node_modules site-packages "},
        {FOLDER_LITTER, " .git .hg .svn __pycache__ " WORKSPACE_OWN " " WORKSPACE_FROZEN " "},
    };
    const char *name = path_name(path);
    for (size_t i = 0; i < COUNT_OF(by_name); i++)
        if (is_listed(name, by_name[i].names))
            return by_name[i].kind;
    return str_ends_with(name, ".egg-info") ? FOLDER_ENVIRONMENT : FOLDER_CODE;
}
