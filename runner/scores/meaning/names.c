#include "scores/meaning/names.h"

#include "base/memory.h"
#include "base/str.h"

#include <pthread.h>
#include <string.h>
#include <strings.h>

enum { SHORTEST_PART = 3, LONGEST_WORD = 23, INDEX_SIZE = 2048 };

/* A word may stand in several rows. */
static const struct {
    word_traits traits;
    const char *words;
} vocabulary[] = {
    {WORD_TRAIN, "train training trained traning trainig trn tr learn rollout entrenamiento treino "
                 "treinamento"},
    {WORD_VALID, "val valid validation validating validate eval evaluation evaluating evaluate dev "
                 "evaluated validated vali va vl vld evl devel development vloss vacc held heldout "
                 "holdout cv oof "
                 "validacion validacao validierung unseen vaild vaildation validaton valiation "
                 "validaiton valdation"},
    {WORD_TEST, "test testing tested te tst teste prueba"},
    {WORD_LOSS, "loss losses los nll xent crossentropy vloss nelbo perdida perda perte verlust"},
    {WORD_COST, "cost objective"},
    {WORD_LOWER,
     "error err rmse mse mae mape rmsle msle ppl perplexity wer cer bpc bpb fid lpips "
     "logloss mlogloss merror l1 l2 deviance eer epe ce bce errors kld kl ctc huber hinge "
     "recon smape rse rae nme mpjpe ade fde ter ber mad bpd hd95 crps brier nrmse nmse nmae "
     "mase absrel editdistance chamfer minade minfde"},
    {WORD_MEASURE, "fid wer cer eer ter ber hd95 bleu chrf rouge rougel meteor cider map"},
    {WORD_HIGHER,
     "acc accuracy accu f1 fscore auc auroc aucpr auprc map ap iou miou dice bleu "
     "rouge precision prec recall reward rew return top score r2 psnr ssim ndcg mrr "
     "mcc pearson spearman kappa em vacc macc aacc jaccard dsc chrf meteor cider rougel "
     "hits sensitivity specificity nmi ari stoi pesq sdr sisnr qwk success win rewards "
     "returns epret averageepret hmean corr correlation corrcoef pcc plcc srcc srocc bacc uar mota "
     "gini maxf maxf1 maxfm fmax fmeasure fwiou nsdr sisdr sisdri sisnri sdri estoi "
     "fitness exactitud acuracia accy accs accuracies accuarcy accurancy accuray acuracy accurary "
     "exactmatch cindex ccc macrof microf fb1 pck pckh uas las oa rank1 hitrate f1score roc"},
    {WORD_NEUTRAL,
     "avg average averaged mean total tot running current cur curr global value lm "
     "all smoothed overall final mini reduced trainer metric metrics charts function s"},
    {WORD_SETTING,
     "each scale scaler scaling weight weights every interval coef coeff coefficient factor freq "
     "frequency window threshold thresh lambda type fn func size num number n ratio "
     "patience delta eps epsilon smoothing gamma alpha beta steps iters iterations epochs batches "
     "samples examples labels targets images instances tokens count split fraction frac min max "
     "limit target "
     "warmup decay clip margin seed workers per lr momentum norm gnorm time runtime duration "
     "elapsed eta sec secs second seconds ms speed throughput memory mem wall wps ups wpb bsz code "
     "tolerance tol std mixed multiplier timing bad penalty thres thr gap improvement "
     "difference"},
    {WORD_RECORD,
     "best worst lowest highest previous prev initial baseline expected reached improved "
     "decreased increased improving"},
    {WORD_NEGATIVE, "neg negative negated minus"},
    {WORD_RATE, "rate"},
    {WORD_PLACE, "per"},
    {WORD_SHADOW, "ema"},
    {WORD_EPOCH, "epoch ep epcoh eopch epoche epoca epoka epoque"},
    {WORD_STEP, "step iter iteration it itr update updates timestep timesteps round episode "
                "globalstep gstep"},
    {WORD_BATCH, "batch minibatch"},
    {WORD_NEUTRAL, "idx id index no"},
    {WORD_RANK, "rank default gpu worker"},
    {WORD_FILLER, "a an with and the to from by than info debug root results result set summary "
                  "cuda stats net output phase mode stage starting start begin got has now"},
    {WORD_FILLER | WORD_PLACE, "at after on for over in of this"},
    {WORD_FILLER | WORD_LINK, "is was of"},
    {WORD_FILLER | WORD_DONE, "completed complete finished done end ended"},
    {WORD_WRAPPER, "tensor metatensor array devicearray tf np numpy float"},
    {WORD_ASIDE, "saving saved loading loaded resuming resumed restoring restored "
                 "deleted deleting removing reverting "
                 "initialized initialised skipping wandb namespace traceback assert raise"},
    {WORD_CONFIG, "args arguments config configuration options settings hyperparameters "
                  "hyperparams hparams"},
    {WORD_WARNING, "warning warnings warn"},
    {WORD_LITERAL, "none true false null"},
};

