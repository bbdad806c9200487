/* Files and folders on a disk. Error messages start with the path. */
#pragma once

#include "base/file.h"

/* The whole file, followed by a NUL that `size` does not count. */
bool file_read(Region *region, const char *path, Bytes *bytes, Error *error);
/* The same, but the file does not become a source (sources.h). */
bool file_read_to_replace(Region *region, const char *path, Bytes *bytes, Error *error);
/* Reads up to `size` bytes from the start of a regular file. Returns how many; 0 on a failure. */
size_t file_peek(const char *path, void *start, size_t size);
/* Creates the folder if need be. No file is replaced until all are written in full, and no source
 * ever is. */
bool files_write(Region *region, const char *folder, const OutputFile *files, int count,
                 Error *error);

bool path_exists(const char *path);
bool path_is_folder(const char *path);
/* Absolute, and through no link. NULL if there is no such file. */
const char *path_real(Region *region, const char *path);
bool paths_are_one_file(const char *a, const char *b);
/* The path of a file that a model refers to. NULL, with an error, if it is missing or leads out of
 * `folder`, whether by "..", by being absolute or through a link. */
const char *path_inside(Region *region, const char *folder, const char *name, Error *error);
/* The names in a folder, hidden ones included, sorted bytewise. */
bool folder_list(Region *region, const char *folder, Strings *names, Error *error);
/* Whether files can be written there, once it is created. Leaves nothing behind. */
bool folder_check_writable(Region *region, const char *folder, Error *error);
