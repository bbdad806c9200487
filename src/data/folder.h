/* The samples' files in a folder and its subfolders. */
#pragma once

#include "data/samples.h"

typedef enum { FOLDER_IMAGES, FOLDER_SOUNDS, FOLDER_LOGS, FOLDER_KINDS } FolderKind;

/* At least one path, sorted by name. Of several kinds, `kind` says which is preferred and is set to
 * the one that is taken. Logs are taken only if they are preferred. */
bool folder_samples(Region *region, const char *folder, FolderKind *kind, Strings *paths,
                    Error *error);
