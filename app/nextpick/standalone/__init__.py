"""What an exported `predict.py` is made of. The service and `nextpick.load` run the same functions.

They may use only the standard library, NumPy, onnxruntime, `tokenizers` and Pillow, and must import names
from other modules of nextpick with `from ... import`, so that `script` can follow them.
"""
