/* A string that grows in a region. `data` is NUL-terminated; it may hold binary data too. */
#pragma once

#include "base/file.h"

typedef struct {
    Region *region;
    char *data;
    size_t length, capacity;
} Text;

Text text_new(Region *region);
void text_append(Text *text, const void *bytes, size_t length);
void text_add(Text *text, const char *string);
void text_format(Text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Moves it to where at least `more` bytes can follow. */
void text_grow(Text *text, size_t more);

static inline void text_put(Text *text, char c) {
    if (text->capacity - text->length < 2) text_grow(text, 1);
    char *end = text->data + text->length++;
    end[0] = c;
    end[1] = '\0';
}

/* 1234567 as "1,234,567". */
const char *with_commas(Region *region, int64_t number);
/* A copy of untrusted text that is valid UTF-8 and has no control characters. */
const char *printable(Region *region, const char *string);

bool starts_with(const char *text, const char *start);
bool ends_with(const char *text, const char *end);
/* Whether it is among the words of `list`, which spaces separate and which may be NULL. */
bool has_word(const char *list, const char *word);
/* The pieces between separators, empty ones included. */
Strings split_text(Region *region, const char *text, const char *separators);
/* Whether the whole text is a finite number; a whole one, perhaps with K, M or G for a power of
 * 1024. */
bool text_to_real(const char *text, double *value);
bool text_to_count(const char *text, double *value);