typedef struct {
    char word[LONGEST_WORD + 1];
    word_traits traits;
} entry;

static entry word_index[INDEX_SIZE];

/* The word's entry, or the empty one where it would go. */
static entry *find_entry(const char *word, size_t length) {
    size_t hash = 0;
    for (size_t i = 0; i < length; i++)
        hash = hash * 131 + (unsigned char)word[i];
    for (;; hash++) {
        entry *found = &word_index[hash % INDEX_SIZE];
        if (!found->traits || (!found->word[length] && !memcmp(found->word, word, length)))
            return found;
    }
}

static void build_index(void) {
    for (size_t row = 0; row < COUNT_OF(vocabulary); row++) {
        for (const char *word = vocabulary[row].words; *word;) {
            size_t length = strcspn(word, " ");
            entry *place = find_entry(word, length);
            memcpy(place->word, word, length);
            place->traits |= vocabulary[row].traits;
            word += length + (word[length] == ' ');
        }
    }
}

static inline bool ends_in(const char *text, size_t length, const char *ending) {
    size_t size = strlen(ending);
    return length > size && char_lower(text[length - size]) == *ending &&
           !strncasecmp(text + length - size, ending, size);
}

/* valloss, trainacc, avgloss, dicemean, testset. Shorter parts would find "top" in "stop". */
static word_traits look_up_glued(const char *word, size_t length) {
    for (size_t at = SHORTEST_PART; at + SHORTEST_PART <= length; at++) {
        word_traits first = find_entry(word, at)->traits;
        word_traits second = first ? find_entry(word + at, length - at)->traits : 0;
        if ((first & WORD_SCORE) && (second == WORD_NEUTRAL || (second & WORD_PHASE)))
            return first | second;
        if (!first || (first & ~(word_traits)(WORD_PHASE | WORD_NEUTRAL)))
            continue;
        if (length - at == 3 && !memcmp(word + at, "set", 3))
            return first;
        if (second & WORD_SCORE)
            return first | second;
    }
    return 0;
}

static word_traits look_up(const char *text, size_t length) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, build_index);
    if (length > LONGEST_WORD)
        return 0;
    char word[LONGEST_WORD];
    for (size_t i = 0; i < length; i++)
        word[i] = char_lower(text[i]);
    word_traits traits = find_entry(word, length)->traits;
    size_t letters = length;
    while (letters && char_is_digit(word[letters - 1]))
        letters--;
    if (traits || !letters)
        return traits ? traits : WORD_NEUTRAL;
    /* acc1, mAP50, loss2 */
    if (letters < length && (traits = find_entry(word, letters)->traits))
        return traits & WORD_LOSS ? traits | WORD_UNKNOWN : traits;
    if ((traits = look_up_glued(word, length)))
        return traits;
    if (ends_in(word, length, "loss") || ends_in(word, length, "crossentropy"))
        return WORD_LOSS | WORD_UNKNOWN;
    bool rises = ends_in(word, length, "acc") || ends_in(word, length, "auc");
    return rises ? WORD_HIGHER | WORD_UNKNOWN : 0;
}

static bool is_alphanumeric(char c) {
    return char_is_letter(c) || char_is_digit(c);
}

static bool starts_hump(const char *at) {
    return *at >= 'A' && *at <= 'Z' && at[-1] >= 'a' && at[-1] <= 'z';
}

static word_traits traits_of_humps(const char *text, size_t length) {
    word_traits traits = 0;
    for (size_t start = 0, at = 1; at <= length; at++) {
        if (at < length && !starts_hump(text + at))
            continue;
        word_traits hump = at - start < length ? look_up(text + start, at - start) : 0;
        traits |= hump ? hump : WORD_UNKNOWN;
        start = at;
    }
    return traits;
}

/* The "entropy" or "ent" of cross-entropy, and the "l" of l_pix. */
static bool is_loss_by_neighbour(const char *text, size_t length, size_t start, size_t end) {
    if (end == 1)
        return length > 2 && !strncasecmp(text, "l_", 2);
    return start >= 6 && end - start >= 3 && !strncasecmp(text + start - 6, "cross", 5) &&
           !strncasecmp(text + start, "entropy", end - start);
}

