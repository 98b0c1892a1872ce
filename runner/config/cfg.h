/* libconfig's syntax, flattened: groups give the dots, a list of plain values is joined by commas,
 * and the items of any other list are numbered from 0. */
#pragma once

#include "config/source.h"

/* `text` is UTF-8 with "\n" line ends. */
bool cfg_parse(const char *name, const char *text, config_source *out, errinfo *err);
bool cfg_opens_group(const char *text);
