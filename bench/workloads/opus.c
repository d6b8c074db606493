/* Encodes and decodes a made-up sound at rates that use SILK, CELT and both, and prints hashes. */
#include <math.h>
#include <opus.h>
#include <stdio.h>

enum { RATE = 48000, FRAME = 960, FRAMES = 500 };
static opus_int16 sound[FRAMES][FRAME][2];

static unsigned mix(unsigned hash, const void *data, int size) {
    for (int i = 0; i < size; i++) hash = (hash ^ ((const unsigned char *)data)[i]) * 16777619;
    return hash;
}

static int transcode(int application, int bitrate) {
    OpusEncoder *encoder = opus_encoder_create(RATE, 2, application, 0);
    OpusDecoder *decoder = opus_decoder_create(RATE, 2, 0);
    opus_encoder_ctl(encoder, OPUS_SET_BITRATE(bitrate));
    unsigned packets = 1, samples = 1;
    for (int frame = 0; frame < FRAMES; frame++) {
        unsigned char packet[1500];
        opus_int16 decoded[FRAME][2];
        int size = opus_encode(encoder, sound[frame][0], FRAME, packet, sizeof packet);
        int is_lost = frame % 37 == 36;
        if (size < 0 || opus_decode(decoder, is_lost ? 0 : packet, size, decoded[0], FRAME, 0) < 0)
            return 1;
        packets = mix(packets, packet, size);
        samples = mix(samples, decoded, sizeof decoded);
    }
    printf("%d %x %x\n", bitrate, packets, samples);
    opus_encoder_destroy(encoder);
    opus_decoder_destroy(decoder);
    return 0;
}

int main(void) {
    unsigned noise = 1;
    double phase = 0;
    for (int i = 0; i < FRAMES * FRAME; i++) {
        double voice = 0, loudness = fabs(sin(i * 2e-4)) * (i % 60000 < 45000);
        phase += 0.02 + 0.008 * sin(i * 5e-5);
        for (int harmonic = 1; harmonic <= 4; harmonic++) voice += sin(harmonic * phase) / harmonic;
        for (int channel = 0; channel < 2; channel++) {
            noise = noise * 1664525 + 1013904223;
            sound[i / FRAME][i % FRAME][channel] = loudness * voice * (9000 + 6000 * channel) + (noise >> 23);
        }
    }
    return transcode(OPUS_APPLICATION_VOIP, 12000) || transcode(OPUS_APPLICATION_VOIP, 32000) ||
           transcode(OPUS_APPLICATION_AUDIO, 128000);
}
