/* Compresses made-up text at every level, expands it again, and prints the checksums. */
#include <stdio.h>
#include <string.h>
#include <zlib.h>

enum { SIZE = 1 << 21 };
static unsigned char text[SIZE], packed[2 * SIZE], unpacked[SIZE];

int main(void) {
    unsigned state = 1;
    for (int at = 0; at < SIZE;) {
        state = state * 1664525 + 1013904223;
        /* Low numbers, and so their words, are the most common. */
        unsigned word = ((state >> 20) >> (state >> 8) % 8) * 2654435761u;
        for (int left = 2 + word % 7; left >= 0 && at < SIZE; left--, word /= 13)
            text[at++] = left ? 'a' + word % 26 : ' ';
    }
    for (int level = 1; level <= 9; level++) {
        uLongf packed_size = sizeof packed, size = sizeof unpacked;
        if (compress2(packed, &packed_size, text, SIZE, level) != Z_OK ||
            uncompress(unpacked, &size, packed, packed_size) != Z_OK || memcmp(text, unpacked, SIZE))
            return 1;
        printf("%lu %lx %lx\n", packed_size, crc32(0, packed, packed_size), adler32(1, text, size));
    }
}
