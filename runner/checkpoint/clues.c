#include "checkpoint/clues.h"

#include "base/memory.h"
#include "base/str.h"

#include <string.h>

/* Each word has a space on either side. */
static const struct {
    key_role role;
    const char *words;
} whole_keys[] = {
    {ROLE_MAIN_STEP, " global_step global_steps num_timesteps "},
    {ROLE_STEP, " step steps iter iters itr iteration iter_num n_iter num_updates "
                "train_step current_step cur_step current_iter step_num step_count ss_steps "},
    {ROLE_EPOCH, " epoch current_epoch cur_epoch epoch_num epoch_idx ss_epoch "},
    {ROLE_BEST, " best_model_checkpoint best_model_path "},
    {ROLE_BEST_SCORE, " best_model_score "},
    {ROLE_SCORE, " metric "},
    {ROLE_METRIC, " eval_metric "},
    {ROLE_PROGRESS, " meta metadata __metadata__ extra_state train_iterator trainer trainer_state "
                    "train_state training_state progress "},
    {ROLE_MODULE, " _parameters _metadata "},
    {ROLE_OPTIMIZER, " param_groups exp_avg exp_avg_sq momentum_buffer opt_state "},
    {ROLE_STATE, " base_lrs _last_lr growth_factor log_history random_state torch_manual_seed "
                 "rng_state rng_states cpu per_device_train_batch_size "},
    {ROLE_MODEL, " state_dict net network module ema generator discriminator actor critic policy "
                 "agent student teacher encoder decoder backbone q_table shadow_params "},
    {ROLE_DATA, " x y data inputs input_ids attention_mask tokens images labels label targets "
                "target outputs logits probs probabilities scores features feats embeddings "
                "latents samples indices ids mean std mu sigma obs observations actions rewards "
                "results losses boxes "},
};

static bool is_among(const char *words, const char *word, size_t length) {
    for (const char *at = words; length && (at = memmem(at, strlen(at), word, length)); at++)
        if (at > words && at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

/* Whether a piece of the key between any of "._/-", without its last digits, is among the words. */
static bool has_piece(const char *key, const char *words) {
    for (size_t length; *key; key += length + (key[length] != '\0')) {
        size_t letters = length = strcspn(key, "._/-");
        while (letters && char_is_digit(key[letters - 1]))
            letters--;
        if (is_among(words, key, letters))
            return true;
    }
    return false;
}

key_role clue_role(const char *key) {
    char lower[160];
    size_t length = strlen(key);
    if (length >= sizeof lower || strchr(key, ' '))
        return ROLE_NONE;
    for (size_t i = 0; i <= length; i++)
        lower[i] = char_lower(key[i]);
    for (size_t i = 0; i < COUNT_OF(whole_keys); i++)
        if (is_among(whole_keys[i].words, lower, length))
            return whole_keys[i].role;
    if (has_piece(lower, " optimizer optimizers optimiser optim opt ") || strstr(lower, "exp_avg"))
        return ROLE_OPTIMIZER;
    if (has_piece(lower, " weight bias kernel w b theta coef ") || strstr(lower, "lora_"))
        return ROLE_PARAMETER;
    if (has_piece(lower, " pred preds prediction predictions logits labels targets "))
        return ROLE_DATA;
    if (has_piece(lower, " model weights params parameters net ") || strstr(lower, "state_dict"))
        return ROLE_MODEL;
    return ROLE_NONE;
}

void clues_add_array(clues *found, const char *name) {
    key_role role = clue_role(name);
    found->flags |= role == ROLE_PARAMETER || role == ROLE_MODEL ? CLUE_MODEL
                    : role == ROLE_OPTIMIZER                     ? CLUE_OPTIMIZER
                    : role == ROLE_DATA                          ? CLUE_DATA
                                                                 : CLUE_ARRAYS;
}

void clues_add_number(clues *found, key_role role, double number) {
    if (!(number >= 0 && number < 1e18))
        return;
    if (role == ROLE_MAIN_STEP || (role == ROLE_STEP && !found->step.known))
        found->step = known_int((int64_t)number);
    if (role == ROLE_EPOCH && !found->epoch.known)
        found->epoch = known_real(number);
}

void clues_conclude(const clues *found, checkpoint_contents *contents) {
    unsigned flags = found->flags;
    contents->kind = flags & CLUE_MODEL                      ? CONTENT_MODEL
                     : flags & (CLUE_OPTIMIZER | CLUE_STATE) ? CONTENT_STATE
                     : flags & CLUE_DATA                     ? CONTENT_DATA
                     : flags & CLUE_ARRAYS                   ? CONTENT_ARRAYS
                                                             : contents->kind;
    contents->has_optimizer |= (flags & CLUE_OPTIMIZER) != 0;
    contents->step = found->step.known ? found->step : contents->step;
    contents->epoch = found->epoch.known ? found->epoch : contents->epoch;
}
