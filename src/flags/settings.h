/* From the flags that were given to Options. No room below this one sees a flag's text. */
#pragma once

#include "flags/flag.h"

typedef struct Setting {
    const Flag *flag;
    const char *value;
    struct Setting *next;
} Setting;

/* By its name or an alias. NULL if there is none. */
const Flag *flag_find(const char *name);
/* Whether the value is one that the flag takes. */
bool setting_check(Region *region, const Setting *setting, Error *error);
/* The latest value, or NULL. */
const char *settings_get(const Setting *first, const Flag *flag);
/* The result lies wholly in the region. NULL if the flags break a rule of the command. */
Options *settings_parse(Region *region, const Setting *first, const char *command, Error *error);