/* Of two neighbouring words, if they make one score's name: "f-measure", "abs_rel". */
static word_traits look_up_joined(const char *first, const char *second, const char *end) {
    char word[LONGEST_WORD];
    size_t length = (size_t)(end - first) - 1;
    if (length > LONGEST_WORD)
        return 0;
    size_t head = (size_t)(second - first) - 1;
    memcpy(word, first, head);
    memcpy(word + head, second, length - head);
    for (size_t i = 0; i < length; i++)
        word[i] = char_lower(word[i]);
    return find_entry(word, length)->traits & (WORD_LOWER | WORD_HIGHER);
}

/* A loss's coefficient is a setting, but Dice's is a score. */
static bool is_score_coefficient(const char *text, size_t start, word_traits before) {
    return (before & WORD_HIGHER) && !(before & WORD_LOSS) && !strncasecmp(text + start, "coef", 4);
}

/* Whether the word that starts there has a minus sign, as in "val -SISDR". */
static bool is_minus(const char *text, size_t start) {
    return start && text[start - 1] == '-' && (start == 1 || strchr(" _/", text[start - 2]));
}

/* Of the word from `start` to `end`, where those before it have the traits `before`. */
static word_traits traits_in_name(const char *text, size_t length, size_t start, size_t end,
                                  word_traits before) {
    word_traits word = look_up(text + start, end - start);
    if (!word || (word & WORD_UNKNOWN))
        word = (word & WORD_SCORE) | traits_of_humps(text + start, end - start);
    /* What is counted among the first few is a ranking's score: R@1, HR@10. */
    if (word == WORD_UNKNOWN && end - start <= SHORTEST_PART && end + 1 < length &&
        text[end] == '@' && char_is_digit(text[end + 1]) && !(before & WORD_SCORE))
        return WORD_HIGHER;
    /* The "s" of "it/s" or "valid's" says nothing, but loss_s or s_loss is one term of several. */
    if (end == start + 1 && char_lower(text[start]) == 's' &&
        ((start && text[start - 1] == '_') || (end < length && text[end] == '_')))
        return WORD_UNKNOWN;
    /* loss_clip is a setting, but clip_loss is CLIP's or PPO's loss, and per_token_loss is one. */
    if ((word & WORD_SETTING) && ends_in(text, length, "loss") &&
        (!strncasecmp(text + start, "clip", end - start) || (word & WORD_PLACE)))
        return WORD_UNKNOWN;
    if (word == WORD_SETTING && is_score_coefficient(text, start, before))
        return WORD_NEUTRAL;
    return is_loss_by_neighbour(text, length, start, end) ? WORD_LOSS : word;
}

word_traits names_traits(const char *text, size_t length) {
    word_traits traits = 0;
    word_traits before_key = 0;
    const char *previous = NULL;
    for (size_t at = 0; at < length; at++) {
        size_t start = at;
        while (at < length && is_alphanumeric(text[at]))
            at++;
        if (at == start)
            continue;
        /* loss_per_token is a loss, and a name that ends in PER is a phoneme error rate. */
        if (at - start == 3 && start && !strncasecmp(text + start, "per", 3) &&
            (at == length || (traits & WORD_SCORE)))
            return traits | (traits & WORD_SCORE ? WORD_UNKNOWN : WORD_LOWER);
        traits |= is_minus(text, start) ? WORD_NEGATIVE : 0;
        traits |= traits_in_name(text, length, start, at, traits);
        if (previous && !(traits & WORD_SCORE) && (traits & (WORD_UNKNOWN | WORD_RANK)))
            traits |= look_up_joined(previous, text + start, text + at);
        previous = text + start;
        /* The key of a setting, as in "loss (lr=0.1)", does not make the whole name one. */
        if (at < length && text[at] == '=')
            traits = before_key | (traits & (WORD_SCORE | WORD_PHASE));
        else if (at < length && text[at] != '_' && text[at] != '.')
            before_key = traits;
    }
    return traits;
}

