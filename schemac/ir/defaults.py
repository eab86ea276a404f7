"""The default values of arguments."""

from types import MappingProxyType

from attrs import field, frozen


@frozen
class Constant:
    """A default written as a word, such as `Mean`, `strided` or `float32`."""

    name: str

    @property
    def type_name(self) -> str:
        """Returns the name of the schema type that this constant is a value of."""
        return "ScalarType" if self.name in DTYPE_CONSTANTS else OTHER_CONSTANTS[self.name]


Literal = bool | int | float | complex | str | Constant | None


@frozen
class Default:
    """An argument's default value, with its spelling so that the schema prints back exactly as it was written."""

    text: str
    value: Literal | tuple[Literal, ...] = field(eq=False)


# Maps each constant that is not a dtype to its schema type.
OTHER_CONSTANTS = MappingProxyType({"Mean": "int", "strided": "Layout", "contiguous_format": "MemoryFormat"})

_DTYPE_WORDS = {
    "Bool": "bool",
    "Byte": "uint8",
    "Char": "int8",
    "Short": "int16 short",
    "Int": "int32 int",
    "Long": "int64 long",
    "Half": "float16 half",
    "BFloat16": "bfloat16",
    "Float": "float32 float",
    "Double": "float64 double",
    "ComplexHalf": "complex32 chalf",
    "ComplexFloat": "complex64 cfloat complex",
    "ComplexDouble": "complex128 cdouble",
}
_SELF_NAMED_DTYPES = (
    *(f"Float8_{form}" for form in ("e5m2", "e5m2fnuz", "e4m3fn", "e4m3fnuz", "e8m0fnu")),
    *("Float4_e2m1fn_x2", "QInt8", "QInt32", "QUInt8", "QUInt4x2", "QUInt2x4"),
    *(f"Bits{form}" for form in ("1x8", "2x4", "4x2", "8", "16")),
    *(f"UInt{bits}" for bits in (*range(1, 8), 16, 32, 64)),
    *(f"Int{bits}" for bits in range(1, 8)),
)
# Maps each word that names a dtype in a schema to its member of at::ScalarType.
DTYPE_CONSTANTS = MappingProxyType(
    {word: member for member, words in _DTYPE_WORDS.items() for word in words.split()}
    | {member.lower(): member for member in _SELF_NAMED_DTYPES}
)
