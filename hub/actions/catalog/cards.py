"""Editing a dataset's card, the Markdown page that describes it."""

from django.db import transaction

from hub.actions import audit
from hub.errors import Conflict
from hub.models import Card, Dataset, Role, Team, User
from hub.reads import cards


@transaction.atomic
def set_card(actor: User, name: str, text: str, revision: int | None = None) -> Card:
    """Save the card. If `revision` is given and someone has saved a newer one, raise Conflict instead."""
    text = cards.cleaned(text)
    dataset = Dataset.objects.visible_to(actor).named(name)
    actor.require_role(dataset.team, Role.MEMBER, "edit a card")
    front_matter = cards.front_matter(text)
    Team.objects.lock(dataset.team_id)
    card = Card.objects.filter(dataset=dataset).first() or Card(dataset=dataset, revision=0)
    if card.revision and revision not in (None, card.revision):
        detail = f"{card.updated_by.username} saved this card while you were editing. Read theirs before replacing it."
        raise Conflict("card_changed", detail, revision=card.revision)
    card.text, card.title, card.revision, card.updated_by = text, front_matter.title, card.revision + 1, actor
    card.keywords = "".join(f"\n{tag.lower()}" for tag in front_matter.tags) + "\n"
    card.folded = Card.fold(text)
    card.save()
    audit.record(actor, "dataset.card", dataset, revision=card.revision)
    return card
