"""Writes the Python that trains a saved run again."""

from typing import Any

from crec_lab.lab.method_names import METHODS
from crec_lab.lab.runs.record import CodeRecord, DataRecord


def call_for(
    code: CodeRecord, data: DataRecord, options: dict[str, Any], keywords: dict[str, Any]
) -> str:
    """Every setting and option is spelt out, since a later release may have other defaults."""
    source = {name: repr(value) for name, value in data["source"].items() if value is not None}
    if data["extractor"].get("name") == "function":
        source["features"] = data["extractor"].get("function", "your_function")
    method = code["method"]
    if method not in code["sources"]:
        kind = code["lab_classes"][0]
        method = next(name for name in METHODS if METHODS[name][0].__name__ == kind)
    values = {name: code["values"].get(name, repr(value)) for name, value in options.items()}
    values |= {name: repr(value) for name, value in keywords.items()}
    attributes = [name for name in code["values"] if name not in options]
    return "\n".join(
        [
            "import crec_lab\n",
            *(f"# This needs {name}, as in run.code['sources']." for name in code["sources"]),
            *(f"# The instance also had the attribute {name}." for name in attributes),
            "benchmark = crec_lab.load_benchmark(",
            *(f"    {name}={value}," for name, value in source.items()),
            f")\nrun = crec_lab.run(\n    {method!r},\n    benchmark,",
            *(f"    {name}={value}," for name, value in values.items()),
            ")\n",
        ]
    )
