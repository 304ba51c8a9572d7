"""Routes for experiments and their bindings."""

from typing import Any

from rest_framework import serializers

from hub.actions.runs import experiments
from hub.api.base import Input, PageQuery, TextMap, View, operation, optional, page, page_of, text
from hub.api.paging import Cursors, Page
from hub.models import Experiment
from hub.reads.experiments import Readiness, readiness


class ExperimentSerializer(serializers.Serializer):
    name = serializers.CharField(source="experiment.full_name")
    cluster = serializers.CharField(source="experiment.visible_cluster.name", allow_null=True)
    data = serializers.SerializerMethodField(help_text="References by alias, as typed.")  # type: ignore[assignment]
    state = serializers.CharField(
        help_text="Of the input that is furthest from ready: a placement's state, `missing`, `unavailable` or `cold`. "
        "With no input, `unbound`."
    )
    missing = serializers.SerializerMethodField(help_text="For each alias that must be bound again, the cause.")
    warnings = serializers.ListField(child=serializers.CharField(), help_text="Other reasons why runs may be refused.")
    archived_at = serializers.DateTimeField(source="experiment.archived_at", allow_null=True)

    def get_data(self, found: Readiness) -> dict[str, str]:
        bindings = (bound.binding for bound in found.inputs)
        return {each.alias: each.ref for each in bindings if each.readable and not each.dataset.deleted_at}

    def get_missing(self, found: Readiness) -> dict[str, str]:
        return {bound.binding.alias: bound.problem for bound in found.inputs if bound.problem}


class ExperimentsQuery(PageQuery):
    archived = serializers.BooleanField(default=False, help_text="List the archived ones, instead of the others.")


class ClusterChoiceInput(Input):
    cluster = optional(help_text="Defaults to the experiment's, then `default_cluster`, then the only cluster.")
    default_cluster = optional()


class BindInput(ClusterChoiceInput):
    name = text(help_text="team/name. It is created if need be.")
    data = TextMap(child=text(), help_text="References by alias.")  # type: ignore[assignment]


class CloneInput(Input):
    experiment = text(help_text="The one to copy.")
    name = text(help_text="team/name. It must be new.")
    data = TextMap(child=text(), default=dict, help_text="Aliases to add or replace.")  # type: ignore[assignment]
    cluster = optional()


class ExperimentInput(Input):
    name = text()


class UnbindInput(ExperimentInput):
    alias = text()


class RenameInput(ExperimentInput):
    new_name = text(help_text="With or without the team, which stays the same.")
    free_old_names = serializers.BooleanField(default=False, help_text="Runs then no longer find it by those.")


class ExperimentView(View):
    def detailed(self, experiment: Experiment) -> Readiness:
        return readiness(self.actor, [Experiment.objects.detailed_for(self.actor).get(id=experiment.id)])[0]


class Experiments(ExperimentView):
    @operation("list_experiments", query=ExperimentsQuery, reply=page_of(ExperimentSerializer))
    def get(self, archived: bool, **paging: int) -> Any:
        """List the experiments that you may see."""
        found = Experiment.objects.visible_to(self.actor).filter(archived_at__isnull=not archived)

        def read(cursors: Cursors) -> dict[str, Any]:
            listed = page(found.detailed_for(self.actor), **paging).read(cursors)
            return listed | {"results": readiness(self.actor, listed["results"])}

        return Page(read)

    @operation("bind", body=BindInput, reply=ExperimentSerializer)
    def post(self, **fields: Any) -> Readiness:
        """Bind versions to an experiment's aliases, and start warming them.

        Other aliases stay as they are. A tag is resolved again each time a run starts.
        """
        return self.detailed(experiments.bind(self.actor, **fields))


class Clone(ExperimentView):
    @operation("clone_experiment", body=CloneInput, reply=ExperimentSerializer, status=201)
    def post(self, experiment: str, **fields: Any) -> Readiness:
        """Copy an experiment onto other versions or another cluster, and start warming them."""
        return self.detailed(experiments.clone(self.actor, experiment, **fields))


class Unbind(ExperimentView):
    @operation("unbind", body=UnbindInput, reply=ExperimentSerializer)
    def post(self, name: str, alias: str) -> Readiness:
        """Remove an alias from an experiment."""
        return self.detailed(experiments.unbind(self.actor, name, alias))


class Rename(ExperimentView):
    @operation("rename_experiment", body=RenameInput, reply=ExperimentSerializer)
    def post(self, **fields: Any) -> Readiness:
        """Rename an experiment. Runs still find it by its old names, unless those are freed."""
        return self.detailed(experiments.rename(self.actor, **fields))


class Archive(ExperimentView):
    @operation("archive_experiment", body=ExperimentInput, reply=ExperimentSerializer)
    def post(self, name: str) -> Readiness:
        """Hide an experiment from the lists, and refuse new runs of it. The runs that have started go on."""
        return self.detailed(experiments.set_archived(self.actor, name, archived=True))


class Unarchive(ExperimentView):
    @operation("unarchive_experiment", body=ExperimentInput, reply=ExperimentSerializer)
    def post(self, name: str) -> Readiness:
        """Put an archived experiment back in use."""
        return self.detailed(experiments.set_archived(self.actor, name, archived=False))
