#include "scores/meaning/formats.h"

#include "scores/meaning/columns.h"
#include "scores/meaning/prose.h"
#include "scores/scan/shape.h"

#include <limits.h>
#include <string.h>

typedef struct {
    const char *name;
    /* Text that the template holds. "#" is a number, "\1" a whole one, "\2" any other, "~" a bar
     * and
     * "*" anything; "^" at the start and "$" at the end tie it to the line's. */
    const char *sign;
    /* What the numbers are, from the sign's start on; "-" skips one, "*" all that follow, and
     * "epoch/" takes its total too. The general reader takes those that are left, so most formats
     * need none of this. */
    const char *numbers;
    const char *loss_name; /* what it calls the loss, if nobody else would */
    word_traits phase;
    bool bar;     /* the line is a finished bar, although none is drawn */
    bool certain; /* its loss is the training loss, however many points others have */
} log_format;

/* The first that fits is taken. */
static const log_format formats[] = {
    {"dl4j", "Score at iteration # is #", .numbers = "step loss"},
    {"dl4j", "iteration #; iteration time: *; score: #", .loss_name = "score"},
    {"darknet", "^\1, \2: #, # avg, # rate", .numbers = "step epoch loss avg_loss lr"},
    {"darknet", "#: #, # avg*, # rate", .numbers = "step loss avg_loss lr"},
    {"darknet", "^#: loss=#, avg loss=#", .numbers = "step"},
    {"darknet", "^mean average precision (mAP*) = #, or # %", .numbers = "val_map -"},
    {"tesseract", "At iteration #/#/#, *rms=#%, delta=#%, * train=#%, * train=#%",
     .numbers = "- step - - - train_cer train_wer *", .loss_name = "train_cer", .certain = true},
    {"llm.c-logfile", "s:# trl:#", .numbers = "step loss"},
    {"llm.c-logfile", "s:# tel:#", .numbers = "step val_loss"},
    {"llm.c-logfile", "s:# eval:#", .numbers = "step val_accuracy"},
    {"catboost", "#:\tlearn: #\ttest: #", .numbers = "step loss val_loss"},
    {"catboost", "#:\tlearn: #", .numbers = "step loss"},
    {"lightgbm", "[#]\t*'s ", .numbers = "step"},
    {"xgboost", "[#]\t*-*:#", .numbers = "step"},
    {"xgboost", "[#] *train-*:#", .numbers = "step"},
    {"yolov5-results", "^\1/\1 #G # # # # \1 \1 # # # # # # #$",
     .numbers = "epoch/ - box_loss obj_loss cls_loss total_loss - - val_precision val_recall "
                "val_map50 val_map50_95 val_box_loss val_obj_loss val_cls_loss"},
    {"ultralytics", "^all \1 \1 # # # #$",
     .numbers = "- - val_precision val_recall val_map50 val_map50_95"},
    {"hrnet", "Loss: #, MeanIU: #, Best_mIoU: #", .numbers = "val_loss val_miou -"},
    {"espnet", "#epoch:train:#-#batch", .numbers = "epoch - batch"},
    {"clu", "writer.py:#] [#] ", .numbers = "- step"},
    {"timm", "Train: # [#/#", .numbers = "epoch"},
    {"text", "Train: [#][#/#]", .numbers = "epoch"},
    {"text", "第#轮", .numbers = "epoch"},
    {"text", "第 # 轮", .numbers = "epoch"},
    {"text", "第#个epoch", .numbers = "epoch"},
    {"text", "第#次iter", .numbers = "step"},
    {"text", "^Train \1, loss: ", .numbers = "epoch"},
    {"text", "^Test \1, loss: ", .numbers = "epoch", .phase = WORD_TEST},
    {"text", "^\1 [D loss", .numbers = "step"},
    {"tacotron", "^Train loss \1 \2 Grad Norm", .numbers = "step loss"},
    {"tacotron", "^Validation loss \1: \2", .numbers = "step val_loss"},
    {"darts", "train \1 \2 \2 \2$", .numbers = "batch loss top1 top5"},
    {"darts", "valid \1 \2 \2 \2$", .numbers = "batch loss top1 top5", .phase = WORD_VALID},
    {"mace", "Epoch \1: *loss=#, RMSE_E", .numbers = "epoch", .phase = WORD_VALID},
    {"yolact", "[#] # || * T: # || ETA", .numbers = "epoch step", .loss_name = "t"},
    {"yolact", "^box | \2 | \2 | \2 |", .numbers = "val_box_map"},
    {"yolact", "^mask | \2 | \2 | \2 |", .numbers = "val_mask_map"},
    {"vits", "[\2, \2, \2, \2, \2, \2, \1, \2]$",
     .numbers = "disc_loss gen_loss fm_loss mel_loss - kl_loss step lr", .loss_name = "mel_loss"},
    {"marian", "Ep. # : Up. # :", .numbers = "epoch step"},
    {"coqui", "^--> STEP: #$", .numbers = "-", .phase = WORD_VALID},
    {"open-clip", "Eval Epoch: # [# /#]\tClip Loss: #", .numbers = "epoch - - -"},
    {"torchtune", "#|#|Loss: #", .numbers = "epoch step loss"},
    {"pytorch-tutorial", "[#, #] loss: #", .numbers = "epoch batch loss"},
    {"text", "^[\1 | \2] loss=", .numbers = "step -"},
    {"text", "^[\1, \1] *oss", .numbers = "epoch batch"},
    {"pytorch-mnist", "^accuracy=#$", .phase = WORD_VALID},
    {"pytorch-imagenet", "Acc@1 # Acc@5 #$", .numbers = "test_acc@1 test_acc@5"},
    {"paddleocr", "cur metric, ", .phase = WORD_VALID},
    {"deit", "Acc@1 # Acc@5 # loss #$", .numbers = "test_acc1 test_acc5 test_loss"},
    {"coco", "(AP) @[ IoU=#:# | area=* all | maxDets=# ] = #", .numbers = "- - - val_map"},
    {"coco", ") @[ IoU=#", .numbers = "- - - -"},
    {"tf-benchmarks", "^#\timages/sec: # +/- # (jitter = #)\t#", .numbers = "step - - - loss"},
    {"wenet", "TRAIN Batch #/# loss #", .numbers = "epoch batch"},
    {"nanogpt", "^# train #$", .numbers = "step loss"},
    {"nanogpt", "^# val #$", .numbers = "step val_loss"},
    {"pytorch-mnist", .sign = "Train Epoch: # [#/# (#%)]"},
    {"pytorch-imagenet", .sign = "Epoch: [#][#/#]"},
    {"tf-estimator", "dict for global step #: ", .numbers = "step", .phase = WORD_VALID},
    {"tf-estimator", .sign = "loss = #, step = #"},
    {"keras2", .sign = "#/#~ - "},
    {"keras3", .sign = "#/#~ *step"},
    {"keras", "^#/# - #s - ", .bar = true},
    {"keras3", "^#/# *s/step - ", .bar = true},
    {"lightning", .sign = "Epoch #*~*v_num"},
    {"hf-trainer", "{'loss': *'learning_rate': *'epoch': ", .certain = true},
    {"hf-trainer", .sign = "{'*loss': *'epoch': "},
    {"nanogpt", .sign = "iter #: loss #*, time #ms"},
    {"llm.c", .sign = "step #/# | loss #*| norm "},
    {"megatron", .sign = "iteration #/# | consumed samples"},
    {"fairseq", .sign = "loss*num_updates"},
    {"mmengine", .sign = "Epoch(train)"},
    {"mmengine", .sign = "Iter(train)"},
    {"detectron2", .sign = "iter: #  total_loss: #"},
    {"caffe", .sign = "] Iteration #*, loss = #"},
    {"torchtitan", .sign = "step: #  loss: #*tps: #"},
    {"jsonl", .sign = "^{\"*}$"},
};

