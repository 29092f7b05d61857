"""YAML with its lines. Values stay text for the schema to judge, so `no` and `007` are fine names."""

from dataclasses import dataclass, field
from typing import Any

import yaml

from faultgraph.errors import InputError

MAX_BYTES = 1_000_000
MAX_VALUES = 200_000  # counted as aliases unfold
HINTS = {
    b"\n\t": "Indent with spaces, not tabs.",
    "\N{NO-BREAK SPACE}".encode(): "Replace its non-breaking spaces by plain ones.",
    b"```": "Remove the lines of backticks around it.",
}
Keys = tuple[str | int, ...]


class _Loader(yaml.composer.Composer, yaml.CSafeLoader):
    """libyaml parses ten times as fast. Python still builds the tree, so that deep nesting is no crash."""

    def __init__(self, raw: bytes) -> None:
        yaml.CSafeLoader.__init__(self, raw)
        yaml.composer.Composer.__init__(self)


@dataclass
class Document:
    origin: str
    content: Any = None
    lines: dict[Keys, int] = field(default_factory=dict)

    @classmethod
    def parse(cls, raw: bytes, origin: str) -> "Document":
        if len(raw) > MAX_BYTES:
            raise InputError(f"{origin} is over {MAX_BYTES:,} bytes, which no plant file needs.")
        document = cls(origin)
        try:
            root = yaml.compose(raw, _Loader)
            document.content = root and document._unfolded(root, ())
        except yaml.reader.ReaderError as error:
            line = raw.count(b"\n", 0, error.position) + 1
            raise InputError(
                f"{origin}, line {line}: this is not UTF-8 text. Save the file as UTF-8."
            ) from None
        except yaml.MarkedYAMLError as error:
            line = (mark.line + 1) if (mark := error.problem_mark) else 1
            hint = next(
                (hint for sign, hint in HINTS.items() if sign in raw), "Check its indentation and brackets."
            )
            raise InputError(f"{origin}, line {line}: this is not YAML ({error.problem}). {hint}") from None
        except RecursionError:
            raise InputError(f"{origin} is nested too deeply, or holds itself through an alias.") from None
        return document

    def place(self, keys: Keys) -> str:
        """The file and the line that come nearest to `keys`."""
        line = next((self.lines[keys[:n]] for n in range(len(keys), 0, -1) if keys[:n] in self.lines), None)
        return f"{self.origin}, line {line}" if line else self.origin

    def _unfolded(self, node: yaml.Node, keys: Keys) -> Any:
        if len(self.lines) > MAX_VALUES:
            raise InputError(f"{self.origin} unfolds to over {MAX_VALUES:,} values. Use fewer aliases.")
        self.lines.setdefault(keys, node.start_mark.line + 1)
        if isinstance(node, yaml.ScalarNode):
            return None if node.tag.endswith(":null") else node.value
        if isinstance(node, yaml.SequenceNode):
            return [self._unfolded(item, (*keys, number)) for number, item in enumerate(node.value)]
        mapping: dict[str, Any] = {}
        for key_node, value in node.value:
            key, line = str(key_node.value).strip(), key_node.start_mark.line + 1
            if key in mapping:
                raise InputError(f'{self.place((*keys, key))}: "{key}" comes again on line {line}. Keep one.')
            self.lines[*keys, key] = line
            mapping[key] = self._unfolded(value, (*keys, key))
        merged = mapping.pop("<<", None)
        for other in merged if isinstance(merged, list) else [merged]:
            mapping = other | mapping if isinstance(other, dict) else mapping
        return mapping
