"""Mathematics and prose as a small tree, apart from how each format writes it. Users' text is only ever in Words."""

import ast
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import TypeAlias

Number: TypeAlias = Fraction | float | int
Piece: TypeAlias = "str | Words | Over | Power | Compound | tuple[Piece, ...]"

_LONGEST_FRACTION = 10**9
_OPERATORS = {ast.Add: " + ", ast.Sub: " − ", ast.Mult: " × "}


@dataclass(frozen=True)
class Words:
    tokens: Sequence[str]


@dataclass(frozen=True)
class Over:
    top: Piece
    bottom: Piece


@dataclass(frozen=True)
class Power:
    base: Piece
    exponent: Piece


@dataclass(frozen=True)
class Compound:
    """Terms with operators between them, which need brackets wherever a single term is due."""

    pieces: tuple[Piece, ...]


@dataclass(frozen=True)
class Heading:
    text: Piece


@dataclass(frozen=True)
class Paragraph:
    text: Piece


@dataclass(frozen=True)
class Equation:
    sides: Sequence[tuple[str, Piece]]  # Each with the relation that leads to it; the first has none.


Step: TypeAlias = Heading | Paragraph | Equation


def say(*pieces: Piece) -> Paragraph:
    return Paragraph(pieces)


def equation(*sides: Piece, value: Number | None = None) -> Equation:
    """Sides that are equal, and then the value as a reduced fraction and as a decimal, less any that repeat."""
    related = [("=", side) for side in sides]
    if value is not None:
        related += [("=", number(value))] * is_short(value)
        related += [("=" if is_short(value) and Fraction(decimal(value)) == value else "≈", decimal(value))]
    return Equation([side for i, side in enumerate(related) if i == 0 or side[1] != related[i - 1][1]])


def joined(pieces: Iterable[Piece], separator: str) -> tuple[Piece, ...]:
    return tuple(part for piece in pieces for part in (separator, piece))[1:]


def product(pieces: Sequence[Piece]) -> Piece:
    return Compound(joined(pieces, " × ")) if len(pieces) > 1 else pieces[0]


def applied(symbol: str, tokens: Sequence[str], given: Sequence[str] = ()) -> Piece:
    """As in C(i am) or P(am | i)."""
    return (f"{symbol}(", Words(tokens), *((" | ", Words(given)) if given else ()), ")")


def is_short(value: Number) -> bool:
    return isinstance(value, int) or (isinstance(value, Fraction) and value.denominator < _LONGEST_FRACTION)


def log10(value: Number) -> float:
    """Also of a fraction too small for a float."""
    numerator, denominator = value.as_integer_ratio()
    return math.log10(numerator) - math.log10(denominator) if value else -math.inf


def decimal(value: Number, digits: int = 4) -> str:
    """To so many significant digits, with an exponent only where it is tiny."""
    numerator, denominator = value.as_integer_ratio()
    rounded = Decimal(f"{Decimal(numerator) / denominator:.{digits - 1}e}").normalize()
    if abs(value) >= 10**digits:
        return str(round(value))
    return f"{rounded:e}" if 0 < abs(rounded) < 1e-6 else f"{rounded:f}"


def signed(value: float) -> str:
    """To four decimals, as logarithms and perplexities are shown."""
    return f"{value + 0:.4f}".replace("-", "−").replace("inf", "∞")


def number(value: Number) -> Piece:
    """Exact where that can be read, and otherwise a decimal."""
    if not is_short(value):
        return decimal(value)
    numerator, denominator = value.as_integer_ratio()
    return str(numerator) if denominator == 1 else Over(str(numerator), str(denominator))


def fraction_text(value: Fraction) -> str:
    """Through Decimal, since str refuses an integer of thousands of digits."""
    return f"{Decimal(value.numerator):f}" + f"/{Decimal(value.denominator):f}" * (value.denominator != 1)


def fill_in(formula: str, names: Mapping[str, Piece]) -> Piece:
    """A method's formula, which is written as Python, with something put in for each name."""

    def build(node: ast.expr, in_product: bool = False) -> Piece:
        match node:
            case ast.Name(name):
                return names.get(name, name)
            case ast.Call(ast.Name(function), arguments):
                return (f"{function}(", *joined(map(build, arguments), ", "), ")")
            case ast.BinOp(left, ast.Div(), right):
                return Over(build(left), build(right))
            case ast.BinOp(left, ast.Pow(), right):
                return Power(build(left), build(right))
            case ast.BinOp(left, operator, right):
                is_product = isinstance(operator, ast.Mult)
                terms = Compound((build(left, is_product), _OPERATORS[type(operator)], build(right, is_product)))
                return ("(", terms, ")") if in_product and not is_product else terms
        return ast.unparse(node)

    return build(ast.parse(formula, mode="eval").body)
