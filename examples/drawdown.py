"""The deepest fall of a price from an earlier peak, and the day on which it bottomed out.

terna run examples/drawdown.py '[100,120,90,130,80,95]'
"""


def drawdown(prices):
    peak, worst, day = prices[0], 0, 0
    for i, price in enumerate(prices):
        peak = max(peak, price)
        if peak - price > worst:
            worst, day = peak - price, i
    return worst, day
