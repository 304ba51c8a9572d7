"""Form fields. They check only the form of a value. The actions check its meaning, for the API as well."""

import re
from collections.abc import Iterable
from typing import Any

from django import forms
from django.core.validators import RegexValidator
from django.db.models import QuerySet
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from caching.errors import WarmsetError
from hub.errors import Forbidden
from hub.models import Role, Team, User

_BARE_NUMBER = r"(?i)^[\d\s.,_]*\d[\d\s.,_]*(/\s*s(ec)?|ps)?$"


class _TextWithSuggestions(forms.TextInput):
    """A text input with a `<datalist>` of suggestions."""

    def __init__(self, suggestions: Iterable[str], attrs: dict[str, str]) -> None:
        super().__init__(attrs)
        self._suggestions = list(suggestions)

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        if not self._suggestions:
            return super().render(name, value, attrs, renderer)
        options = format_html_join("", '<option value="{}">', ((text,) for text in self._suggestions))
        field = super().render(name, value, {**(attrs or {}), "list": f"list_{name}"}, renderer)
        return format_html('{}<datalist id="list_{}">{}</datalist>', field, name, options)


def text(label: str, hint: str = "", *, suggest: Iterable[str] = (), limit: int = 250, **options: Any) -> forms.Field:
    widget = _TextWithSuggestions(suggest, {"autocomplete": "off", "autocapitalize": "none", "spellcheck": "false"})
    return forms.CharField(label=label, help_text=hint, max_length=limit, widget=widget, **options)


def optional(label: str, hint: str = "", **options: Any) -> forms.Field:
    return text(label, hint, required=False, **options)


def size(label: str, hint: str = "", **options: Any) -> forms.Field:
    return _with_unit(label, hint, "%(value)sGB or %(value)sTB", **options)


def duration(label: str, hint: str = "", **options: Any) -> forms.Field:
    return _with_unit(label, hint, "%(value)sd for days or %(value)sh for hours", **options)


def rate(label: str, hint: str = "", **options: Any) -> forms.Field:
    return _with_unit(label, hint, "200MB/s or 2Gbit/s", **options)


def _with_unit(label: str, hint: str, examples: str, **options: Any) -> forms.Field:
    """Refuse a bare number. The actions would take it as bytes or seconds, which a person at a form seldom means."""
    message = f"Add a unit, as in {examples}."
    return text(label, hint, validators=[RegexValidator(_BARE_NUMBER, message, inverse_match=True)], **options)


def lines(label: str, hint: str = "", *, rows: int = 2, most: int = 1000, **options: Any) -> forms.Field:
    def check_count(typed: str) -> None:
        if (count := len(filled_lines(typed))) > most:
            raise forms.ValidationError(f"Give at most {most:,} lines. This has {count:,}.")

    options["validators"] = [check_count]
    widget = forms.Textarea({"rows": rows, "spellcheck": "false"})
    return forms.CharField(label=label, help_text=hint, required=False, widget=widget, **options)


def secret(label: str, hint: str = "", *, kind: str = "new-password", **options: Any) -> forms.Field:
    widget = forms.PasswordInput({"autocomplete": kind})
    return forms.CharField(label=label, help_text=hint, max_length=8000, widget=widget, **options)


def choice(label: str, choices: Iterable[str] | dict[str, str], hint: str = "", **options: Any) -> forms.Field:
    pairs = choices if isinstance(choices, dict) else {name: name for name in choices}
    return forms.ChoiceField(label=label, choices=pairs, help_text=hint, required="" not in pairs, **options)


def flag(label: str, hint: str = "", **options: Any) -> forms.Field:
    return forms.BooleanField(label=label, help_text=hint, required=False, **options)


def refusal_of(form: forms.Form) -> WarmsetError:
    """Return a form's errors as one, for a request that is not answered with the form."""
    return WarmsetError(
        "invalid_request", " ".join(f"{form[name].label}: {why[0]}" for name, why in form.errors.items())
    )


def names(rows: QuerySet) -> list[str]:
    return list(rows.values_list("name", flat=True))


def own_team(user: User, **options: Any) -> forms.Field:
    if teams := names(Team.objects.with_role(user, Role.MEMBER)):
        return choice("Team", teams, **options)
    raise Forbidden("For this you need the role member in a team. Ask one of its owners.")


def filled_lines(typed: str) -> list[str]:
    return [line for line in re.split(r"\r\n|\n|\r", typed) if line.strip()]
