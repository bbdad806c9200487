/* Reads the little-endian, unaligned records of Core ML's binary files.
 * Reading past the end sets `failed`, and gives zeros from then on. */
#pragma once

#include "base/file.h"

typedef struct {
    Bytes rest;
    bool failed;
} Cursor;

Bytes cursor_take(Cursor *cursor, uint64_t size);
uint64_t cursor_number(Cursor *cursor, unsigned bytes);
float cursor_float(Cursor *cursor);
uint64_t cursor_varint(Cursor *cursor);
/* A 64-bit length, then that many bytes. */
Bytes cursor_string(Cursor *cursor);
/* A 64-bit count of records, each of at least `record_bytes`, that the rest of the file can hold.
 */
int cursor_count(Cursor *cursor, size_t record_bytes);
