"""Reading a page's form as a browser would."""

from dataclasses import dataclass, field
from html.parser import HTMLParser


@dataclass
class Field:
    kind: str  # An input's type, or select or textarea.
    value: str = ""
    required: bool = False
    options: list = field(default_factory=list)


class Form(HTMLParser):
    """The first form that posts, within the page's main part."""

    def __init__(self, page):
        super().__init__()
        self.fields, self.action, self._open, self._inside = {}, None, None, False
        self.feed(page.rpartition("<main")[2])

    def values(self):
        """Return what the browser would send."""
        return {name: f.value for name, f in self.fields.items() if f.value or f.kind != "checkbox"}

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        if tag == "form" and self.action is None and ("hx-post" in attrs or attrs.get("method") == "post"):
            self.action, self._inside = attrs.get("hx-post") or attrs.get("action", ""), True
        elif self._inside and tag == "option" and self._open:
            self._open.options.append(attrs["value"])
            if "selected" in attrs or len(self._open.options) == 1:
                self._open.value = attrs["value"]
        elif self._inside and tag in ("input", "select", "textarea") and attrs.get("name"):
            kind = attrs.get("type", "text") if tag == "input" else tag
            value = "on" * ("checked" in attrs) if kind == "checkbox" else attrs.get("value") or ""
            self.fields[attrs["name"]] = found = Field(kind, value, "required" in attrs)
            self._open = None if tag == "input" else found

    def handle_data(self, data):
        if self._open and self._open.kind == "textarea":
            self._open.value = data.removeprefix("\n")

    def handle_endtag(self, tag):
        self._open = None if tag in ("select", "textarea") else self._open
        self._inside = self._inside and tag != "form"
