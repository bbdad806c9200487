#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

Text text_new(Region *region) {
    enum { FIRST_CAPACITY = 64 };
    return (Text){region, NEW_ARRAY(region, char, FIRST_CAPACITY), 0, FIRST_CAPACITY};
}

void text_grow(Text *text, size_t more) {
    text->capacity = 2 * text->length + more + 1;
    text->data = memcpy(NEW_ARRAY(text->region, char, text->capacity), text->data, text->length);
}

void text_append(Text *text, const void *bytes, size_t length) {
    if (length >= text->capacity - text->length) text_grow(text, length);
    if (length) memcpy(text->data + text->length, bytes, length);
    text->length += length;
    text->data[text->length] = '\0';
}

void text_add(Text *text, const char *string) {
    text_append(text, string, strlen(string));
}

void text_format(Text *text, const char *format, ...) {
    for (;;) {
        va_list arguments;
        va_start(arguments, format);
        size_t room = text->capacity - text->length;
        int length = vsnprintf(text->data + text->length, room, format, arguments);
        va_end(arguments);
        if (length < 0) region_exhausted(text->region);
        if ((size_t)length < room) {
            text->length += (size_t)length;
            return;
        }
        text_grow(text, (size_t)length);
    }
}

const char *with_commas(Region *region, int64_t number) {
    if (number > -1000 && number < 1000) return region_format(region, "%d", (int)number);
    int group = (int)(number % 1000);
    return region_format(region, "%s,%03d", with_commas(region, number / 1000),
                         group < 0 ? -group : group);
}

/* The length of the printable UTF-8 character at `s`, or 0. */
static size_t printable_length(const unsigned char *s) {
    if (s[0] < 0x80) return s[0] >= ' ' && s[0] != 0x7f;
    static const uint32_t least[] = {0, 0, 0xa0, 0x800, 0x10000};
    size_t length = s[0] >= 0xf8 ? 0 : s[0] >= 0xf0 ? 4 : s[0] >= 0xe0 ? 3 : s[0] >= 0xc0 ? 2 : 0;
    uint32_t code = s[0] & (0x7fu >> length);
    for (size_t i = 1; i < length; i++) {
        if ((s[i] & 0xc0) != 0x80) return 0;
        code = code << 6 | (s[i] & 0x3fu);
    }
    return code < least[length] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000) ? 0
                                                                                        : length;
}

const char *printable(Region *region, const char *string) {
    char *copy = region_string(region, string, strlen(string));
    for (char *c = copy; *c;) {
        size_t length = printable_length((unsigned char *)c);
        if (length)
            c += length;
        else
            *c++ = '?';
    }
    return copy;
}

bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

bool ends_with(const char *text, const char *end) {
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

bool has_word(const char *list, const char *word) {
    for (const char *at = list; at && *at; at += strspn(at, " ")) {
        size_t length = strcspn(at, " ");
        if (length == strlen(word) && strncmp(at, word, length) == 0) return true;
        at += length;
    }
    return false;
}

bool text_to_real(const char *text, double *value) {
    char *end;
    *value = strtod(text, &end);
    return end != text && !end[strspn(end, " ")] && isfinite(*value);
}

bool text_to_count(const char *text, double *value) {
    static const char units[] = "KkMmGg";
    char *end;
    *value = strtod(text, &end);
    if (end == text) return false;
    end += strspn(end, " ");
    const char *unit = *end ? strchr(units, *end) : NULL;
    if (unit) {
        *value = floor(ldexp(*value, 10 * ((int)(unit - units) / 2 + 1)));
        end += 1 + (end[1] == 'i');
    }
    return !end[*end == 'B' || *end == 'b'] && *value == floor(*value);
}

Strings split_text(Region *region, const char *text, const char *separators) {
    Strings pieces = {0};
    for (;; text++) {
        size_t length = strcspn(text, separators);
        LIST_PUSH(region, pieces, region_string(region, text, length));
        text += length;
        if (!*text) return pieces;
    }
}
