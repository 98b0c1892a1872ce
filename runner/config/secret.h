/* Keeps passwords and tokens out of files and messages that are made to be passed on. */
#pragma once

#include "config/settings.h"

#define SECRET_MASK "(hidden)"

/* By its words: HF_TOKEN, db.password and apiKey do; max_tokens, eos_token and sort_key do not. */
bool secret_is_name(const char *name);
/* Adds the values in the settings that are secret: those of such keys, what follows such an option
 * in a command, and a URL's credentials, keys and signatures. Also those in the environment. */
void secret_collect(const settings *s, strvec *secrets);
/* A copy without the known secrets, and without what looks like one where it stands. NULL for
 * NULL. */
char *secret_hide(const char *text, const strvec *secrets);
/* The same, with the secrets of those settings. */
char *secret_hide_for(const settings *s, const char *text);
/* The same for one setting's value. */
char *secret_hide_setting(const settings_entry *entry, const strvec *secrets);
