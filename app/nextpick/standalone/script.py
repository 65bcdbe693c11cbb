"""Writes `predict.py`: the source of the functions that a model needs, gathered into one file."""

import ast
import inspect
from functools import cache
from importlib import import_module
from typing import NamedTuple

from nextpick.tasks import TASK_SPECS

SCRIPT_FILE = "predict.py"


class _Kind(NamedTuple):
    module: str
    encoder: str | None
    parse: str
    argument: str
    needs: str


_KINDS = {
    "text": _Kind("texts", "text_encoder", "str", "TEXT", "numpy onnxruntime tokenizers"),
    "image": _Kind("images", "image_encoder", "Path", "IMAGE", "numpy onnxruntime pillow"),
    "table": _Kind("tables", "row_encoder", "json.loads", """'{"column": value}'""", "numpy onnxruntime"),
    "vector": _Kind("runtime", None, "json.loads", "'[0.1, 0.2]'", "numpy onnxruntime"),
}
_TEMPLATE = '''"""Predicts with the model in this folder, and needs no network.

pip install {kind.needs}
{usage}

In Python, `predict` takes a list of such inputs and gives a label for each.
"""

import os

# onnxruntime reports to its maker unless this is set before its import.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

{imports}

{definitions}


FOLDER = Path(__file__).resolve().parent
predict = predictor(FOLDER, {label!r}, {encoder})

if __name__ == "__main__":
    main(predict, {kind.parse}, {usage!r})
'''


@cache
def script(inputs: str, task: str, *, beside: bool = False) -> str:
    """`inputs` is `text`, `image`, `table` or `vector`. With `beside`, further columns go with it."""
    kind, found = _KINDS[inputs], dict[str, str]()
    encoder = f"{kind.encoder}(FOLDER)" if kind.encoder else "list"
    needed = [(kind.module, kind.encoder), ("runtime", "predictor"), ("runtime", "main")]
    for wrapper in ["by_name"] * (inputs in ("text", "image")) + ["with_features"] * beside:
        encoder = f"{wrapper}(FOLDER, {encoder})"
        needed.append(("columns", wrapper))
    if beside:
        kind = kind._replace(parse="row_or_plain", argument=_KINDS["table"].argument)
        needed.append(("columns", kind.parse))
    for module, name in needed:
        if name is not None:
            _gather(f"{__package__}.{module}", name, found)
    imports = [source for source in found.values() if source.startswith(("import ", "from "))]
    return _TEMPLATE.format(
        kind=kind,
        usage=f"python {SCRIPT_FILE} {kind.argument} ...",
        imports="\n".join(sorted(imports, key=lambda line: (line.startswith("from"), line))),
        definitions=_spaced([source for source in dict.fromkeys(found.values()) if source not in imports]),
        label=TASK_SPECS[task].label,
        encoder=encoder,
    )


def _spaced(definitions: list[str]) -> str:
    constants = [source for source in definitions if not source.startswith(("def ", "class ", "@"))]
    return "\n\n\n".join(["\n".join(constants), *(one for one in definitions if one not in constants)])


def _gather(module: str, name: str, found: dict[str, str]) -> None:
    """Adds the name's source to `found`, after that of every name that it uses."""
    source, statements = _statements(module)
    node = statements.get(name)
    if node is None:
        return
    if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("nextpick."):
        _gather(node.module or "", name, found)
        return
    if isinstance(node, ast.Import | ast.ImportFrom):
        text = ast.unparse(node)
    else:
        first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
        text = "\n".join(source[first - 1 : node.end_lineno])
        for used in ast.walk(node) if name not in found else ():
            if isinstance(used, ast.Name) and statements.get(used.id) is not node:
                _gather(module, used.id, found)
    if found.setdefault(name, text) != text:
        raise RuntimeError(f"Two modules that {SCRIPT_FILE} is made of define {name}.")


@cache
def _statements(module: str) -> tuple[list[str], dict[str, ast.stmt]]:
    """A module's lines, and the statement that binds each of its names."""
    source, statements = inspect.getsource(import_module(module)), dict[str, ast.stmt]()
    for node in ast.parse(source).body:
        match node:
            case ast.Import(names):
                statements |= {one.asname or one.name: ast.Import([one]) for one in names}
            case ast.ImportFrom(origin, names):
                statements |= {one.asname or one.name: ast.ImportFrom(origin, [one], 0) for one in names}
            case ast.FunctionDef(name) | ast.ClassDef(name) | ast.AnnAssign(ast.Name(name)):
                statements[name] = node
            case ast.Assign([target]):
                statements |= {one.id: node for one in ast.walk(target) if isinstance(one, ast.Name)}
    return source.split("\n"), statements
