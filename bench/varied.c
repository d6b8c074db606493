/* The kernels of varied.py, with the same arguments in the same order.
 *
 * Semantics are strict IEEE: build with -ffp-contract=off and without -ffast-math.
 */
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

/* ---- R: select recurrences ---- */

int64_t earliest_stamp_i64(const int64_t *restrict stamps, int64_t n) {
    int64_t best = INT64_MAX, at = -1;
    for (int64_t i = 0; i < n; i++)
        if (stamps[i] < best) { best = stamps[i]; at = i; }
    return at;
}

int64_t argmax_down_i16(const int16_t *restrict a, int64_t n) {
    int32_t best = -32769;
    int64_t at = -1;
    for (int64_t i = n - 1; i >= 0; i--) {
        at = a[i] > best ? i : at;
        best = a[i] > best ? a[i] : best;
    }
    return at;
}

int32_t cheapest_in_stock(const float *restrict price, const uint16_t *restrict stock,
                          const int32_t *restrict ids, int64_t n) {
    float best = 1e30f;
    int32_t choice = -1;
    for (int64_t i = 0; i < n; i++) {
        if (stock[i] == 0) continue;
        if (price[i] > 0)
            if (!(price[i] >= best)) { best = price[i]; choice = ids[i]; }
    }
    return choice;
}

int64_t argmin_read_back_f64(const double *restrict a, int64_t n) {
    int64_t k = 0;
    for (int64_t i = 1; i < n; i++)
        if (a[k] > a[i]) k = i;
    return k;
}

void peak_in_slot_u32(const uint32_t *restrict a, uint32_t *restrict peak, int64_t n) {
    for (int64_t i = 0; i < n; i++)
        if (a[i] > peak[0]) peak[0] = a[i];
}

int64_t extent_i8(const int8_t *restrict a, int64_t n) {
    int8_t lo = 127, hi = -128;
    for (int64_t i = 0; i < n; i++) {
        lo = a[i] < lo ? a[i] : lo;
        hi = a[i] > hi ? a[i] : hi;
    }
    return hi - lo;
}

float second_smallest_f32(const float *restrict a, int64_t n) {
    float first = INFINITY, second = INFINITY;
    for (int64_t i = 0; i < n; i++) {
        if (a[i] < first) { second = first; first = a[i]; }
        else if (a[i] < second) second = a[i];
    }
    return second;
}

int32_t closest_value_i32(const int32_t *restrict a, int64_t target, int64_t n) {
    int64_t gap = INT64_C(1) << 62;
    int32_t value = 0;
    for (int64_t i = 0; i < n; i++) {
        int64_t d = llabs(a[i] - target);
        if (d <= gap) { gap = d; value = a[i]; }
    }
    return value;
}

int64_t largest_step_f64(const double *restrict a, int64_t n) {
    double previous = 0, step = 0;
    int64_t at = 0;
    for (int64_t i = 0; i < n; i++) {
        if (a[i] - previous > step) { step = a[i] - previous; at = i; }
        previous = a[i];
    }
    return at;
}

int64_t flagged_parity_u32(const uint32_t *restrict words, const uint8_t *restrict flags,
                           int64_t n) {
    uint32_t parity = 0;
    int64_t count = 0;
    for (int64_t i = 0; i < n; i++) {
        if (!(flags[i] & 4)) continue;
        parity ^= words[i];
        count++;
    }
    return parity + count;
}

int64_t common_prefix_u8(const uint8_t *restrict a, const uint8_t *restrict b, int64_t n) {
    int64_t i = 0;
    while (i < n && a[i] == b[i]) i++;
    return i;
}

bool is_sorted_f64(const double *restrict a, int64_t n) {
    for (int64_t i = 1; i < n; i++)
        if (a[i - 1] > a[i]) return false;
    return true;
}

/* n frames of two samples. */
int64_t left_channel_peak_i16(const int16_t *restrict samples, int64_t n) {
    int peak = 0;
    for (int64_t i = 0; i < 2 * n; i += 2)
        peak = abs(samples[i]) > peak ? abs(samples[i]) : peak;
    return peak;
}

float last_valid_f32(const float *restrict a, int64_t n) {
    float value = 0;
    for (int64_t i = 0; i < n; i++)
        value = a[i] == a[i] ? a[i] : value;
    return value;
}

