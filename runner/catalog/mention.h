/* What the log says of a file, near where it stood when the file was begun. */
#pragma once

#include "catalog/surveyor.h"

typedef enum { MENTION_NONE, MENTION_SAVED, MENTION_FETCHED } mention;

mention mention_of(const surveyor *s, const catalog_entry *entry);
