/* Times calls of a C kernel with no Python in between. */
#include <stdint.h>
#include <time.h>

/* Integer and float arguments travel in separate registers, so one caller fits all kernels. */
typedef void kernel(int64_t, int64_t, int64_t, int64_t, int64_t, int64_t,
                    double, double, double, double);

struct call {
    int64_t i[6];
    double d[4];
};

int64_t nanoseconds(kernel *f, const struct call *calls, int64_t count) {
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (const struct call *c = calls; c < calls + count; c++)
        f(c->i[0], c->i[1], c->i[2], c->i[3], c->i[4], c->i[5], c->d[0], c->d[1], c->d[2], c->d[3]);
    clock_gettime(CLOCK_MONOTONIC, &end);
    return (end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec;
}