static bool fits_character(char sign, char c) {
    return sign == c || (sign == '#' && shape_is_number(c)) || (sign == '~' && c == SHAPE_BAR);
}

/* The first place from `at` on where the sign's next piece stands. */
static const char *find_piece(const char *at, const char *piece, size_t length, bool fixed) {
    bool last = piece[length] == '$';
    for (bool plain = !strchr("#~", *piece); *at; at++) {
        if (plain && !fixed && !(at = strchr(at, *piece)))
            break;
        size_t same = 0;
        while (same < length && fits_character(piece[same], at[same]))
            same++;
        if (same == length && !(last && at[length]))
            return at;
        if (fixed)
            break;
    }
    return NULL;
}

/* A template, and which characters of a sign it could match: that rules most signs out at once. */
typedef struct {
    const char *text;
    bool holds[UCHAR_MAX + 1];
} indexed_template;

static void index_template(indexed_template *tmpl, const char *text) {
    *tmpl = (indexed_template){text, {['^'] = true, ['*'] = true, ['$'] = true}};
    for (; *text; text++)
        tmpl->holds[(unsigned char)*text] = true;
    tmpl->holds['#'] |= tmpl->holds[SHAPE_WHOLE] || tmpl->holds[SHAPE_REAL];
    tmpl->holds['~'] |= tmpl->holds[SHAPE_BAR];
}

