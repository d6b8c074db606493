"""Turns a grey image black and white in place, and counts the white pixels.

terna run examples/threshold.py random:uint8:480x640 level=200 --save image=white.npy
"""


def threshold(image, level=127):
    white = 0
    for row in image:
        for x in range(len(row)):
            white += row[x] > level
            row[x] = 255 if row[x] > level else 0
    return white
