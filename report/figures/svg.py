"""Adapting matplotlib's SVG for use as a file of its own, and inline in a page."""

from copy import deepcopy
from unicodedata import bidirectional
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from .style import INK

BACKGROUND = "background"  # the id of the figure's white rectangle
# For a reader who lacks the fonts that laid the chart out. Verdana is as wide as DejaVu Sans.
FALLBACK_FONTS = "Verdana, sans-serif"
MIRRORED = {"start": "end", "middle": "middle", "end": "start"}


def tidy(source: bytes, title: str) -> Element:
    """Parse an SVG and turn its styles into attributes.

    Unlike styles, attributes do not leak into a page, and its security policy does not block them.
    """
    root = ElementTree.fromstring(source)
    for parent in root.iter():
        parent[:] = [child for child in parent if _name(child) not in ("metadata", "style")]
    for element in root.iter():
        element.tag = _name(element)
        for declaration in filter(None, element.attrib.pop("style", "").split(";")):
            name, value = declaration.split(":", 1)
            element.set(name.strip(), value.strip())
        if target := element.attrib.pop("{http://www.w3.org/1999/xlink}href", None):
            element.set("xlink:href", target)
        if element.tag == "text":
            _as_in_the_png(element)
    root.attrib |= {
        "xmlns": "http://www.w3.org/2000/svg",
        "xmlns:xlink": "http://www.w3.org/1999/xlink",
        "stroke-linejoin": "round",
        "role": "img",
        "aria-label": title,
    }
    return root


def standalone(root: Element) -> str:
    return ElementTree.tostring(root, "unicode") + "\n"


def inline(root: Element, prefix: str) -> str:
    """The SVG for use in a page: with no background, the page's text colour, and unique ids."""
    root = deepcopy(root)
    for element in root.iter():
        element[:] = [child for child in element if child.get("id") != BACKGROUND]
        if element.tag == "g":
            element.attrib.pop("id", None)
        for name, value in element.items():
            if name in ("fill", "stroke") and value == INK:
                element.set(name, "currentColor")
            elif name == "id":
                element.set(name, f"{prefix}-{value}")
            elif name in ("xlink:href", "clip-path"):
                element.set(name, value.replace("#", f"#{prefix}-", 1))
    return ElementTree.tostring(root, "unicode")


def _as_in_the_png(text: Element) -> None:
    """Make SVG text match the PNG's: keep spaces, and take the direction from the first letter."""
    text.attrib.pop("white-space", None)
    text.set("xml:space", "preserve")
    text.set("font-family", f"{text.get('font-family')}, {FALLBACK_FONTS}")
    strong = (kind for kind in map(bidirectional, text.text or "") if kind in ("L", "R", "AL"))
    if next(strong, "L") != "L":
        text.set("direction", "rtl")
        text.set("text-anchor", MIRRORED[text.get("text-anchor", "start")])


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]