name_kind names_kind(word_traits traits) {
    if (traits & (WORD_SETTING | WORD_RECORD | WORD_SHADOW))
        return NAME_OTHER;
    if ((traits & WORD_RATE) && !(traits & (WORD_LOWER | WORD_HIGHER)))
        return NAME_OTHER;
    bool qualified = traits & (WORD_UNKNOWN | WORD_LOWER | WORD_HIGHER | WORD_WRAPPER | WORD_RANK |
                               WORD_NEGATIVE);
    if ((traits & WORD_NEGATIVE) && !(traits & WORD_LOSS))
        return NAME_UNFAMILIAR;
    if ((traits & WORD_LOSS) && qualified)
        return NAME_PART_LOSS;
    if (traits & WORD_LOSS)
        return traits & (WORD_TRAIN | WORD_EPOCH) ? NAME_SOME_LOSS : NAME_LOSS;
    if ((traits & WORD_COST) && !qualified && !(traits & WORD_COUNTER))
        return NAME_SOME_LOSS;
    if (traits & (WORD_LOWER | WORD_HIGHER))
        return traits & WORD_LOWER ? NAME_LOWER : NAME_HIGHER;
    return traits & (WORD_COUNTER | WORD_COST) ? NAME_OTHER : NAME_UNFAMILIAR;
}

void names_spell(char name[SCORE_NAME_SIZE], const char *text, size_t length, word_traits phase) {
    char *out = name;
    if ((phase & WORD_HELD_OUT) && !(names_traits(text, length) & WORD_HELD_OUT))
        out = stpcpy(out, phase & WORD_VALID ? "val_" : "test_");
    if (phase & WORD_SHADOW)
        out = stpcpy(out, "ema_");
    const char *first = out;
    bool parted = false;
    for (size_t i = 0; i < length && out - name < SCORE_NAME_SIZE - 2; i++) {
        if (text[i] == '\'' && i + 1 < length && text[i + 1] == 's') {
            i++;
        } else if (i + 1 < length && char_is_letter(text[i + 1]) && is_minus(text, i + 1) &&
                   out - name < SCORE_NAME_SIZE - 8) {
            out = stpcpy(out, out > first && out[-1] != '/' ? "_neg" : "neg");
            parted = true;
        } else if (is_alphanumeric(text[i]) || text[i] == '/' || text[i] == '@' || text[i] == '.') {
            if (parted && out > first)
                *out++ = '_';
            *out++ = char_lower(text[i]);
            parted = false;
        } else {
            parted = true;
        }
    }
    *out = '\0';
}

bool names_mention(const char *name, const char *parts) {
    for (size_t size = strlen(name); *parts;) {
        size_t length = strcspn(parts, " ");
        if (memmem(name, size, parts, length))
            return true;
        parts += length + (parts[length] == ' ');
    }
    return false;
}

bool names_is_reward(const char *name) {
    return (names_mention(name, "reward return _rew /rew eprew epret") ||
            str_starts_with(name, "rew")) &&
           !names_mention(name, "chosen rejected margin accur");
}

bool names_is_mean(const char *name) {
    return names_mention(name, "mean avg average running smooth moving");
}

/* The name's letters and digits, without the words that have any of those traits. */
static void squeeze(char out[SCORE_NAME_SIZE], const char *name, word_traits dropped) {
    size_t length = 0;
    /* Ultralytics' table has "metrics/mAP50(B)" for its log's "mAP50". */
    const char *end = name + strlen(name);
    end -= dropped && strstr(name, "metrics/") && str_ends_with(name, "_b");
    while (name < end) {
        size_t size = 0;
        while (is_alphanumeric(name[size]))
            size++;
        bool kept = size && !(look_up(name, size) & dropped);
        for (size_t i = 0; kept && i < size && length + 1 < SCORE_NAME_SIZE; i++)
            out[length++] = char_lower(name[i]);
        name += size ? size : 1;
    }
    out[length] = '\0';
}

static bool are_alike(const char *a, const char *b, word_traits dropped) {
    char first[SCORE_NAME_SIZE];
    char second[SCORE_NAME_SIZE];
    squeeze(first, a, dropped);
    squeeze(second, b, dropped);
    return *first && str_equal(first, second);
}

int names_likeness(const char *wanted, const char *name) {
    if (are_alike(wanted, name, 0))
        return NAMES_SAME;
    if (!are_alike(wanted, name, WORD_PHASE | WORD_NEUTRAL))
        return 0;
    word_traits asked = names_traits(wanted, strlen(wanted)) & WORD_PHASE;
    word_traits found = names_traits(name, strlen(name)) & WORD_PHASE;
    if (asked & WORD_HELD_OUT)
        return asked == found ? 3 : (found & WORD_HELD_OUT) != 0;
    if (found & WORD_HELD_OUT)
        return asked ? 0 : 2 + (found == WORD_VALID);
    return 1;
}
