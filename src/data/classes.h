/* Classes that the data gives by name. Their numbers are their places among the model's names. */
#pragma once

#include "data/array.h"

/* The numbers of `names`, as [count, 1]. Returns the place of the first name that is none of the
 * `classes`, or -1. */
int classes_number(Region *region, Strings classes, Strings names, Array *numbers);
/* For each file of a folder, the name of the subfolder that it lies in. */
bool classes_of_files(Region *region, const char *folder, Strings files, Strings *names,
                      Error *error);
