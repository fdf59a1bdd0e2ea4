"""Any text as LaTeX that pdflatex compiles with no package."""

import string
import unicodedata

SIGNS = (
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # after \\ they would be its argument
    | {chr(code): " " for code in (*range(32), 127)}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        "≠": r"$\neq$",
    }
)
NAMES = r"""
\alpha \beta \gamma \delta \epsilon \zeta \eta \theta \iota \kappa \lambda \mu \nu \xi o \pi \rho \varsigma \sigma \tau
\upsilon \phi \chi \psi \omega
A B \Gamma \Delta E Z H \Theta I K \Lambda M N \Xi O \Pi P \Sigma T \Upsilon \Phi X \Psi \Omega
"""
LETTERS = "αβγδεζηθικλμνξοπρςστυφχψωΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΤΥΦΧΨΩ"
GREEK = {letter: f"${name}$" for letter, name in zip(LETTERS, NAMES.split(), strict=True)}
ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))


def escape(text: str) -> str:
    """A character that TeX's own fonts lack is given by its code point."""
    return "".join(map(_character, unicodedata.normalize("NFKC", text)))


def _character(character: str) -> str:
    if known := SIGNS.get(character) or GREEK.get(character):
        return known
    base, *marks = list(unicodedata.normalize("NFD", character))
    if len(marks) == 1 and marks[0] in ACCENTS and (base in string.ascii_letters or base in GREEK):
        return f"\\{ACCENTS[marks[0]]}{{{base}}}" if base.isascii() else GREEK[base]
    return character if character.isascii() else f"(U+{ord(character):04X})"
