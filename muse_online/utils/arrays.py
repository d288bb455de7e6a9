"""Array type aliases. pydantic serialises the annotated ones to JSON as base64-encoded .npy data."""

import base64
import io
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import GetPydanticSchema
from pydantic_core import core_schema


def _encode_array(array: NDArray[Any]) -> str:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return base64.b64encode(buffer.getvalue()).decode()


def _decode_array(encoded: str) -> Any:
    return np.load(io.BytesIO(base64.b64decode(encoded)))


_NPY_SCHEMA = GetPydanticSchema(
    lambda *_: core_schema.no_info_plain_validator_function(
        _decode_array, serialization=core_schema.plain_serializer_function_ser_schema(_encode_array)
    )
)

FloatArray = Annotated[NDArray[np.floating[Any]], _NPY_SCHEMA]
ComplexArray = NDArray[np.complexfloating[Any, Any]]
IntArray = Annotated[NDArray[np.integer[Any]], _NPY_SCHEMA]
BoolArray = NDArray[np.bool_]
RecordArray = Annotated[NDArray[Any], _NPY_SCHEMA]
"""A structured array."""