void row_argmax_f32(const float *restrict scores, int32_t *restrict labels, int64_t columns,
                    int64_t n) {
    for (int64_t i = 0; i < n; i++) {
        const float *row = scores + i * columns;
        float best = row[0];
        int64_t label = 0;
        for (int64_t j = 1; j < columns; j++)
            if (row[j] > best) { best = row[j]; label = j; }
        labels[i] = label;
    }
}

int64_t farthest_point_f64(const double *restrict xyz, int64_t n) {
    double far = -1;
    int64_t at = -1;
    for (int64_t i = 0; i < n; i++) {
        const double *p = xyz + 3 * i;
        double d = p[0] * p[0] + p[1] * p[1] + p[2] * p[2];
        if (far < d) { far = d; at = i; }
    }
    return at;
}

int64_t count_blanks_u8(const uint8_t *restrict text, int64_t n) {
    int64_t blanks = 0;
    for (int64_t i = 0; i < n; i++)
        blanks += text[i] == 32 || (9 <= text[i] && text[i] <= 13);
    return blanks;
}

int64_t summary_u16(const uint16_t *restrict a, int64_t *restrict out, int64_t n) {
    int lo = 65536, hi = -1;
    int64_t lo_at = -1, hi_at = -1, total = 0;
    for (int64_t i = 0; i < n; i++) {
        total += a[i];
        if (a[i] < lo) { lo = a[i]; lo_at = i; }
        if (a[i] >= hi) { hi = a[i]; hi_at = i; }
    }
    out[0] = lo_at;
    out[1] = hi_at;
    return total;
}

/* ---- E: element-wise selects ---- */

void mix_i16(const int16_t *restrict a, const int16_t *restrict b, int16_t *restrict out,
             int64_t n) {
    for (int64_t i = 0; i < n; i++) {
        int v = a[i] + b[i];
        out[i] = v > 32767 ? 32767 : v < -32768 ? -32768 : v;
    }
}

void to_upper_u8(uint8_t *restrict text, int64_t n) {
    for (int64_t i = 0; i < n; i++)
        if (97 <= text[i] && text[i] <= 122) text[i] -= 32;
}

void quantise_f32(const float *restrict a, uint8_t *restrict out, float scale, int64_t n) {
    for (int64_t i = 0; i < n; i++) {
        float v = a[i] * scale;
        out[i] = v >= 255 ? 255 : v > 0 ? (int)v : 0;
    }
}

void fill_nan_f64(double *restrict a, double fill, int64_t n) {
    for (int64_t i = 0; i < n; i++)
        if (isnan(a[i])) a[i] = fill;
}

int64_t positions_i32(const int32_t *restrict a, int64_t *restrict out, int64_t lo, int64_t hi,
                      int64_t n) {
    int64_t k = 0;
    for (int64_t i = 0; i < n; i++)
        if (lo <= a[i] && a[i] < hi) out[k++] = i;
    return k;
}

int64_t strip_blanks_u8(const uint8_t *restrict text, uint8_t *restrict out, int64_t n) {
    int64_t k = 0;
    for (int64_t i = 0; i < n; i++)
        if (text[i] > 32) out[k++] = text[i];
    return k;
}

void grade_i32(const int32_t *restrict score, uint8_t *restrict out, int64_t n) {
    for (int64_t i = 0; i < n; i++) {
        if (score[i] >= 90) out[i] = 'A';
        else if (score[i] >= 75) out[i] = 'B';
        else if (score[i] >= 50) out[i] = 'C';
        else out[i] = 'F';
    }
}

void look_up_f32(const float *restrict table, const int32_t *restrict keys, float *restrict out,
                 int64_t size, int64_t n) {
    for (int64_t i = 0; i < n; i++)
        out[i] = 0 <= keys[i] && keys[i] < size ? table[keys[i]] : -1;
}

void smooth_f32(const float *restrict a, float *restrict out, int64_t n) {
    for (int64_t i = 0; i < n; i++)
        out[i] = 0.25f * a[i > 0 ? i - 1 : 0] + 0.5f * a[i] + 0.25f * a[i < n - 1 ? i + 1 : n - 1];
}

void huber_f64(const double *restrict a, const double *restrict b, double *restrict out,
               double delta, int64_t n) {
    for (int64_t i = 0; i < n; i++) {
        double r = fabs(a[i] - b[i]);
        out[i] = r <= delta ? 0.5 * r * r : delta * (r - 0.5 * delta);
    }
}

