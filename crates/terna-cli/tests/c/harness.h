/* Runs a generated loop on many lengths and kinds of data, and prints a hash of all it did. */
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>

enum { ROOM = 1 << 16, PAGE = 1 << 16, SLOTS = 3 };
static uint64_t hash, state;
static char *slots[SLOTS];

static void note_bits(uint64_t bits) { hash = (hash ^ bits) * 0x100000001b3 + (hash >> 29); }

/* IEEE leaves the payload of a NaN open, but not the sign of a zero. */
static void note_float(double x) {
    union { double x; uint64_t bits; } pun = {x != x ? 0.125 : x};
    note_bits(pun.bits);
}

#define NOTE(x) _Generic((x), float: note_float, double: note_float, default: note_bits)(x)

static uint64_t draw(void) {
    state = state * 6364136223846793005 + 1442695040888963407;
    return state ^ state >> 32;
}

static int64_t integer(int pattern, int at) {
    switch (pattern) {
    case 0: return draw();
    case 1: return (int64_t)(draw() % 5) - 2;
    case 2: return at / 3 - 20;
    case 3: return 100 - at + (int64_t)(draw() % 9);
    default: return draw() % 60 ? 1 : (int64_t)(draw() % 200) - 100;
    }
}

static double real(int pattern, int at) {
    static const double awkward[] = {0.0, -0.0, NAN, INFINITY, -INFINITY, 1.0, -0.0, 0.0};
    if (pattern == 0) return (int32_t)draw() / 1e6;
    return pattern == 1 ? awkward[draw() % 8] : integer(pattern, at) / 2.0;
}

/* Room for an array that touches an unmapped page, at its end or at its start. */
static void *place(int slot, size_t bytes, int at_end) {
    if (!slots[slot]) {
        slots[slot] = (char *)mmap(0, ROOM + 2 * PAGE, 0, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + PAGE;
        mprotect(slots[slot], ROOM, PROT_READ | PROT_WRITE);
    }
    return slots[slot] + (at_end ? ROOM - bytes : 0);
}

#define FILL(p, count, pattern)        \
    for (int i = 0; i < (count); i++)  \
    p[i] = _Generic(p[0], float: real, double: real, default: integer)(pattern, i)

/* `a` has `stride * n + 1` elements. If `overlaps`, `out` is at times a part of it. */
#define CHECK(loop, A, B, stride, overlaps)                                          \
    __attribute__((optnone, noinline)) static void check_##loop(void) {              \
        static const int lengths[] = {0, 1, 3, 8, 31, 64, 65, 130, 257, 700, 2100};  \
        hash = state = 1;                                                            \
        for (int run = 0; run < 55; run++) {                                         \
            int n = lengths[run % 11], size = stride * n + 1, pattern = run / 11;    \
            A *a = place(0, size * sizeof *a, run % 4);                              \
            B *b = place(1, n * sizeof *b, run % 4);                                 \
            A *out = overlaps && run % 3 ? a + run % 2 : place(2, n * sizeof *out, run % 4); \
            FILL(out, n, 2);                                                         \
            FILL(a, size, pattern);                                                  \
            FILL(b, n, run % 5);                                                     \
            loop(a, b, out, a[size / 2], n);                                         \
            for (int i = 0; i < n; i++) NOTE(out[i]);                                \
        }                                                                            \
        printf(#loop " %016llx\n", (unsigned long long)hash);                        \
        fflush(stdout);                                                              \
    }
