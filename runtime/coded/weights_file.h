/* A weights file is a header of WEIGHTS_FILE_HEADER bytes, then the program's constants. Numbers
 * are little-endian.
 *
 *     0  "INGOTWTS"        12  the constants' size     24  CRC-32 of the constants
 *     8  the version, 1    16  the program's mark      28  zeros
 *                              (8 bytes)
 */
#pragma once

#include "../portable/core.h"

#define WEIGHTS_FILE_MAGIC "INGOTWTS"
#define WEIGHTS_FILE_VERSION 1
#define WEIGHTS_FILE_HEADER 64

enum {
    WEIGHTS_FILE_SOUND,
    WEIGHTS_FILE_UNKNOWN,
    WEIGHTS_FILE_OTHER_VERSION,
    WEIGHTS_FILE_OTHER_PROGRAM,
    WEIGHTS_FILE_DAMAGED,
    WEIGHTS_FILE_MISALIGNED
};

/* As zlib's, four bits at a time. */
INLINE uint32_t weights_file_crc(const uint8_t *bytes, size_t size) {
    static const uint32_t table[16] = {0x00000000, 0x1db71064, 0x3b6e20c8, 0x26d930ac,
                                       0x76dc4190, 0x6b6b51f4, 0x4db26158, 0x5005713c,
                                       0xedb88320, 0xf00f9344, 0xd6d6a3e8, 0xcb61b38c,
                                       0x9b64c2b0, 0x86d3d2d4, 0xa00ae278, 0xbdbdf21c};
    uint32_t crc = 0xffffffffu;
    for (size_t i = 0; i < size; i++) {
        crc ^= bytes[i];
        crc = table[crc & 15] ^ crc >> 4;
        crc = table[crc & 15] ^ crc >> 4;
    }
    return ~crc;
}

INLINE uint32_t weights_file_word(const uint8_t *at) {
    return at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

/* `size` may be more than the file's, as a flash partition's is. */
INLINE int weights_file_check(const uint8_t *file, size_t size, uint64_t mark, uint32_t bytes,
                              uint32_t alignment) {
    if (size < WEIGHTS_FILE_HEADER || memcmp(file, WEIGHTS_FILE_MAGIC, 8) != 0)
        return WEIGHTS_FILE_UNKNOWN;
    if (weights_file_word(file + 8) != WEIGHTS_FILE_VERSION) return WEIGHTS_FILE_OTHER_VERSION;
    if (weights_file_word(file + 12) != bytes || weights_file_word(file + 16) != (uint32_t)mark ||
        weights_file_word(file + 20) != mark >> 32)
        return WEIGHTS_FILE_OTHER_PROGRAM;
    if (size - WEIGHTS_FILE_HEADER < bytes ||
        weights_file_word(file + 24) != weights_file_crc(file + WEIGHTS_FILE_HEADER, bytes))
        return WEIGHTS_FILE_DAMAGED;
    return (uintptr_t)file % alignment ? WEIGHTS_FILE_MISALIGNED : WEIGHTS_FILE_SOUND;
}
