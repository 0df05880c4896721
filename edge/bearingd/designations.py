"""What an ISO designation says of a bearing's inside.

It fixes the type, the bore and the outside diameter. Makers choose the elements' size and number, but within narrow
limits: an element takes about half of the section between those diameters, and a cage can hold only so many.
"""

import math
import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from bearingd.catalogue import plain_designation

SIZE_STEPS = 15  # over a type's range of element sizes: the orders then lie under 2% apart


class Design(NamedTuple):
    """The limits within which makers build a bearing."""

    kind: str
    size: tuple[float, float]  # an element's diameter: over the section in a type, over the pitch diameter in a bearing
    fill: tuple[float, float]  # the share of the pitch circle that a row of elements covers
    angles_deg: tuple[float, ...] = (0.0,)

    def geometries(self) -> Iterator[tuple[int, float, float, float]]:
        """The elements, their diameter, a pitch diameter of 1, and the contact angle."""
        smallest, largest = self.size
        for step in range(SIZE_STEPS):
            size = smallest + (largest - smallest) * step / (SIZE_STEPS - 1)
            fewest, most = (fill * math.pi / size for fill in self.fill)
            for elements in range(math.ceil(fewest), math.floor(most) + 1):
                yield from ((elements, size, 1.0, angle) for angle in self.angles_deg)


# By what comes before the bore's code. Its last digit is the diameter series.
_TYPES = {
    r"6[023489]|6[23][023]|61[89]|160": Design("deep-groove ball", (0.53, 0.67), (0.53, 0.64)),
    r"7[0234]|719|QJ[23]": Design("angular-contact ball", (0.53, 0.69), (0.68, 0.95), (15, 25, 40)),
    r"[35][23]": Design("double-row angular-contact ball", (0.5, 0.66), (0.55, 0.88), (30,)),
    r"[12][23]": Design("self-aligning ball", (0.42, 0.6), (0.6, 0.86), (12,)),
    r"N(?:UP|[UJFN])?(?:[234]|[13]0|2[23])": Design("cylindrical roller", (0.45, 0.6), (0.66, 0.92)),
    r"2(?:13|2[23]|3[0129]|4[01])": Design("spherical roller", (0.41, 0.63), (0.68, 0.94), (11,)),
    r"3(?:0[23]|2[0239]|3[012])": Design("tapered roller", (0.38, 0.57), (0.72, 0.95), (14,)),
    r"313": Design("tapered roller", (0.38, 0.57), (0.72, 0.95), (29,)),
}
_SMALL_BORES_MM = (10, 12, 15, 17)  # for the codes 00 to 03; any other is a fifth of the bore
_BORES_MM = (10, 12, 15, 17, 20, 25, 30, 35, 40, 45, 50, 60, 70, 80, 90, 100, 120, 150, 200, 300, 500)
_OUTSIDES_MM = {  # ISO 15, by diameter series
    "8": (19, 21, 24, 26, 32, 37, 42, 47, 52, 58, 65, 78, 90, 100, 115, 125, 150, 190, 250, 380, 620),
    "9": (22, 24, 28, 30, 37, 42, 47, 55, 62, 68, 72, 85, 100, 110, 125, 140, 165, 210, 280, 420, 670),
    "0": (26, 28, 32, 35, 42, 47, 55, 62, 68, 75, 80, 95, 110, 125, 140, 150, 180, 225, 310, 460, 720),
    "1": (28, 30, 33, 37, 44, 52, 62, 68, 75, 80, 85, 100, 120, 130, 150, 165, 200, 250, 340, 500, 830),
    "2": (30, 32, 35, 40, 47, 52, 62, 72, 80, 85, 90, 110, 125, 140, 160, 180, 215, 270, 360, 540, 920),
    "3": (35, 37, 42, 47, 52, 62, 72, 80, 90, 100, 110, 130, 150, 170, 190, 215, 260, 320, 420, 620, 1030),
    "4": (37, 42, 52, 62, 72, 80, 90, 100, 110, 120, 130, 150, 180, 200, 225, 250, 310, 380, 480, 710, 1220),
}
_BORE = r"(?P<code>[0-8]\d|9[0-6])(?:(?!\d)|2[RZN])|/(?P<mm>[1-9]\d{1,3})(?!\d)"  # as in 62052RS, and in 230/500


def design_of(name: str) -> Design | None:
    """None unless the name is that of a radial bearing of the ISO plan."""
    text = re.sub(r"^([A-Z]+) ", r"\1", plain_designation(name))
    for prefix, design in _TYPES.items():
        if match := re.match(rf"(?P<series>{prefix})(?:{_BORE})", text):
            code = int(match["code"] or 0)
            bore_mm = int(match["mm"] or (_SMALL_BORES_MM[code] if code < len(_SMALL_BORES_MM) else 5 * code))
            section = _section(match["series"][-1], bore_mm)
            return design._replace(size=(design.size[0] * section, design.size[1] * section))
    return None


def _section(series: str, bore_mm: int) -> float:
    """The height between the bore and the outside, over the pitch diameter."""
    bore_mm = min(max(bore_mm, _BORES_MM[0]), _BORES_MM[-1])
    place = max(bisect_left(_BORES_MM, bore_mm), 1)
    (below, above), (lesser, greater) = _BORES_MM[place - 1 : place + 1], _OUTSIDES_MM[series][place - 1 : place + 1]
    outside_mm = lesser + (greater - lesser) * (bore_mm - below) / (above - below)
    return (outside_mm - bore_mm) / (outside_mm + bore_mm)