/* Where in the template the sign starts, or NULL. */
static const char *find_sign(const indexed_template *tmpl, const char *sign) {
    for (const char *each = sign; *each; each++)
        if (!tmpl->holds[(unsigned char)*each])
            return NULL;
    const char *start = NULL;
    bool fixed = *sign == '^';
    sign += fixed;
    for (const char *at = tmpl->text; *sign; fixed = false) {
        size_t length = strcspn(sign, "*$");
        if (!(at = find_piece(at, sign, length, fixed)))
            return NULL;
        start = start ? start : at;
        at += length;
        sign += length + (sign[length] != '\0');
    }
    return start;
}

/* Returns the first number that is left. */
static int name_numbers(field_map *map, const char *names, int number) {
    for (; *names; number++) {
        size_t length = strcspn(names, " ");
        if (*names == '*')
            return INT_MAX;
        bool has_total = names[length - 1] == '/';
        if (*names != '-')
            field_map_add_named(map, names, length - has_total, map->phase, number,
                                has_total ? number + 1 : NO_INDEX);
        number += has_total;
        names += length + (names[length] == ' ');
    }
    return number;
}

/* What the words before a sign say of the phase: "Validation: [3, 150] loss: 0.4". */
static word_traits phase_before(const char *tmpl, const char *start) {
    AUTO_FREE char *before = str_ndup(tmpl, (size_t)(start - tmpl));
    AUTO(field_map_free) field_map map = field_map_new();
    prose_read(&map, before, 0, 0);
    return map.phase;
}

static void read_as(field_map *map, const log_format *format, const char *tmpl, const char *start) {
    map->phase = format->phase || !format->numbers ? format->phase : phase_before(tmpl, start);
    int passed = shape_numbers_before(tmpl, start);
    int left = format->numbers ? name_numbers(map, format->numbers, passed) : 0;
    map->certain = map->field_count > 0;
    prose_read(map, format->numbers ? start : tmpl, format->numbers ? passed : 0, left);
    map->bar |= format->bar;
    for (size_t i = 0; i < map->field_count; i++) {
        if (str_equal(map->fields[i].name, format->loss_name)) {
            map->fields[i].kind = NAME_SOME_LOSS;
            map->loss = (int)i;
            map->scored = true;
        }
    }
}

/* "name: 0.5s 12J", or without the joules after a "#". */
static bool read_timer(field_map *map, const indexed_template *tmpl) {
    static const char *const signs[] = {": #s #J$", ": # s # J$", ": #s, #J$", ": # s, # J$"};
    bool remark = str_starts_with(tmpl->text, "# ");
    const char *start = NULL;
    for (size_t i = 0; !start && i < COUNT_OF(signs); i++)
        start = find_sign(tmpl, signs[i]);
    bool joules = start;
    if (!start && !(remark && (start = find_sign(tmpl, ": #s$"))))
        return false;
    int number = shape_numbers_before(tmpl->text, start);
    map->roles[ROLE_SECONDS] = number;
    map->roles[ROLE_JOULES] = joules ? number + 1 : NO_INDEX;
    map->verdict = VERDICT_TIMER;
    map->format = remark ? "sphexa" : "timers";
    return true;
}

field_map formats_map(const char *tmpl, const char *header) {
    field_map map = field_map_new();
    bool numbered = strpbrk(tmpl, "\1\2");
    if (numbered && header && columns_read(&map, header, tmpl)) {
        if (strcasestr(header, "gpu_mem"))
            map.format = "ultralytics";
        return map;
    }
    prose_read(&map, tmpl, 0, 0);
    map.format = "text";
    indexed_template indexed;
    index_template(&indexed, tmpl);
    if (!numbered || (!map.scored && read_timer(&map, &indexed)))
        return map;
    for (const log_format *format = formats; format < formats + COUNT_OF(formats); format++) {
        bool changes_reading = format->numbers || format->loss_name || format->phase || format->bar;
        const char *start =
            map.scored || changes_reading ? find_sign(&indexed, format->sign) : NULL;
        if (!start)
            continue;
        if (changes_reading) {
            field_map_free(&map);
            read_as(&map, format, tmpl, start);
        }
        map.format = format->name;
        map.certain |= format->certain;
        break;
    }
    return map;
}