void green_screen_u8(const uint8_t *restrict rgb, uint8_t *restrict alpha, int64_t n) {
    for (int64_t i = 0; i < n; i++) {
        uint8_t r = rgb[3 * i], g = rgb[3 * i + 1], b = rgb[3 * i + 2];
        alpha[i] = g > 100 && g > r && g > b ? 0 : 255;
    }
}

/* a is not negative, so C's remainder is Python's. */
void guarded_mod_i32(const int32_t *restrict a, const int32_t *restrict b, int32_t *restrict out,
                     int64_t n) {
    for (int64_t i = 0; i < n; i++)
        if (b[i] > 0) out[i] = a[i] % b[i];
}

/* ---- S: scalar loops where select versus branch matters ---- */

void stock_level_i64(const int64_t *restrict changes, int64_t *restrict out, int64_t n) {
    int64_t level = 0;
    for (int64_t i = 0; i < n; i++) {
        level += changes[i];
        if (level < 0) level = 0;
        out[i] = level;
    }
}

void hysteresis_f32(const float *restrict a, bool *restrict out, float lo, float hi, int64_t n) {
    bool on = false;
    for (int64_t i = 0; i < n; i++) {
        if (on && a[i] < lo) on = false;
        else if (!on && a[i] > hi) on = true;
        out[i] = on;
    }
}

int64_t intersect_i64(const int64_t *restrict a, const int64_t *restrict b, int64_t *restrict out,
                      int64_t n) {
    int64_t i = 0, j = 0, k = 0;
    while (i < n && j < n) {
        if (a[i] < b[j]) i++;
        else if (a[i] > b[j]) j++;
        else { out[k++] = a[i++]; j++; }
    }
    return k;
}

int64_t longest_run_f64(const double *restrict a, int64_t n) {
    int64_t run = 0, longest = 0;
    for (int64_t i = 0; i < n; i++) {
        run = a[i] > 0 ? run + 1 : 0;
        if (run > longest) longest = run;
    }
    return longest;
}

/* A complete decision tree of depth 8, in heap order. */
void tree_walk_f32(const float *restrict splits, const float *restrict xs,
                   uint8_t *restrict leaves, int64_t n) {
    for (int64_t i = 0; i < n; i++) {
        int64_t node = 0;
        while (node < 255) node = xs[i] < splits[node] ? 2 * node + 1 : 2 * node + 2;
        leaves[i] = node - 255;
    }
}

void histogram_f64(const double *restrict a, int64_t *restrict counts, int64_t n) {
    for (int64_t i = 0; i < n; i++) {
        if (a[i] < 0) counts[0]++;
        else if (a[i] < 1) counts[1 + (int64_t)(a[i] * 62)]++;
        else counts[63]++;
    }
}

/* ---- B: loops with no select ---- */

double dot_f64(const double *restrict a, const double *restrict b, int64_t n) {
    double total = 0;
    for (int64_t i = 0; i < n; i++) total += a[i] * b[i];
    return total;
}

void axpy_f32(const float *restrict x, float *restrict y, float scale, int64_t n) {
    for (int64_t i = 0; i < n; i++) y[i] += scale * x[i];
}

int64_t sum_u8(const uint8_t *restrict a, int64_t n) {
    int64_t total = 0;
    for (int64_t i = 0; i < n; i++) total += a[i];
    return total;
}

void prefix_sum_i64(int64_t *restrict a, int64_t n) {
    for (int64_t i = 1; i < n; i++) a[i] += a[i - 1];
}

int64_t rolling_hash_u8(const uint8_t *restrict text, int64_t n) {
    int64_t h = 0;
    for (int64_t i = 0; i < n; i++) h = (h * 257 + text[i]) % 1000000007;
    return h;
}

void softplus_f64(const double *restrict a, double *restrict out, int64_t n) {
    for (int64_t i = 0; i < n; i++) out[i] = log1p(exp(a[i]));
}

void transpose_f32(const float *restrict a, float *restrict out, int64_t side, int64_t n) {
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j < side; j++) out[j * side + i] = a[i * side + j];
}

void matmul_f64(const double *restrict a, const double *restrict b, double *restrict c,
                int64_t side, int64_t n) {
    for (int64_t i = 0; i < n; i++)
        for (int64_t k = 0; k < side; k++)
            for (int64_t j = 0; j < side; j++) c[i * side + j] += a[i * side + k] * b[k * side + j];
}
