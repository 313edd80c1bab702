"""Suits a figure to JupyterLab's dark theme, in the browser, since the kernel cannot see that."""

import zlib
from collections.abc import Sequence

from matplotlib.figure import Figure

_DARK = 'body[data-jp-theme-light="false"]'
_FILL = "display:block;margin:0;max-width:100%"


def style_for(figure: Figure, name: str = "") -> tuple[str, str]:
    """A class for the element around the picture, and its <style>.

    A layer over the picture swaps light and dark, and has a hole for each photograph.
    """
    holes = "".join(map(_hole, getattr(figure, "photographs", ())))
    is_light = sum(figure.get_facecolor()[:3]) > 1.5  # type: ignore[arg-type]
    name = name or f"crec-lab-{zlib.crc32(f'{holes}{is_light}'.encode()):x}"
    rules = f".{name}{{position:relative;width:fit-content;max-width:100%}}"
    if is_light:
        rules += (
            f'{_DARK} .{name}::after{{content:"";position:absolute;inset:0;pointer-events:none;'
            "backdrop-filter:invert(.93) hue-rotate(180deg);"
            f"clip-path:polygon(evenodd,0 0,100% 0,100% 100%,0 100%,0 0{holes})}}"
        )
    return name, f"<style>{rules}</style>"


def _hole(shares: Sequence[float]) -> str:
    x, y, w, h = shares
    corners = [(x, y), (x + w, y), (x + w, y + h), (x, y + h), (x, y), (0, 0)]
    return "".join(f",{left:.2%} {top:.2%}" for left, top in corners)


def as_html(figure: Figure, encoded_png: str) -> str:
    name, style = style_for(figure)
    image = f'<img style="{_FILL}" src="data:image/png;base64,{encoded_png}">'
    return f'{style}<div class="{name}">{image}</div>'
