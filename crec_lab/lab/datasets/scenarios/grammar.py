"""The scenes' expressions by their sort of clue, and in German and Spanish."""

import re

from crec_lab.errors import InputError

LANGUAGES = ("English", "German", "Spanish")
CLUES = ("position", "colour", "size", "relation")

_NOUNS = {
    "person": ("der Mensch", "la persona"),
    "bicycle": ("das Fahrrad", "la bicicleta"),
    "car": ("das Auto", "el coche"),
    "bus": ("der Bus", "el autobús"),
    "airplane": ("das Flugzeug", "el avión"),
    "boat": ("das Boot", "el barco"),
    "traffic light": ("die Ampel", "el semáforo"),
    "tree": ("der Baum", "el árbol"),
    "signpost": ("der Wegweiser", "la señal"),
    "cat": ("die Katze", "el gato"),
    "dog": ("der Hund", "el perro"),
    "horse": ("das Pferd", "el caballo"),
    "cow": ("die Kuh", "la vaca"),
    "bird": ("der Vogel", "el pájaro"),
    "umbrella": ("der Schirm", "el paraguas"),
    "suitcase": ("der Koffer", "la maleta"),
    "glasses": ("die Brille", "las gafas"),
    "ball": ("der Ball", "la pelota"),
    "racket": ("der Schläger", "la raqueta"),
    "dumbbell": ("die Hantel", "la pesa"),
    "bottle": ("die Flasche", "la botella"),
    "cup": ("die Tasse", "la taza"),
    "spoon": ("der Löffel", "la cuchara"),
    "apple": ("der Apfel", "la manzana"),
    "carrot": ("die Karotte", "la zanahoria"),
    "pizza": ("die Pizza", "la pizza"),
    "chair": ("der Stuhl", "la silla"),
    "couch": ("das Sofa", "el sofá"),
    "bed": ("das Bett", "la cama"),
    "tv": ("der Fernseher", "el televisor"),
    "laptop": ("der Laptop", "el portátil"),
    "phone": ("das Handy", "el móvil"),
    "sink": ("das Waschbecken", "el lavabo"),
    "blender": ("der Mixer", "la licuadora"),
    "fan": ("der Ventilator", "el ventilador"),
    "book": ("das Buch", "el libro"),
    "clock": ("die Uhr", "el reloj"),
    "scissors": ("die Schere", "las tijeras"),
}
# X is the target's noun and Y its neighbour's, with its article. The ending in brackets is the
# one for el, la or las.
_PHRASES = {
    "left X": ("position", "linke X", "X de la izquierda"),
    "leftmost X": ("position", "X ganz links", "X más a la izquierda"),
    "X on the left": ("position", "X links", "X a la izquierda"),
    "right X": ("position", "rechte X", "X de la derecha"),
    "rightmost X": ("position", "X ganz rechts", "X más a la derecha"),
    "X on the right": ("position", "X rechts", "X a la derecha"),
    "top X": ("position", "obere X", "X de arriba"),
    "highest X": ("position", "oberste X", "X de más arriba"),
    "X at the top": ("position", "X oben", "X de arriba"),
    "bottom X": ("position", "untere X", "X de abajo"),
    "lowest X": ("position", "unterste X", "X de más abajo"),
    "X at the bottom": ("position", "X unten", "X de abajo"),
    "red X": ("colour", "rote X", "X roj[o|a|as]"),
    "orange X": ("colour", "orangefarbene X", "X naranja"),
    "green X": ("colour", "grüne X", "X verd[e|e|es]"),
    "blue X": ("colour", "blaue X", "X azu[l|l|les]"),
    "purple X": ("colour", "violette X", "X morad[o|a|as]"),
    "black X": ("colour", "schwarze X", "X negr[o|a|as]"),
    "X in red": ("colour", "X in Rot", "X de color rojo"),
    "X in orange": ("colour", "X in Orange", "X de color naranja"),
    "X in green": ("colour", "X in Grün", "X de color verde"),
    "X in blue": ("colour", "X in Blau", "X de color azul"),
    "X in purple": ("colour", "X in Violett", "X de color morado"),
    "X in black": ("colour", "X in Schwarz", "X de color negro"),
    "biggest X": ("size", "größte X", "X más grand[e|e|es]"),
    "largest X": ("size", "größte X", "X más grand[e|e|es]"),
    "smallest X": ("size", "kleinste X", "X más pequeñ[o|a|as]"),
    "X just left of Y": ("relation", "X direkt links neben Y", "X justo a la izquierda de Y"),
    "X just right of Y": ("relation", "X direkt rechts neben Y", "X justo a la derecha de Y"),
    "X just above Y": ("relation", "X direkt über Y", "X justo encima de Y"),
    "X just below Y": ("relation", "X direkt unter Y", "X justo debajo de Y"),
}
_ENDING_OF = {"el": 1, "la": 2, "las": 3}
_DATIVES = {"der Mensch": "dem Menschen", "der": "dem", "das": "dem", "die": "der"}


def clue_of(text: str, noun: str) -> str:
    return _PHRASES[_parse(text, noun)[0]][0]


def translate(text: str, noun: str, language: str) -> str:
    phrase, neighbour = _parse(text, noun)
    if not (column := LANGUAGES.index(language)):
        return text
    article, target = _NOUNS[noun][column - 1].split()
    other = _NOUNS[neighbour][column - 1] if neighbour else ""
    other = re.sub("^(der Mensch|der|das|die)", lambda found: _DATIVES[found[0]], other)
    said = _PHRASES[phrase][column].replace("X", target).replace("Y", other)
    said = re.sub(r"\[(\w+)\|(\w+)\|(\w+)]", lambda found: found[_ENDING_OF[article]], said)
    return f"{article} {said}".replace(" de el ", " del ")


def _parse(text: str, noun: str) -> tuple[str, str]:
    """The key of _PHRASES, and the neighbour's noun if there is one."""
    phrase, neighbour = text.removeprefix("the "), ""
    if found := re.fullmatch(r"(.+ just .+) the (.+)", phrase):
        phrase, neighbour = f"{found[1]} Y", found[2]
    phrase = re.sub(rf"\b{re.escape(noun)}\b", "X", phrase)
    if phrase not in _PHRASES or noun not in _NOUNS or (neighbour and neighbour not in _NOUNS):
        raise InputError(
            f"The tasks 'languages' and 'clues' need the built-in scenes, and {text!r} is not in "
            "their grammar. Leave out --data, or choose other tasks."
        )
    return phrase, neighbour
