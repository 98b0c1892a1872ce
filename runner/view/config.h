/* Settings, a parsed file and the table of keys, for people and as JSON. */
#pragma once

#include "config/keys.h"
#include "config/settings.h"
#include "config/source.h"
#include "view/style.h"

void config_view_settings(buffer *out, const view_style *style, const settings *s);
json_t *config_view_settings_json(const settings *s);
/* Of a key that comes twice, both show the last value. */
void config_view_source(buffer *out, const config_source *file);
json_t *config_view_source_json(const config_source *file);
/* Every key for NULL, else that key or that group of keys, as in "gpu". False if there is none. */
bool config_view_keys(buffer *out, const view_style *style, const char *topic);
/* What follows a key's name there: " = TYPE  (default: VALUE)". */
void config_view_key_form(buffer *out, const key_spec *key);
/* The lines that close that list. */
extern const char config_view_key_rules[];
