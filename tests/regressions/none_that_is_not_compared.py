# None raised in items that the comparison never reached, or that held a number.
def kernel(n):
    w = None
    if n:
        w = 0.5
    return min((0, w), (0, 0)), (0, (None,)) < (n, (1,))


def arguments():
    return (2,)
