"""What DVB-S2 and S2X carry on white noise: the mark that an adaptive link is held against.

The figures are those of ETSI EN 302 307-1, table 13, and EN 302 307-2, table 20a. They are for
normal frames with no pilots, and an ideal receiver. Modes that another one beats are left out.
"""

# fmt: off
MODES = (  # the least Es/N0 in dB, and the bits a symbol
    (-2.85, 0.435), (-2.35, 0.490), (-2.03, 0.568), (-1.24, 0.656), (-0.30, 0.789), (0.22, 0.889),
    (1.00, 0.989), (1.45, 1.089), (2.23, 1.188), (3.10, 1.322), (4.03, 1.487), (4.68, 1.587),
    (4.73, 1.647), (5.13, 1.714), (5.50, 1.780), (5.97, 1.972), (6.55, 2.105), (6.84, 2.193),
    (7.41, 2.370), (8.10, 2.458), (8.38, 2.525), (8.43, 2.635), (8.97, 2.637), (9.27, 2.746),
    (9.71, 2.856), (10.21, 2.967), (10.65, 3.077), (11.03, 3.166), (11.10, 3.292), (11.61, 3.300),
    (11.75, 3.510), (12.17, 3.621), (12.73, 3.703), (13.05, 3.841), (13.64, 3.952), (13.98, 4.206),
    (14.81, 4.339), (15.47, 4.603), (15.87, 4.735), (16.55, 4.937), (16.98, 5.066), (17.24, 5.242),
    (18.10, 5.417), (18.59, 5.593), (18.84, 5.769), (19.57, 5.901),
)
# fmt: on


def dvb_s2x_bits(esn0_db: float) -> float:
    """Return the bits a symbol of the best mode that works at `esn0_db`, or 0 if none does.

    >>> dvb_s2x_bits(10)
    2.856
    """
    return max((bits for least_db, bits in MODES if least_db <= esn0_db), default=0.0)
